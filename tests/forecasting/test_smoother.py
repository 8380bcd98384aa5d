import numpy as np
import pytest
import tensorflow as tf

from keras_dbn.forecasting.smoother import Smoother
from keras_dbn.forecasting.variogram import Variogram

VARIOGRAM = Variogram(4, {"walk": [-2], "noise": [-1], "trend": [-3], "season": [1, 1, 6, 6]})


def smoother_of(power=1.0, lags=20):
    return Smoother(lags, 3, power, 1.0, [0], [0.0], [1.0], VARIOGRAM)


@pytest.mark.parametrize("gaps", [[], [2, 3, 9], range(11, 20), [1, 5, *range(12, 20)], [0, 1]])
def test_it_gives_the_gaussian_mean_given_the_known_lags(gaps):
    window = np.random.default_rng(0).normal(size=20).cumsum()
    window[list(gaps)] = np.nan
    first, *rest = np.flatnonzero(~np.isnan(window))
    covariance = VARIOGRAM.covariance(np.append(first - np.array(rest), first + np.arange(1, 4)))
    weights = np.linalg.solve(covariance[:-3, :-3], covariance[:-3, -3:])
    smoother = smoother_of()
    found = smoother.restored(smoother(window[None], tf.constant([""]), [0]), 0)
    expected = window[first] + (window[rest] - window[first]) @ weights
    np.testing.assert_allclose(found[0], expected, atol=1e-4)


@pytest.mark.parametrize("power", [1.0, 0.5, 0.0])
def test_the_transform_is_undone_even_below_trainings_range(power):
    smoother, futures = smoother_of(power), np.array([[-3.0, 0.0, 50.0]])
    smoothed = smoother(np.arange(1.0, 21)[None], tf.constant([""]), [0])
    restored = smoother.restored(smoothed, smoother.departures(smoothed, futures))
    np.testing.assert_allclose(restored, futures, atol=1e-9)


def test_the_variogram_finds_the_parts_that_a_series_has():
    random = np.random.default_rng(0)
    walk = random.normal(size=600).cumsum()
    assert list(Variogram.fit([walk], 4, 60).parts) == ["walk"]
    assert Variogram.fit([walk], 4, 60)(np.array([10])) == pytest.approx(5, rel=0.15)
    assert list(Variogram.fit([walk + np.arange(600)], 4, 60).parts) == ["walk", "trend"]
    assert "season" in Variogram.fit([walk + np.arange(600) % 4], 4, 60).parts
