"""Numbers as their places among their column's quantiles."""

import dataclasses
import functools
from typing import Self

import numpy as np
import tensorflow as tf

from keras_dbn.unit_types import Ordinal

_MOST_STEPS = 48  # For one column.
_MOST_UNITS = 320  # For all of them, so that a wide table has coarser steps, or none.
_STEP = 0.15  # So that a step between two quantiles is a detail on the number's own weight.
_NARROWEST = 1e-300  # TensorFlow flushes subnormal numbers to zero.


@dataclasses.dataclass
class Quantiles:
    """Some columns of a matrix as `Ordinal` units, each of which rises from one knot to the next.

    Attributes:
        knots: The values of each column's levels. One that lies between two is a mixture of both.
        offsets: Each unit's mean in training, which is taken off.
    """

    positions: list[int] = dataclasses.field(default_factory=list)
    knots: list[list[float]] = dataclasses.field(default_factory=list)
    offsets: list[float] = dataclasses.field(default_factory=list)

    @classmethod
    def fit(cls, columns: dict[int, np.ndarray]) -> Self:
        """Learns from the sorted values of the columns, by position."""
        quantiles, steps = cls(), min(_MOST_STEPS, _MOST_UNITS // max(1, len(columns)))
        for position, values in columns.items():
            if len(knots := _knots(values, steps)) > 2:
                sample = values[:: 1 + len(values) // 10_000, None]
                rises = (sample - knots[:-1]) / np.diff(knots).clip(_NARROWEST)
                quantiles.positions.append(position)
                quantiles.knots.append(knots.tolist())
                quantiles.offsets += rises.clip(0, 1).mean(axis=0).tolist()
        return quantiles

    def unit_type(self) -> Ordinal:
        return Ordinal([len(knots) for knots in self.knots], self.offsets, _STEP)

    def encode(self, matrix: tf.Tensor) -> tf.Tensor:
        """Returns float32 units for a float64 matrix."""
        lows, steps = self._by_unit
        # As rows, which TensorFlow copies whole and not a number at a time.
        rises = tf.cast(
            (tf.gather(tf.transpose(matrix), self.unit_positions) - lows) / steps, tf.float32
        )
        clipped = tf.where(tf.math.is_nan(rises), rises, tf.clip_by_value(rises, 0, 1))
        return (tf.transpose(clipped) - np.array(self.offsets, "float32")) * _STEP

    @property
    def unit_positions(self) -> np.ndarray:
        return np.repeat(self.positions, [len(knots) - 1 for knots in self.knots])

    @functools.cached_property
    def _by_unit(self) -> tuple[np.ndarray, np.ndarray]:
        lows = np.concatenate([knots[:-1] for knots in self.knots])
        steps = np.concatenate([np.diff(knots) for knots in self.knots]).clip(_NARROWEST)
        return lows[:, None], steps[:, None]


def _knots(ordered: np.ndarray, steps: int) -> np.ndarray:
    """Returns quantiles in which no value counts for more than one step, however common it is."""
    values, counts = np.unique(ordered, return_counts=True)
    if len(values) <= steps + 1 or steps < 2:
        return values[: steps + 1]
    weights = counts.astype(float)
    for _ in range(10):
        weights = np.minimum(counts, weights.sum() / steps)
    totals = np.cumsum(weights)
    return np.unique(values[np.searchsorted(totals, np.linspace(0, totals[-1], steps + 1))])
