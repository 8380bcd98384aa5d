"""What is particular to ordered levels. The maths is in `test_unit_type.py`."""

import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side, Truth
from small_rbms import randomised, small_rbm

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.unit_types import Ordinal


def test_invert_undoes_activate_and_is_finite_on_whole_levels():
    side = small_rbm("ordinal-bernoulli").visible
    inputs = np.random.default_rng(0).normal(size=(5, side.width)).astype("float32")
    np.testing.assert_allclose(side.invert(side.activate(inputs)), inputs, atol=1e-4)
    levels = Side(side).rows(20)
    np.testing.assert_allclose(side.activate(side.invert(tf.constant(levels))), levels, atol=0.01)


def test_means_are_taken_as_inputs_but_have_no_likelihood():
    rbm = small_rbm("ordinal-bernoulli")
    means = rbm.reconstruct(Side(rbm.visible).rows(50))
    np.testing.assert_allclose(rbm(means), Truth(rbm).hidden_mean(means.numpy()), atol=1e-5)
    with pytest.raises(kd.InputError, match="only to whole levels"):
        kd.log_likelihood(rbm, means)


def test_float64_is_exact_to_its_own_precision():
    side = small_rbm("ordinal-bernoulli", dtype="float64").visible
    truth, fields = Side(side), tf.constant(np.random.default_rng(0).normal(size=(4, side.width)))
    np.testing.assert_allclose(side.mean(fields), truth.mean(fields.numpy()), atol=1e-12)
    normaliser = np.logaddexp.reduce(truth.log_weights(fields.numpy()), axis=1)
    np.testing.assert_allclose(side.log_partition(fields), normaliser, atol=1e-12)
    for sample in side.sample(noise.key(0), fields).numpy():
        assert (sample == truth.states).all(axis=1).any()


def test_with_no_side_to_enumerate_the_normaliser_is_annealed():
    rbm = small_rbm("graded-ordinal")
    estimate = kd.log_partition(rbm, steps=500)
    assert estimate.standard_error > 0
    assert estimate.value == pytest.approx(Truth(rbm).log_partition(), abs=0.05)


def test_a_stack_needs_the_same_offsets_between_layers_and_its_bound_the_same_levels():
    def under(visible):
        lower = randomised(kd.RBMLayer(3, hidden=Ordinal([3, 2])), 4)
        return kd.DBN([lower, randomised(kd.RBMLayer(2, visible=visible), 3)])

    with pytest.raises(kd.InputError, match="cannot take"):
        under(Ordinal([3, 2], offsets=[0.1] * 3))
    with pytest.raises(kd.InputError, match="matching unit types"):
        kd.log_likelihood(under(Ordinal([2, 2, 2])), np.eye(4))
