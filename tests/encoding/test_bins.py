import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.encoding import fit_encoder
from keras_dbn.encoding.bins import Bins
from keras_dbn.encoding.dates import Calendar
from keras_dbn.encoding.levels import Levels


def test_a_common_value_gets_a_bin_of_its_own_and_leaves_the_others_enough():
    column = np.r_[np.zeros(900), np.arange(1.0, 101), np.nan]
    levels = Levels.of_numbers("gain", column, most=10)
    assert (levels.means[0], levels.shares[0], levels.bounds) == (0, 0.9, (0, 100))
    assert levels.count >= 6


@pytest.mark.parametrize(
    ("values", "decimals", "step"),
    [
        ([3, 5, 9], 0, 2),
        ([0.5, 1.25, 1.5], 2, 25),
        (np.float32([0.1, 0.2, 0.7]), 1, 1),
        ([1, np.pi], 0, 0),
        ([1e300, 2e300], 0, 0),
    ],
)
def test_a_columns_steps_are_found(values, decimals, step):
    levels = Levels.of_numbers("x", np.array(values, float), most=24)
    assert (levels.decimals, levels.step) == (decimals, step)


@pytest.fixture(scope="module")
def binned():
    table = pd.DataFrame(
        {
            "colour": ["red", "blue", "green", "red"] * 10,
            "size": [0.1, 0.3, 0.7, np.nan] * 10,
            "same": 7.0,
        }
    )
    encoder = fit_encoder(table, slice(None))
    values = encoder.values(encoder.inputs(table)).numpy()
    return Bins.fit(encoder, values, most=24), values


def test_numbers_are_centred_thermometers_before_the_one_hot_groups(binned):
    bins, values = binned
    expected = [[-2 / 3, -1 / 3, 0, 0, 1], [1 / 3, -1 / 3, 1, 0, 0], [np.nan, np.nan, 0, 0, 1]]
    np.testing.assert_allclose(bins.encode(values[[0, 1, 3]]), expected, atol=1e-6)


def test_a_state_comes_back_exactly_also_from_a_graph(binned):
    bins, values = binned
    states = bins.encode(values[:3])
    np.testing.assert_array_equal(tf.function(bins.expected)(states), values[:3])
    np.testing.assert_array_equal(tf.function(bins.drawn)(noise.key(0), states), values[:3])


def test_a_mean_is_rounded_to_the_columns_steps(binned):
    bins, values = binned
    mixed = 0.6 * bins.encode(values[:1]) + 0.4 * bins.encode(values[2:3])
    np.testing.assert_array_equal(bins.expected(mixed), [[2, 0.3, 7]])


def test_dates_are_written_as_they_are_read():
    seconds = np.random.default_rng(0).integers(-(2**33), 2**33, 5000).astype("datetime64[s]")
    seconds = np.r_[seconds, np.array(["2000-02-29", "2100-03-01"], "datetime64[s]")]
    texts = Calendar(True, False, False, False).as_text(np.r_[seconds.astype(float), np.nan])
    assert texts.numpy().astype(str).tolist() == [*np.datetime_as_string(seconds), ""]
