"""Variables that take several units each."""

from typing import Any

import keras
import numpy as np

from keras_dbn.errors import InputError, require_count
from keras_dbn.unit_types.unit_type import UnitType


def checked_sizes(sizes: Any, minimum: int) -> np.ndarray:
    if np.ndim(sizes) != 1 or not len(sizes):
        raise InputError(f"`sizes` must list the groups' sizes, such as [3, 5], not {sizes!r}.")
    return np.array([require_count("sizes", size, minimum) for size in sizes])


class Grouped(UnitType):
    """Units with energy `-bias * x`, in groups of these widths. One NaN makes a group missing.

    The maths runs on a (rows, groups, largest width) grid, in which smaller groups are padded.
    """

    def __init__(self, widths: np.ndarray, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._in_group = np.arange(widths.max()) < widths[:, None]
        self._starts = np.cumsum(widths) - widths

    def unit_energies(self, values: Any) -> Any:
        return -values * self.bias

    def variable_numbers(self, width: int) -> np.ndarray:
        return np.nonzero(self._in_group)[0]

    def missing(self, values: Any) -> Any:
        by_group = keras.ops.isnan(keras.ops.sum(self._to_grid(values), axis=-1))
        return columns(by_group, self.variable_numbers(values.shape[-1]))

    def _to_grid(self, values: Any, padding: float = -1e9) -> Any:
        if not self._in_group.all():
            padded = keras.ops.pad(values, [[0, 0], [0, 1]], constant_values=padding)
            positions = np.cumsum(self._in_group).reshape(self._in_group.shape) - 1
            positions = np.where(self._in_group, positions, self._in_group.sum())
            values = columns(padded, positions.ravel())
        return keras.ops.reshape(values, (-1, *self._in_group.shape))

    def _from_grid(self, grid: Any) -> Any:
        values = keras.ops.reshape(grid, (-1, self._in_group.size))
        if self._in_group.all():
            return values
        return columns(values, np.flatnonzero(self._in_group))


def columns(matrix: Any, positions: np.ndarray) -> Any:
    """Takes columns as rows, which TensorFlow copies whole and not a number at a time."""
    rows = keras.ops.take(keras.ops.transpose(matrix), positions.astype("int32"), axis=0)
    return keras.ops.transpose(rows)
