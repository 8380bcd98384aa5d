import numpy as np
import pytest
import scipy.ndimage
import scipy.sparse
from sklearn.datasets import load_digits

from keras_dbn.pipeline.problem import prepare
from keras_dbn.unit_types import Bernoulli, Gaussian, Mixed
from keras_dbn_settings import Settings

RANDOM = np.random.default_rng(0)
DIGITS = load_digits().data[:400]


def unit_scaled(x):
    return (x - x.min(axis=0)) / np.ptp(x, axis=0)


def smooth(shape, widths):
    return unit_scaled(scipy.ndimage.gaussian_filter(RANDOM.normal(size=shape), widths))


SENSORS = unit_scaled(
    RANDOM.normal(size=(400, 4)) @ RANDOM.normal(size=(4, 64)) + RANDOM.normal(0, 0.3, (400, 64))
)
COUNTS = RANDOM.poisson(0.2, (400, 100))
PIXELS = {
    "digits": DIGITS,
    "fractions": DIGITS / 16,
    "black and white": DIGITS > 7,
    "sparse": scipy.sparse.csr_array(DIGITS),
    "two axes": DIGITS.reshape(-1, 8, 8) / 16,
    "oblong colour": smooth((400, 12, 20, 3), (0, 2, 2, 1)).reshape(400, -1).round(2),
}
OTHERS = {
    "sensors": (SENSORS, Mixed),
    "sensors in whole numbers": (np.rint(255 * SENSORS), Mixed),
    "sensors on two axes": (SENSORS.reshape(-1, 16, 4), Gaussian),
    "sensors and one-hot columns": (np.c_[SENSORS, np.eye(100).repeat(4, axis=0)], Mixed),
    "a week of hourly readings": (smooth((400, 7, 24), (0, 2, 2)).reshape(400, -1), Gaussian),
    "spectra": (smooth((400, 100), (0, 5)), Mixed),
    "bits": (RANDOM.integers(2, size=(400, 64)), Bernoulli),
    "dense counts": (COUNTS.clip(0, 3), Bernoulli),
    "sparse counts": (scipy.sparse.csr_array(COUNTS), Bernoulli),
    "shares that are mostly zero": (COUNTS / COUNTS.max(), Bernoulli),
}


def kinds_of_units(x):
    problem = prepare(x, np.arange(400) % 2, Settings())
    return type(problem.encoder.unit_type()), set(problem.settings.hidden_types)


@pytest.mark.parametrize("name", PIXELS)
def test_rows_of_pixels_get_the_defaults_for_images(name):
    assert kinds_of_units(PIXELS[name]) == (Bernoulli, {"bernoulli"})


@pytest.mark.parametrize("name", OTHERS)
def test_other_wide_rows_get_the_defaults_for_tables(name):
    x, visible = OTHERS[name]
    assert kinds_of_units(x) == (visible, {"noisy_relu"})
