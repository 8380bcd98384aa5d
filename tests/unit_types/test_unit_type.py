import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side, assert_drawn_from
from scipy import stats
from scipy.special import expit, logsumexp, softmax
from small_rbms import SIDES, randomised, small_rbm

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.unit_types import Bernoulli, Categorical, Gaussian, Mixed, Ordinal

NAN = np.nan


@pytest.fixture(params=[name for name in SIDES if name != "relu"])
def side(request):
    return small_rbm(f"{request.param}-bernoulli").visible


def fields_for(side, count=6):
    return tf.constant(np.random.default_rng(1).normal(0, 2, (count, side.width)), tf.float32)


def test_the_normaliser_mean_and_density_match_a_sum_over_states(side):
    truth, fields = Side(side), fields_for(side)
    rows, normaliser = truth.rows(6), logsumexp(truth.log_weights(fields.numpy()), axis=1)
    density = (fields.numpy() * rows / truth.scale).sum(1) - truth.energy(rows) - normaliser
    np.testing.assert_allclose(side.log_partition(fields), normaliser, atol=1e-4)
    np.testing.assert_allclose(side.mean(fields), truth.mean(fields.numpy()), atol=1e-5)
    np.testing.assert_allclose(side.log_probability(tf.constant(rows), fields), density, atol=1e-4)


def test_samples_follow_the_conditional_distribution(side):
    truth, field = Side(side), fields_for(side, 1) / 2
    samples = side.sample(noise.key(0), tf.tile(field, [20_000, 1])).numpy()
    assert_drawn_from(samples, truth.states, softmax(truth.log_weights(field.numpy()))[0])
    assert side.complaint(samples, as_states=True) is None


def test_huge_fields_do_not_overflow(side):
    fields = fields_for(side) * 1e4
    for values in side.log_partition(fields), side.mean(fields), side.sample(noise.key(0), fields):
        assert np.isfinite(values).all()


def test_the_fitted_bias_gives_the_observed_means(side):
    rows = side.sample(noise.key(0), tf.tile(fields_for(side, 1) / 2, [2000, 1])).numpy()
    rows[::2] = NAN
    side.bias.assign(side.fitted_bias(tf.constant(rows)))
    means = side.mean(tf.zeros((1, side.width)))[0]
    np.testing.assert_allclose(means, np.nanmean(rows, axis=0), atol=0.005)


def test_noisy_relu_passes_up_relu_and_draws_with_sigmoid_variance():
    side, inputs = small_rbm("bernoulli-relu").hidden, np.float32([-1, 0.5, 3])
    fields = tf.tile([inputs - side.bias.numpy()], [40_000, 1])
    np.testing.assert_allclose(side.mean(fields)[0], [0, 0.5, 3], atol=1e-6)
    samples, spread = side.sample(noise.key(0), fields).numpy(), np.sqrt(expit(inputs))
    for level in (0, 0.5, 2, 4):
        expected = stats.norm.cdf(level, inputs, spread)
        np.testing.assert_allclose((samples <= level).mean(axis=0), expected, atol=0.01)


def test_a_gap_takes_its_whole_group_and_nothing_else():
    side = small_rbm("mixed-bernoulli").visible
    rows = tf.constant([[NAN, 0.3, 1, 0, 0, NAN, 1], [1, NAN, NAN, 1, 0, 0, 1]])
    expected = [[1, 0, 0, 0, 1, 1, 1], [0, 1, 1, 1, 0, 0, 0]]
    np.testing.assert_array_equal(side.missing(rows), expected)


def test_units_are_numbered_by_their_variable_and_go_missing_with_it(side):
    truth = Side(side)
    numbers = np.concatenate([[n] * values.shape[1] for n, values in enumerate(truth.variables)])
    np.testing.assert_array_equal(side.variable_numbers(side.width), numbers)
    rows = np.where(np.eye(side.width), NAN, truth.rows(side.width))
    np.testing.assert_array_equal(side.missing(tf.constant(rows)), numbers[:, None] == numbers)
    assert side.complaint(rows, as_states=True) is None


def test_a_mixture_of_one_part_is_that_part():
    alone = randomised(kd.RBMLayer(3), 4)
    mixed = randomised(kd.RBMLayer(3, visible=Mixed([(Bernoulli(), 4)])), 4)
    for method in ("free_energy", "reconstruct"):
        answer = tf.function(getattr(mixed, method))(tf.eye(4))
        np.testing.assert_allclose(answer, getattr(alone, method)(np.eye(4)), atol=1e-6)


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("bernoulli", [0, 255, 3, NAN], "from 0 to 255. Divide by 255"),
        ("uneven", [1, 1, 0, 0, 1], "one-hot groups"),
        ("uneven", [0, 0, 0, 0, 1], "NaN for a gap"),
        ("uneven", [2, -1, 0, 0, 1], "from -1 to 2"),
        ("graded", [9, 0, 1, 0, 0], "columns 1 to 4 needs a thermometer code"),
        ("graded", [9, 1, 1, 2, NAN], "thermometer code"),
        ("graded", [9, 1, -1, 0, 0], "thermometer code"),
        ("ordinal", [1, 1, 0, 1, 0, 0], "thermometer code"),
        ("mixed", [1, -50, 1, 0, 0, 0, 0], "columns 2 to 6 needs one-hot"),
    ],
)
def test_values_outside_the_domain_are_refused(name, row, message):
    with pytest.raises(kd.InputError, match=message):
        small_rbm(f"{name}-bernoulli")(np.float32([row]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gaussian(min_scale=0), "min_scale"),
        (lambda: Categorical(3), "sizes"),
        (lambda: Categorical([3, 0]), "sizes"),
        (lambda: Ordinal([3, 1]), "sizes"),
        (lambda: Ordinal([3, 2], offsets=[0.5, 0.5]), "`offsets` must be 3 numbers"),
        (lambda: Ordinal([2], offsets=[NAN]), "`offsets`"),
        (lambda: kd.RBMLayer(2, visible=Ordinal([3, 2])).build((None, 5)), "need 3 units"),
        (lambda: Mixed([]), "pairs"),
        (lambda: Mixed([Gaussian()]), "pairs"),
        (lambda: Mixed([(Gaussian, 2)]), "pairs"),
        (lambda: kd.CategoricalRBM(2, [2, 2]).build((None, 5)), "add up to 4"),
        (lambda: kd.RBMLayer(3, hidden=Mixed([(Gaussian(), 2)])).build((None, 5)), "add up to 2"),
        (lambda: kd.RBMLayer(2, visible=(b := Bernoulli()), hidden=b).build((None, 2)), "belongs"),
    ],
)
def test_wrong_arguments_are_refused(make, message):
    with pytest.raises(kd.InputError, match=message):
        make()
