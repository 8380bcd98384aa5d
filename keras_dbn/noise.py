"""Random numbers as pure functions of a key.

Each number is a hash of the key and the number's position, in elementwise integer operations. XLA
fuses those into the loop that uses the number. TensorFlow's own generators do not serve: under XLA
on a CPU Philox costs more than the matrix products, and Threefry exists only under XLA, which an
export may not contain.
"""

import itertools
import math
import random
from collections.abc import Iterator
from typing import TypeAlias

import tensorflow as tf

from keras_dbn.errors import require_count

Key: TypeAlias = tf.Tensor  # A uint64 scalar.

# Multipliers with good avalanche: SplitMix64's, and three from Wellons's search of 32-bit hashes.
_GOLDEN_RATIO = 0x9E3779B97F4A7C15
_KEY_MULTIPLIER = 0xBF58476D1CE4E5B9
_MULTIPLIERS = (0xED5AD4BB, 0xAC4C1B51, 0x31848BAB)


def resolve_seed(seed: int | None) -> int:
    """Returns `seed`, or a new one from the generator that `keras.utils.set_random_seed` seeds."""
    return random.randrange(2**31) if seed is None else require_count("seed", seed, minimum=0)


def layer_seeds(seed: int | None) -> Iterator[int | None]:
    """Returns seeds for stock Keras layers, each of which would else draw one from `random`."""
    if seed is None:
        return itertools.repeat(None)
    return (number % 2**31 for number in itertools.count(resolve_seed(seed) + 1))


def key(seed: int | tf.Tensor) -> Key:
    """Returns the key of a seed."""
    return fold(tf.constant(_GOLDEN_RATIO, tf.uint64), seed)


def fold(parent: Key, index: int | tf.Tensor) -> Key:
    """Returns the key of the `index`-th independent stream under `parent`."""
    if isinstance(index, int):
        offset = tf.constant(index * _GOLDEN_RATIO % 2**64, tf.uint64)
    else:
        offset = tf.cast(index, tf.uint64) * tf.constant(_GOLDEN_RATIO, tf.uint64)
    return _scramble(parent + offset, 29, _KEY_MULTIPLIER)


def uniform(parent: Key, shape: tf.Tensor | tuple, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """Returns numbers that are uniform strictly between 0 and 1, with 23 bits each."""
    mixed = _scramble(parent, 32, _GOLDEN_RATIO)
    high = tf.cast(tf.bitwise.right_shift(mixed, tf.constant(32, tf.uint64)), tf.uint32)
    bits = tf.reshape(tf.bitcast(tf.range(tf.reduce_prod(shape)), tf.uint32), shape)
    bits = _scramble(bits + high, 17, _MULTIPLIERS[0])
    bits = _scramble(bits + tf.cast(mixed, tf.uint32), 11, _MULTIPLIERS[1])
    bits = _scramble(bits, 15, _MULTIPLIERS[2])
    top = tf.bitcast(tf.bitwise.right_shift(bits, tf.constant(9, tf.uint32)), tf.int32)
    return (tf.cast(top, dtype) + 0.5) * 2.0**-23


def uniform_like(parent: Key, values: tf.Tensor) -> tf.Tensor:
    """Returns uniform numbers with the shape and dtype of `values`."""
    return uniform(parent, tf.shape(values), values.dtype)


def normal_like(parent: Key, values: tf.Tensor) -> tf.Tensor:
    """Returns standard normal numbers with the shape and dtype of `values`."""
    return math.sqrt(2) * tf.math.erfinv(2 * uniform_like(parent, values) - 1)


def coin_flips(parent: Key, probabilities: tf.Tensor) -> tf.Tensor:
    """Returns 1 with each given probability, else 0."""
    return tf.cast(uniform_like(parent, probabilities) < probabilities, probabilities.dtype)


def _scramble(bits: tf.Tensor, shift: int, multiplier: int) -> tf.Tensor:
    shifted = tf.bitwise.right_shift(bits, tf.constant(shift, bits.dtype))
    return tf.bitwise.bitwise_xor(bits, shifted) * tf.constant(multiplier, bits.dtype)
