"""Hidden maps that pass up one value for each block of positions."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

from keras_dbn import noise
from keras_dbn.unit_types.repeated import Repeated
from keras_dbn.unit_types.unit_type import ALL_OFF, UnitType

_ABSENT = -1e9  # The input of a position that only fills a block up.


class MapLayers(NamedTuple):
    """Keras's layers for maps with one axis, or with two."""

    convolution: Callable
    transposed: Callable
    max_pooling: Callable
    mean_pooling: Callable
    upsampling: Callable
    padding: Callable
    cropping: Callable

    @staticmethod
    def by_axis(kind: Callable, values: Sequence, **options: Any) -> keras.Layer:
        """Returns a layer that takes a value for each axis: for one axis, the value itself."""
        return kind(values[0] if len(values) == 1 else tuple(values), **options)


def _channels_last(name: str) -> Callable:
    """Otherwise a layer that has a `data_format` takes it from the user's keras.json."""
    kind = getattr(layers, name)
    has_format = "data_format" in inspect.signature(kind.__init__).parameters
    return functools.partial(kind, data_format="channels_last") if has_format else kind


MAP_LAYERS = {
    axes: MapLayers(
        convolution=_channels_last(f"Conv{axes}D"),
        transposed=_channels_last(f"Conv{axes}DTranspose"),
        max_pooling=_channels_last(f"MaxPooling{axes}D"),
        mean_pooling=_channels_last(f"AveragePooling{axes}D"),
        upsampling=_channels_last(f"UpSampling{axes}D"),
        padding=_channels_last(f"ZeroPadding{axes}D"),
        cropping=_channels_last(f"Cropping{axes}D"),
    )
    for axes in (1, 2)
}


def centred(excess: np.ndarray) -> list[tuple[int, int]]:
    """Shares each axis's excess between its two ends, as the padding "same" does."""
    return [(size // 2, size - size // 2) for size in excess.tolist()]


class MaxPooling(Repeated):
    """Passes up the largest unit of each block. Blocks at the edges may be smaller.

    Pooling is no part of the energy. On the way down the largest unit's place is unknown, so its
    block shares the value, with the same sum of squares.
    """

    def __init__(self, base: UnitType, pool_size: int) -> None:
        super().__init__(base)
        self.pool_size = pool_size

    @property
    def pooled_shape(self) -> tuple[int, ...]:
        return (*(math.ceil(size / self.pool_size) for size in self.grid), self.per_position.width)

    def pooled(self, values: Any) -> Any:
        maps = ops.reshape(values, (-1, *self.shape))
        maps = ops.max_pool(maps, self._block, padding="same", data_format="channels_last")
        return ops.reshape(maps, (-1, math.prod(self.pooled_shape)))

    def unpooled(self, features: tf.Tensor) -> tf.Tensor:
        blocks = tf.reshape(features, (-1, 1, self.per_position.width)) * self._share
        return self._from_blocks(tf.tile(blocks, (1, math.prod(self._block), 1)))

    def pooling_layers(self, name: str, dtype: Any) -> list[keras.Layer]:
        pooling = MAP_LAYERS[len(self.grid)].max_pooling
        return [pooling(self._block, padding="same", name=name, dtype=dtype)]

    def unpooling_layers(self, dtype: Any) -> list[keras.Layer]:
        stock = MAP_LAYERS[len(self.grid)]
        return [
            layers.Rescaling(self._share, dtype=dtype),
            stock.by_axis(stock.upsampling, self._block, dtype=dtype),
            stock.by_axis(stock.cropping, self._padding, dtype=dtype),
        ]

    @property
    def _share(self) -> float:
        return math.prod(self._block) ** -0.5

    @property
    def _block(self) -> tuple[int, ...]:
        return tuple(min(size, self.pool_size) for size in self.grid)

    @property
    def _padding(self) -> list[tuple[int, int]]:
        return centred(-np.array(self.grid) % self._block)

    def _blocks(self, rows: Any, filling: float) -> Any:
        """Returns the shape (all rows' blocks, positions in a block, channels)."""
        maps = ops.reshape(rows, (-1, *self.shape))
        if np.any(self._padding):
            maps = ops.pad(maps, [(0, 0), *self._padding, (0, 0)], constant_values=filling)
        if len(self.grid) == 2:
            (height, width), (_, across, channels) = self._block, self.pooled_shape
            maps = ops.swapaxes(ops.reshape(maps, (-1, height, across, width * channels)), 1, 2)
        return ops.reshape(maps, (-1, math.prod(self._block), self.per_position.width))

    def _from_blocks(self, blocks: Any) -> Any:
        *counts, channels = self.pooled_shape
        if len(self.grid) == 2:
            height, width = self._block
            blocks = ops.swapaxes(
                ops.reshape(blocks, (-1, counts[1], height, width * channels)), 1, 2
            )
        maps = ops.reshape(blocks, (-1, *np.multiply(counts, self._block).tolist(), channels))
        for axis, (size, (before, after)) in enumerate(zip(self.grid, self._padding, strict=True)):
            if before or after:
                maps = ops.split(maps, [before, before + size], axis=axis + 1)[1]
        return ops.reshape(maps, (-1, self.width))


class MeanPooling(MaxPooling):
    """Passes up each block's mean, which a short burst in a long block hardly moves."""

    def pooled(self, values: Any) -> Any:
        maps = ops.reshape(values, (-1, *self.shape))
        maps = ops.average_pool(maps, self._block, padding="same", data_format="channels_last")
        return ops.reshape(maps, (-1, math.prod(self.pooled_shape)))

    def pooling_layers(self, name: str, dtype: Any) -> list[keras.Layer]:
        pooling = MAP_LAYERS[len(self.grid)].mean_pooling
        return [pooling(self._block, padding="same", name=name, dtype=dtype)]

    @property
    def _share(self) -> float:
        return 1.0


class ProbabilisticPooling(MaxPooling):
    """Binary units of which at most one in each block is on (Lee et al., 2009).

    A block passes up the chance that one is, which is the sigmoid of its inputs' log-sum-exp.
    """

    def __init__(self, base: UnitType, pool_size: int) -> None:
        super().__init__(base, pool_size)
        self.activation = None

    def activate(self, inputs: Any) -> Any:
        odds, total, _ = self._odds(inputs)
        return self._from_blocks(odds / total)

    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        _, total, shift = self._odds(self.total_input(field))
        by_block = tf.math.log(total) + shift
        return tf.reduce_sum(tf.reshape(by_block, (-1, math.prod(self.pooled_shape))), axis=1)

    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        odds, total, _ = self._odds(self.total_input(field))
        drawn = noise.uniform_like(key, total) * total
        passed = tf.cast(drawn < tf.cumsum(odds, axis=1), field.dtype)
        return self._from_blocks(passed - tf.pad(passed[:, :-1], [(0, 0), (1, 0), (0, 0)]))

    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        blocks = self._blocks(mean, 0.0)
        off = 1 - tf.reduce_sum(blocks, axis=1, keepdims=True)
        return self._from_blocks(tf.math.log(tf.maximum(blocks, 1e-3) / tf.maximum(off, 1e-3)))

    def choices(self, width: int) -> list[list[int]]:
        blocks = np.asarray(self._blocks(np.arange(width)[None], ALL_OFF)).swapaxes(1, 2)
        by_block = blocks.reshape(-1, blocks.shape[-1])
        return [[ALL_OFF, *units[units != ALL_OFF].tolist()] for units in by_block]

    def pooled(self, values: Any) -> Any:
        sums = ops.sum(self._blocks(values, 0.0), axis=1)
        return ops.reshape(ops.minimum(sums, 1.0), (-1, math.prod(self.pooled_shape)))

    def pooling_layers(self, name: str, dtype: Any) -> list[keras.Layer]:
        maps = keras.Input(self.shape, dtype=self.dtype)
        return [
            keras.Model(maps, ops.reshape(self.pooled(maps), (-1, *self.pooled_shape)), name=name)
        ]

    @property
    def _share(self) -> float:
        return 1 / math.prod(self._block)

    def _odds(self, inputs: Any) -> tuple[Any, Any, Any]:
        """Returns each unit's odds and each block's total, both over `exp(shift)`, and `shift`."""
        blocks = self._blocks(inputs, _ABSENT)
        shift = ops.stop_gradient(ops.max(blocks, axis=1, keepdims=True, initial=0.0))
        odds = ops.exp(blocks - shift)
        return odds, ops.exp(-shift) + ops.sum(odds, axis=1, keepdims=True), shift
