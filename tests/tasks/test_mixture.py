import numpy as np
import pytest
import tensorflow as tf
from scipy.special import logsumexp

from keras_dbn.tasks.density import KNOTS, interpolated
from keras_dbn.tasks.mixture import Clusters, Mixtures

RANDOM = np.random.default_rng(0)
CENTRES, SHARES = 3 * RANDOM.normal(size=(3, 4)), np.array([0.2, 0.3, 0.5])
PROJECTION = np.eye(4) + 0.5 * RANDOM.normal(size=(4, 4))
COVARIANCE = np.linalg.inv(PROJECTION @ PROJECTION.T)
ROWS = CENTRES[[0, 1, 2, 2]] + RANDOM.normal(size=(4, 4))


def mixture_of(centres, shares):
    return Mixtures.of([Clusters(centres, shares)], PROJECTION)


def marginal_energy(units):
    offsets = (ROWS[:, None] - CENTRES)[..., units]
    squares = np.sum(offsets @ np.linalg.inv(COVARIANCE[np.ix_(units, units)]) * offsets, axis=-1)
    return -logsumexp(np.log(SHARES) - squares / 2, axis=1)


def test_the_free_energy_is_that_of_the_gaussian_mixture():
    found = mixture_of(CENTRES, SHARES).free_energy(tf.constant(ROWS))
    np.testing.assert_allclose(found, marginal_energy([0, 1, 2, 3]))


def test_that_of_several_mixtures_is_their_mean():
    both = Mixtures.of([Clusters(CENTRES, SHARES), Clusters(CENTRES[:1], np.ones(1))], PROJECTION)
    second = np.sum(((ROWS - CENTRES[0]) @ PROJECTION) ** 2, axis=1) / 2
    expected = (marginal_energy([0, 1, 2, 3]) + second) / 2
    np.testing.assert_allclose(both.free_energy(tf.constant(ROWS)), expected)


def test_a_columns_surprise_is_what_summing_it_out_takes_off_the_energy():
    found = mixture_of(CENTRES, SHARES).surprises(tf.constant(ROWS), np.array([0, 1, 2, 1]))
    without = np.transpose([marginal_energy(rest) for rest in ([1, 2, 3], [0, 2], [0, 1, 3])])
    np.testing.assert_allclose(found, marginal_energy([0, 1, 2, 3])[:, None] - without, atol=1e-3)


def test_gaps_get_their_conditional_mean_and_the_rest_stays():
    rows, centre = ROWS.copy(), CENTRES[0]
    rows[:2, 2:], rows[2] = np.nan, np.nan
    filled = mixture_of(CENTRES[:1], np.ones(1)).filled(tf.constant(rows)).numpy()
    slopes = np.linalg.solve(COVARIANCE[:2, :2], COVARIANCE[:2, 2:])
    assert filled[:2, 2:] == pytest.approx(centre[2:] + (rows[:2, :2] - centre[:2]) @ slopes)
    assert filled[2] == pytest.approx(centre)
    np.testing.assert_array_equal(filled[~np.isnan(rows)], rows[~np.isnan(rows)])


def test_interpolation_is_numpys_also_where_knots_repeat():
    knots = np.sort(RANDOM.integers(-2, 3, (4, KNOTS))).astype(float)
    rows = np.r_[ROWS, knots.T, np.full((1, 4), np.nan)]
    expected = [np.interp(rows[:, at], knots[at], knots[at] ** 3) for at in range(4)]
    np.testing.assert_allclose(interpolated(rows, knots, knots**3), np.transpose(expected))
