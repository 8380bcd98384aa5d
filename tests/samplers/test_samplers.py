import numpy as np
import pytest
import tensorflow as tf
from brute_force import Truth, assert_drawn_from
from small_rbms import EXACT, small_rbm

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.samplers import ContrastiveDivergence, ParallelTempering, PersistentCD


def run(sampler, rbm, seed=0, state=None):
    state = tf.zeros(sampler.state_shape(rbm.units)) if state is None else state
    return sampler.step(rbm, noise.key(seed), state, None, None)


def assert_at_equilibrium(rbm, draw):
    truth = Truth(rbm)
    assert_drawn_from(draw.visible, truth.visible.states, truth.probabilities())
    np.testing.assert_allclose(draw.field, truth.up(draw.visible.numpy()), atol=1e-4)


@pytest.mark.parametrize("name", EXACT)
def test_gibbs_chains_reach_the_exact_distribution(name):
    rbm = small_rbm(name)
    assert_at_equilibrium(rbm, run(PersistentCD(steps=25, num_chains=5000), rbm))


@pytest.mark.parametrize(
    ("name", "levels"), [("bernoulli-bernoulli", 2), ("mixed-bernoulli", 3), ("even-scaled", 4)]
)
def test_the_coldest_tempered_chains_have_the_exact_distribution(name, levels):
    rbm = small_rbm(name)
    draw = run(ParallelTempering(steps=20, num_chains=4000, num_temperatures=levels), rbm)
    assert_at_equilibrium(rbm, draw)
    assert 0 < draw.logs["swap_rate"] < 1


def test_tempering_weighs_both_modes_where_gibbs_stays_in_one():
    rbm = kd.BernoulliRBM(6)
    rbm.build((None, 8))
    rbm.kernel.assign(np.full((8, 6), 4.0))
    rbm.visible.bias.assign(np.full(8, -12 + 0.1))
    rbm.hidden.bias.assign(np.full(6, -16.0))
    truth = Truth(rbm)
    share_on = truth.probabilities() @ truth.visible.states.mean(axis=1)
    assert share_on == pytest.approx(0.69, abs=0.01)

    def share_under(sampler):
        return tf.function(lambda: run(sampler, rbm).visible)().numpy().mean()

    assert share_under(PersistentCD(steps=400, num_chains=400)) < 0.01
    tempering = ParallelTempering(steps=400, num_chains=400)
    assert share_under(tempering) == pytest.approx(share_on, abs=0.08)


def test_every_swap_is_accepted_when_the_levels_are_the_same_model():
    rbm = kd.BernoulliRBM(3, kernel_initializer="zeros")
    rbm.build((None, 4))
    assert run(ParallelTempering(steps=3), rbm).logs["swap_rate"] == 1


def test_cd_1_draws_from_one_sweep_away_from_the_data():
    rbm = small_rbm("bernoulli-bernoulli", spread=2)
    truth, row = Truth(rbm), np.float32([[1, 0, 1, 1]])
    field = tf.tile(rbm.hidden_field(row), [20_000, 1])
    draw = ContrastiveDivergence().step(rbm, noise.key(0), None, field, None)
    up = tf.nn.softmax(truth.hidden.log_weights(truth.up(row))).numpy()
    down = tf.nn.softmax(truth.visible.log_weights(truth.down(truth.hidden.states))).numpy()
    assert_drawn_from(draw.visible, truth.visible.states, (up @ down)[0])
    assert draw.state is None and draw.positive_hidden is None


def test_the_positive_sample_is_the_one_that_starts_the_chain():
    rbm = kd.BernoulliRBM(3)
    rbm.build((None, 3))
    rbm.kernel.assign(np.eye(3) * 60)
    rbm.visible.bias.assign(np.full(3, -30.0))
    sampler = ContrastiveDivergence(sample_positive=True)
    draw = sampler.step(rbm, noise.key(0), None, tf.zeros((100, 3)), None)
    np.testing.assert_array_equal(draw.visible, draw.positive_hidden)
    assert 0.4 < np.mean(draw.positive_hidden) < 0.6


@pytest.mark.parametrize("sampler", [PersistentCD(), ParallelTempering()])
def test_a_step_is_a_pure_function_of_its_key_and_state(sampler):
    rbm = small_rbm("bernoulli-bernoulli", spread=2)
    first = run(sampler, rbm)
    np.testing.assert_array_equal(run(sampler, rbm).state, first.state)
    assert np.any(run(sampler, rbm, seed=1).state != first.state)
    assert np.any(run(sampler, rbm, state=first.state).state != first.state)


@pytest.mark.parametrize(
    ("kind", "argument", "value"),
    [
        (ContrastiveDivergence, "steps", 0),
        (PersistentCD, "steps", 1.5),
        (PersistentCD, "num_chains", 0),
        (ParallelTempering, "num_temperatures", 1),
    ],
)
def test_wrong_arguments_are_refused(kind, argument, value):
    with pytest.raises(kd.InputError, match=argument):
        kind(**{argument: value})
