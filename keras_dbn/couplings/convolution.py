"""Filters that slide along a signal or across an image."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.couplings.coupling import Coupling, Shape
from keras_dbn.errors import InputError, require_count
from keras_dbn.unit_types.pooling import MAP_LAYERS, centred

_FEW_CHANNELS = 4
_LONGEST = 14  # The longest filter that oneDNN is quick with, along a map's last axis.


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class Convolution(Coupling):
    """The coupling of `Conv1D` or `Conv2D`, with their kernel. The RBM's `units` are the filters.

    Rows have the shape (length, channels) or (height, width, channels). If `kernel_size` has a
    number for each of their axes, they have one channel.
    """

    kernel_size: int | Sequence[int]
    strides: int | Sequence[int] = 1
    padding: str = "valid"

    is_shared = True

    def __post_init__(self) -> None:
        for name in "kernel_size", "strides":
            given = getattr(self, name)
            sizes = tuple(require_count(name, size) for size in np.ravel(given).tolist())
            object.__setattr__(self, name, sizes if np.ndim(given) else sizes[0])
        if self.padding not in ("valid", "same"):
            raise InputError(f"`padding` must be 'valid' or 'same', not {self.padding!r}.")

    def grids(self, row_shape: Shape) -> tuple[Shape, Shape]:
        axes = np.size(self.kernel_size) if np.ndim(self.kernel_size) else len(row_shape) - 1
        is_fit = axes in (1, 2) and len(row_shape) - axes in (0, 1)
        if not is_fit or np.size(self.strides) not in (1, axes):
            raise InputError(
                f"{self} needs rows of shape (length, channels) or (height, width, channels), "
                f"with one size or one for each axis, but the rows have the shape {row_shape}."
            )
        grid = row_shape[:axes]
        reach = np.array(grid) - (0 if self.padding == "same" else np.array(self.kernel_size) - 1)
        if reach.min() < 1:
            raise InputError(
                f"A `kernel_size` of {self.kernel_size} does not fit in rows of shape {row_shape}. "
                "Lower it or, in the layers below, the `pool_size` or the `strides`."
            )
        return grid, tuple((-(-reach // self.strides)).tolist())

    def kernel_shape(self, row_shape: Shape, units: int) -> Shape:
        grid, _ = self.grids(row_shape)
        return (*_by_axis(self.kernel_size, grid), math.prod(row_shape[len(grid) :]), units)

    def hidden_width(self, row_shape: Shape, units: int) -> int:
        return math.prod(self.grids(row_shape)[1]) * units

    def up(self, visible: tf.Tensor, kernel: tf.Tensor, row_shape: Shape) -> tf.Tensor:
        shape, kernel, strides = self._folded(row_shape, kernel)
        maps = tf.reshape(visible[:, : math.prod(shape)], (-1, *shape))
        field = tf.nn.convolution(maps, kernel, strides, self.padding.upper())
        return tf.reshape(field, (-1, self.hidden_width(row_shape, kernel.shape[-1])))

    def down(self, hidden: tf.Tensor, kernel: tf.Tensor, row_shape: Shape) -> tf.Tensor:
        shape, kernel, strides = self._folded(row_shape, kernel)
        grid = (*self.grids(row_shape)[1], 1)[: len(strides)]
        maps = tf.reshape(hidden, (-1, *grid, kernel.shape[-1]))
        rows = tf.shape(maps)[0]
        if strides == [1, 1] and self.padding == "valid" and shape[-1] <= _FEW_CHANNELS:
            # So few would leave the processor's vectors empty. A filter's columns fill them.
            columns = tf.reshape(kernel, (kernel.shape[0], 1, -1, kernel.shape[-1]))
            result = (rows, shape[0], grid[1], columns.shape[2])
            strips = tf.nn.conv_transpose(maps, columns, result, strides, "VALID")
            field = tf.signal.overlap_and_add(strips, shape[-1])
        else:
            field = tf.nn.conv_transpose(
                maps, kernel, (rows, *shape), strides, self.padding.upper()
            )
        rest = math.prod(row_shape) - math.prod(shape)
        return tf.pad(tf.reshape(field, (-1, math.prod(shape))), [(0, 0), (0, rest)])

    def up_layers(self, rbm: keras.Layer, **options: Any) -> list[keras.Layer]:
        visible, hidden, dtype = rbm.visible.base(), rbm.hidden.base(), rbm.dtype_policy
        kernel = rbm.kernel.numpy() / np.reshape(visible.scale, (-1, 1)) * np.asarray(hidden.scale)
        shape, kernel, strides = self._folded(tuple(rbm.row_shape), kernel)
        layer = MAP_LAYERS[len(strides)].convolution(
            rbm.units, tuple(kernel.shape[:-2]), strides, self.padding, **options
        )
        layer.build((None, *shape))
        layer.set_weights([kernel, np.asarray(hidden.bias)])
        if shape == rbm.visible.shape:
            return [layer]
        rest = rbm.visible.grid[0] - math.prod(shape) // visible.width
        cut = keras.layers.Cropping1D((0, rest), dtype=dtype)
        back = keras.layers.Reshape(rbm.hidden.shape, name=f"{layer.name}_map", dtype=dtype)
        return [cut, keras.layers.Reshape(shape, dtype=dtype), layer, back]

    def down_layers(self, rbm: keras.Layer, **options: Any) -> list[keras.Layer]:
        """Keras cannot be told the result's shape, so it makes too much, which is then cut."""
        visible, hidden, kernel = rbm.visible.base(), rbm.hidden.base(), rbm.kernel.numpy()
        (grid, hidden_grid), stock = self.grids(tuple(rbm.row_shape)), MAP_LAYERS[kernel.ndim - 2]
        layer = stock.transposed(visible.width, kernel.shape[:-2], self.strides, **options)
        # One more position reaches those at the end that a stride has skipped.
        padded = (None, *(size + 1 for size in hidden_grid), rbm.units)
        layer.build(padded)
        kernel = kernel * np.reshape(visible.scale, (-1, 1)) / np.asarray(hidden.scale)
        layer.set_weights([kernel, np.asarray(visible.bias)])
        covered = (np.array(hidden_grid) - 1) * self.strides + self.kernel_size
        made = layer.compute_output_shape(padded)[1:-1]
        starts = [before for before, _ in centred(np.maximum(covered - grid, 0))]
        cuts = [(at, whole - size - at) for at, whole, size in zip(starts, made, grid, strict=True)]
        return [
            stock.by_axis(stock.padding, [(0, 1)] * len(grid), dtype=rbm.dtype_policy),
            layer,
            stock.by_axis(stock.cropping, cuts, dtype=rbm.dtype_policy),
        ]

    def _folded(self, row_shape: Shape, kernel: Any) -> tuple[Shape, Any, list[int]]:
        """Returns the shape of a row, the kernel and the strides with which to convolve.

        The map is the same, but oneDNN's gradient of a long filter on a signal is 50 times slower
        as it is. So a stride's samples become channels or, if that is not enough, the signal
        becomes an image of one column.
        """
        grid, _ = self.grids(row_shape)
        (*size, channels, filters), strides = kernel.shape, _by_axis(self.strides, grid)
        if len(grid) > 1:
            return (*grid, channels), kernel, strides
        (length,), (size,), (step,) = grid, size, strides
        if self.padding == "valid" and size % step == 0:
            length, size, channels, step = length // step, size // step, channels * step, 1
        if size <= _LONGEST:
            return (length, channels), tf.reshape(kernel, (size, channels, filters)), [step]
        return (length, 1, channels), tf.reshape(kernel, (size, 1, channels, filters)), [step, 1]


def _by_axis(sizes: Any, grid: Shape) -> list[int]:
    return np.broadcast_to(sizes, len(grid)).tolist()
