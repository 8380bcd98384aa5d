"""Changing each training image or signal a little, afresh in each batch."""

import dataclasses

import tensorflow as tf

from keras_dbn import noise


@dataclasses.dataclass(frozen=True)
class Shift:
    """A transform of `Rows` that moves them up to `most` along each of their first `axes`.

    The edge is repeated into the space that opens, which suits any background.
    """

    most: int
    axes: int

    def __call__(self, values: tf.Tensor, key: noise.Key) -> tf.Tensor:
        for axis in range(1, self.axes + 1):
            draws = noise.uniform(noise.fold(key, axis), (tf.shape(values)[0], 1))
            offsets = tf.cast(draws * (2 * self.most + 1), tf.int32) - self.most
            size = values.shape[axis]
            sources = tf.clip_by_value(tf.range(size) + offsets, 0, size - 1)
            values = tf.gather(values, sources, axis=axis, batch_dims=1)
        return values


@dataclasses.dataclass(frozen=True)
class Gain:
    """One that multiplies each channel by a factor from `exp(-most)` to `exp(most)`."""

    most: float
    axes: int

    def __call__(self, values: tf.Tensor, key: noise.Key) -> tf.Tensor:
        shape = (tf.shape(values)[0], *[1] * self.axes, *values.shape[1 + self.axes :])
        return values * tf.exp(self.most * (2 * noise.uniform(noise.fold(key, 3), shape) - 1))
