"""Columns as the visible units of their bins, so that no shape of a column is a special case."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_dbn.encoding.categories import POOL_NAME
from keras_dbn.encoding.encoder import Encoder
from keras_dbn.encoding.levels import Levels
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.unit_types import Categorical, Mixed, UnitType
from keras_dbn.unit_types.groups import columns as take_columns
from keras_dbn.unit_types.ordinal import Ordinal


@dataclasses.dataclass
class Bins:
    """Encodes a float64 matrix that `Encoder.values` gave, in TensorFlow ops with no state.

    Numbers and yes/no columns become centred thermometers, which are followed by a one-hot group
    for each other column. A column with one bin has no units.
    """

    columns: list[Levels]

    @classmethod
    def fit(cls, encoder: Encoder, values: np.ndarray, most: int) -> Self:
        """Cuts each number and date into about `most` bins."""
        categories = encoder.categories if isinstance(encoder, TableEncoder) else {}
        columns = []
        for name, column in zip(encoder.value_names, values.T, strict=True):
            if name in categories:
                is_named = [each != POOL_NAME for each in categories[name].names]
                columns.append(Levels.of_categories(name, column, is_named))
            else:
                columns.append(Levels.of_numbers(name, column, most))
        return cls(columns)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls([Levels(**each) for each in fields["columns"]])

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @functools.cached_property
    def variables(self) -> list[int]:
        """The positions of the columns that have units, in the order of `unit_type`'s variables."""
        varying = [at for at, column in enumerate(self.columns) if column.count > 1]
        return sorted(varying, key=lambda at: _is_one_hot(self.columns[at]))

    @property
    def width(self) -> int:
        return len(self._units)

    def unit_type(self) -> UnitType:
        """Returns a new visible unit type for what `encode` gives."""
        columns = [self.columns[at] for at in self.variables]
        groups = [column.count for column in columns if _is_one_hot(column)]
        ordered = [column.count for column in columns if not _is_one_hot(column)]
        parts: list[tuple[UnitType, int]] = []
        if width := self.width - sum(groups):
            parts.append((Ordinal(ordered, self._units["offset"][:width].tolist()), width))
        if groups:
            parts.append((Categorical(groups), sum(groups)))
        return parts[0][0] if len(parts) == 1 else Mixed(parts)

    def levels(self, values: Any) -> tf.Tensor:
        """Returns each cell's bin as float32, or NaN. Past a bound, that is the outermost bin."""
        cuts = self.padded([column.edges[1:-1] for column in self.columns], np.inf)
        found = tf.transpose(tf.searchsorted(cuts, tf.transpose(values)))
        return tf.where(tf.math.is_nan(values), np.nan, tf.cast(found, tf.float32))

    def units(self, levels: tf.Tensor) -> tf.Tensor:
        """Returns the visible units of `levels`, with NaN for gaps."""
        units, levels = self._units, take_columns(levels, self._units["column"])
        is_on = (levels >= units["lowest"]) & (levels <= units["highest"])
        visible = tf.cast(is_on, tf.float32) - units["offset"]
        return tf.where(tf.math.is_nan(levels), levels, visible)

    def encode(self, values: Any) -> tf.Tensor:
        return self.units(self.levels(values))

    def padded(self, by_column: list[Any], padding: float) -> np.ndarray:
        """Returns a row for each column, as long as the most bins that any has."""
        grid = np.full((len(self.columns), max(each.count for each in self.columns)), padding)
        for row, values in zip(grid, by_column, strict=True):
            row[: len(values)] = values
        return grid

    @functools.cached_property
    def _units(self) -> np.ndarray:
        """For each unit: its column, the range of bins in which it is on, and what is taken off."""
        units: list[tuple] = []
        for at in self.variables:
            column = self.columns[at]
            if _is_one_hot(column):
                units += [(at, level, level, 0) for level in range(column.count)]
            else:
                above = 1 - np.cumsum(column.shares)[:-1]
                units += [(at, level, np.inf, share) for level, share in enumerate(above, 1)]
        fields = [("column", "i4"), ("lowest", "f4"), ("highest", "f4"), ("offset", "f4")]
        return np.array(units, fields)


def _is_one_hot(column: Levels) -> bool:
    return not column.is_ordered and column.count > 2
