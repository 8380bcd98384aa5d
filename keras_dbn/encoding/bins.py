"""Columns as the visible units of their bins, so that no shape of a column is a special case."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.encoding.categories import POOL_NAME
from keras_dbn.encoding.encoder import Encoder, summed_into
from keras_dbn.encoding.levels import KNOTS, Levels
from keras_dbn.encoding.numbers import clip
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
    def fit(cls, encoder: Encoder, values: np.ndarray, most: int = 24) -> Self:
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
        cuts = np.full((len(self.columns), max(self._each("count"))), np.inf)
        for row, column in zip(cuts, self.columns, strict=True):
            row[: column.count - 1] = column.cuts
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

    def shares(self, visible: tf.Tensor) -> tf.Tensor:
        """Returns the probability of each bin, column after column, that units' means stand for."""
        # A thermometer's bin has what its own unit has and the next has not.
        on, off, own, following = self.width, self.width + 1, [], []
        for at, column in enumerate(self.columns):
            units = np.flatnonzero(self._units["column"] == at).tolist()
            own += units if _is_one_hot(column) else [on, *units]
            following += [off] * column.count if _is_one_hot(column) else [*units, off]
        visible = tf.pad(visible + self._units["offset"], [[0, 0], [0, 1]], constant_values=1)
        visible = tf.pad(visible, [[0, 0], [0, 1]])
        return take_columns(visible, np.array(own)) - take_columns(visible, np.array(following))

    def expected(self, visible: tf.Tensor, others: tf.Tensor | None = None) -> tf.Tensor:
        """Returns the valid value nearest to each number's mean, and the likeliest category.

        `others` are estimates that the means are averaged with first, where they are not NaN.
        """
        shares = tf.cast(self.shares(visible), tf.float64)
        means = self._summed(shares * self._joined("means"))
        if others is not None:
            means = tf.where(tf.math.is_nan(others), means, means / 2 + others / 2)
        values = tf.unstack(self._valid(means), axis=1)
        for at, own in enumerate(tf.split(shares, self._each("count"), axis=1)):
            if not (column := self.columns[at]).is_ordered:
                likeliest = tf.argmax(own - 2.0 * np.isnan(column.means), axis=1)
                values[at] = tf.gather(np.array(column.means), likeliest)
        return tf.stack(values, axis=1)

    def drawn(self, key: noise.Key, visible: tf.Tensor) -> tf.Tensor:
        """Returns a valid value from the bin of each cell of a state, or NaN if it has no name."""
        means = self._joined("means")
        numbers = tf.round(self.shares(visible)) * np.arange(len(means), dtype=np.float32)
        bins = tf.cast(self._summed(numbers), tf.int32)
        place = (KNOTS - 1) * noise.uniform(key, tf.shape(bins), tf.float64)
        below = KNOTS * bins + tf.cast(place, tf.int32)
        knots = np.where(np.isnan(means)[:, None], np.nan, self._joined("knots")).ravel()
        low, high = tf.unstack(tf.gather(knots, [below, below + 1]))
        way = tf.where(self._each("repeats"), tf.round(place % 1), place % 1)
        return self._valid(low + way * (high - low))

    def _valid(self, values: tf.Tensor) -> tf.Tensor:
        """Rounds to each column's own steps, within its bounds."""
        (low, high), step = self._each("bounds").T, self._each("step")
        values, scale = clip(values, low, high), 10.0 ** self._each("decimals")
        start = np.round(low * scale)
        whole = start + step * tf.round((values * scale - start) / np.maximum(step, 1))
        # The graph's optimiser would multiply by the reciprocal of a constant, which is inexact.
        return tf.where(step > 0, whole / (scale + 0 * whole), values)

    def _summed(self, by_bin: tf.Tensor) -> tf.Tensor:
        columns = np.repeat(np.arange(len(self.columns)), self._each("count"))
        return summed_into(by_bin, columns, len(self.columns))

    def _each(self, field: str) -> np.ndarray:
        return np.array([getattr(column, field) for column in self.columns])

    def _joined(self, field: str) -> np.ndarray:
        return np.concatenate([getattr(column, field) for column in self.columns])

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
