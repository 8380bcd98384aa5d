import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy import stats

from keras_dbn import InputError, noise

COUNT = 100_000


def numbers(key, count=COUNT):
    return noise.uniform(key, (count,)).numpy().astype("float64")


def assert_independent(first, second):
    table, _, _ = np.histogram2d(first, second, bins=16, range=[[0, 1], [0, 1]])
    assert stats.chisquare(table.ravel()).pvalue > 1e-5


@pytest.mark.parametrize("seed", [0, 1, 2**40])
def test_numbers_are_uniform_and_strictly_between_0_and_1(seed):
    values = numbers(noise.key(seed), 1_000_000)
    assert 0 < values.min() < values.max() < 1
    assert stats.chisquare(np.histogram(values, 1000, (0, 1))[0]).pvalue > 1e-4
    assert stats.chisquare(np.bincount((values * 2**23).astype(int) % 256)).pvalue > 1e-4


@pytest.mark.parametrize("lag", [1, 2, 3, 500, 784, 1024, 2**16, 2**17])
def test_positions_are_independent(lag):
    values = numbers(noise.key(0), COUNT + lag)
    assert_independent(values[:-lag], values[lag:])


def test_neighbouring_seeds_and_folds_are_independent():
    root = noise.key(0)
    keys = [root, noise.key(1), noise.key(2**32), *(noise.fold(root, i) for i in (-1, 0, 1))]
    keys += [noise.fold(noise.fold(root, 0), 1), noise.fold(noise.fold(root, 1), 0)]
    streams = [numbers(key) for key in keys]
    for index, stream in enumerate(streams):
        for other in streams[:index]:
            assert_independent(stream, other)


def test_one_position_is_independent_from_step_to_step():
    keys = noise.fold(noise.key(0), tf.range(COUNT))
    values = noise.uniform(keys[:, None], (1, 2)).numpy()
    assert_independent(values[:-1, 0], values[1:, 0])
    assert_independent(values[:, 0], values[:, 1])


def test_nested_folds_give_distinct_keys():
    keys = noise.fold(
        noise.fold(noise.key(tf.range(50))[:, None], tf.range(200))[..., None], [0, 1]
    )
    assert len(np.unique(keys)) == 50 * 200 * 2


@pytest.mark.parametrize("index", [0, 7, -1, 2**40])
def test_an_int_and_a_tensor_fold_alike(index):
    assert noise.fold(noise.key(3), index) == noise.fold(noise.key(3), tf.constant(index, tf.int64))


def test_xla_and_a_plain_graph_give_the_same_bits_as_eager():
    def draw(seed):
        return noise.uniform(noise.fold(noise.key(seed), 5), (37, 11))

    for xla in (False, True):
        np.testing.assert_array_equal(tf.function(draw, jit_compile=xla)(tf.constant(9)), draw(9))


def test_normal_numbers_are_standard_normal():
    values = noise.normal_like(noise.key(0), tf.zeros(COUNT)).numpy()
    assert stats.kstest(values, "norm").pvalue > 1e-3


def test_coins_follow_their_probabilities_and_certain_ones_never_fail():
    flips = noise.coin_flips(noise.key(0), tf.tile([[0.0, 0.1, 0.7, 1.0]], [COUNT, 1])).numpy()
    np.testing.assert_allclose(flips.mean(axis=0), [0, 0.1, 0.7, 1], atol=0.005)
    assert not flips[:, 0].any() and flips[:, 3].all()


def test_a_missing_seed_follows_the_global_keras_seed():
    keras.utils.set_random_seed(4)
    first, second = noise.resolve_seed(None), noise.resolve_seed(None)
    keras.utils.set_random_seed(4)
    assert noise.resolve_seed(None) == first != second


@pytest.mark.parametrize("seed", [-1, 0.5, "1"])
def test_a_seed_must_be_a_whole_number(seed):
    with pytest.raises(InputError, match="`seed`"):
        noise.resolve_seed(seed)
