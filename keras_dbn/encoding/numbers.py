"""A matrix of numeric columns, each scaled by itself. Arrays and tables share this."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_dbn.columns.names import column_notes
from keras_dbn.encoding.encoder import Units, summed_into
from keras_dbn.encoding.quantiles import Quantiles
from keras_dbn.unit_types import Bernoulli, Gaussian, Ordinal

LINEAR_RANGE = 6.0
"""Standardised values stay as they are up to here, and then bend towards 2 more."""
SOFTNESS = 2.0
ROUNDING = 1e-7
"""A constant that moves by less than this share has only been through float32."""
SMALLEST_SCALE = 1e-300
"""TensorFlow flushes subnormal numbers to zero, so a scale must not be one."""


def clip(values: tf.Tensor, low: Any, high: Any) -> tf.Tensor:
    """Clips and keeps NaN, which minimum and maximum need not do on every device."""
    low, high = tf.constant(low, values.dtype), tf.constant(high, values.dtype)
    return tf.where(values < low, low, tf.where(values > high, high, values))


def clip_to_unit_range(values: tf.Tensor) -> tf.Tensor:
    return clip(values, 0, 1)


def range_novelty(scaled: tf.Tensor, two_valued: bool) -> tf.Tensor:
    """Says how far each value lies outside [0, 1], and adds 1 if it is a third value."""
    novelty = tf.math.log1p(tf.abs(scaled - clip_to_unit_range(scaled)))
    if two_valued:
        is_third = (tf.abs(scaled) > 1e-4) & (tf.abs(scaled - 1) > 1e-4)
        novelty += tf.cast(is_third, novelty.dtype)
    return _zero_at_gaps(novelty)


@dataclasses.dataclass
class Scaling:
    """Some columns of a matrix, each mapped by (value - offset) / scale."""

    positions: list[int] = dataclasses.field(default_factory=list)
    offsets: list[float] = dataclasses.field(default_factory=list)
    scales: list[float] = dataclasses.field(default_factory=list)

    def add(self, position: int, offset: float, scale: float) -> None:
        self.positions.append(position)
        self.offsets.append(float(offset))
        self.scales.append(max(float(scale), SMALLEST_SCALE))

    def apply(self, matrix: tf.Tensor) -> tf.Tensor:
        if len(self.positions) != matrix.shape[1]:
            matrix = tf.gather(matrix, np.array(self.positions, np.int32), axis=1)
        return (matrix - np.array(self.offsets)) / np.array(self.scales)

    def undo(self, scaled: tf.Tensor) -> tf.Tensor:
        return scaled * np.array(self.scales) + np.array(self.offsets)


@dataclasses.dataclass
class Numbers:
    """Encodes a float64 matrix as Gaussian units, then Bernoulli units, then ordinal ones.

    No choice depends on a column's unit or origin.

    Attributes:
        standardised: Gaussian units, softly clipped.
        ranged: Bernoulli units that take any value from 0 to 1.
        two_valued: Bernoulli units that are 0 or 1.
        constant: No units; only `novelties` looks at them.
        empty: The positions of columns that had no value at all.
        quantiles: Ordinal units, which show standardised columns a second time.
    """

    standardised: Scaling = dataclasses.field(default_factory=Scaling)
    ranged: Scaling = dataclasses.field(default_factory=Scaling)
    two_valued: Scaling = dataclasses.field(default_factory=Scaling)
    constant: Scaling = dataclasses.field(default_factory=Scaling)
    empty: list[int] = dataclasses.field(default_factory=list)
    quantiles: Quantiles = dataclasses.field(default_factory=Quantiles)

    @classmethod
    def fit(cls, columns: Iterable[np.ndarray], visible_units: str | None, ranked: int = 0) -> Self:
        """Learns from float64 columns, with NaN for a gap. The first `ranked` get quantiles."""
        numbers, ordered = cls(), {}
        for position, column in enumerate(columns):
            values = np.sort(column[~np.isnan(column)])
            if not len(values):
                numbers.empty.append(position)
                continue
            low, high = values[0], values[-1]
            if low == high:
                numbers.constant.add(position, low, abs(low) * ROUNDING)
            elif visible_units != "gaussian" and np.all((values == low) | (values == high)):
                numbers.two_valued.add(position, low, high - low)
            elif visible_units == "bernoulli":
                usual = _without_outliers(values)
                numbers.ranged.add(position, usual[0], usual[-1] - usual[0])
            else:
                numbers.standardised.add(position, *mean_and_spread(_without_outliers(values)))
                if position < ranked and not visible_units:
                    ordered[position] = values
        numbers.quantiles = Quantiles.fit(ordered)
        return numbers

    @classmethod
    def from_fields(cls, fields: dict) -> Self:
        kinds: dict[str, Any] = {"empty": list, "quantiles": lambda value: Quantiles(**value)}
        parts: dict[str, Any] = {
            name: kinds[name](value) if name in kinds else Scaling(**value)
            for name, value in fields.items()
        }
        return cls(**parts)

    def units(self) -> Units:
        return [
            (Gaussian, len(self.standardised.positions)),
            (Bernoulli, len(self.ranged.positions)),
            (Bernoulli, len(self.two_valued.positions)),
            (Ordinal, len(self.quantiles.offsets)),
        ]

    def standardised_twins(self) -> np.ndarray:
        """Returns, for each ordinal unit, the number of the Gaussian unit of the same column."""
        return np.searchsorted(self.standardised.positions, self.quantiles.unit_positions)

    def notes(self, names: Mapping[int, object]) -> list[str]:
        """Says what became of the columns whose names are given, by position."""

        def named(positions: list[int]) -> list[object]:
            return [names[position] for position in positions if position in names]

        return column_notes(
            {
                "Columns standardised for Gaussian units: {}. `visible_units='bernoulli'` scales "
                "them to [0, 1].": named(self.standardised.positions),
                "Columns that are also placed among their quantiles, as ordinal units: {}. "
                "`visible_units='gaussian'` leaves those out.": named(self.quantiles.positions),
                "Columns scaled to [0, 1] for Bernoulli units: {}.": named(self.ranged.positions),
                "Columns with two values, as Bernoulli units: {}. `visible_units='gaussian'` "
                "standardises them.": named(self.two_valued.positions),
                "Constant columns, left out: {}.": named(self.constant.positions),
                "Empty columns, left out: {}.": named(self.empty),
            }
        )

    def encode(self, matrix: tf.Tensor) -> tf.Tensor:
        # Checkpoints hold a checksum of these values, so another rounding stops runs from resuming.
        clips = [_soft_clip, clip_to_unit_range, clip_to_unit_range]
        scalings = [self.standardised, self.ranged, self.two_valued]
        parts = [
            tf.cast(clipped(scaling.apply(matrix)), tf.float32)
            for clipped, scaling in zip(clips, scalings, strict=True)
            if scaling.positions
        ]
        if self.quantiles.positions:
            parts.append(self.quantiles.encode(matrix))
        return tf.concat(parts or [tf.cast(matrix[:, :0], tf.float32)], axis=1)

    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        """Returns every column in its first order. A clipped value stays clipped."""
        rows = tf.shape(visible)[0]
        scalings = [self.standardised, self.ranged, self.two_valued, self.constant]
        scaled = tf.split(tf.cast(visible, tf.float64), [size for _, size in self.units()], axis=1)
        scaled[-1] = tf.zeros([rows, len(self.constant.positions)], tf.float64)
        parts = [scaling.undo(part) for scaling, part in zip(scalings, scaled, strict=True)]
        parts.append(tf.fill([rows, len(self.empty)], np.float64("nan")))
        positions = [position for scaling in scalings for position in scaling.positions]
        return tf.gather(tf.concat(parts, axis=1), np.argsort(positions + self.empty), axis=1)

    @property
    def unit_positions(self) -> list[int]:
        """For each unit, the position of its column."""
        scaled = self.standardised.positions + self.ranged.positions + self.two_valued.positions
        return [*scaled, *self.quantiles.unit_positions] if self.quantiles.positions else scaled

    def novelties(self, matrix: tf.Tensor) -> tf.Tensor:
        standard = self.standardised.apply(matrix)
        changed = tf.abs(self.constant.apply(matrix)) > 1
        parts = [
            _zero_at_gaps(tf.math.log1p(tf.abs(standard - _soft_clip(standard)))),
            range_novelty(self.ranged.apply(matrix), two_valued=False),
            range_novelty(self.two_valued.apply(matrix), two_valued=True),
            tf.cast(changed, tf.float32),
        ]
        scalings = [self.standardised, self.ranged, self.two_valued, self.constant]
        positions = [position for scaling in scalings for position in scaling.positions]
        return summed_into(tf.concat(parts, axis=1), positions, matrix.shape[1])


def mean_and_spread(values: np.ndarray) -> tuple[float, float]:
    """Returns the mean and standard deviation, without squaring numbers that would overflow."""
    low, span = values.min(), np.ptp(values)
    shares = (values - low) / (span or 1.0)
    return float(low + span * shares.mean()), float(span * shares.std())


def _without_outliers(ordered: np.ndarray) -> np.ndarray:
    """Drops values further from the middle 96% than twice its range. Never leaves a constant."""
    trimmed = max(1, len(ordered) // 50) if len(ordered) > 4 else 0
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    span = high - low
    if span == 0:
        span = np.quantile(np.abs(ordered[ordered != low] - low), 0.5, method="lower")
    # Slightly over 2, so that rounding never decides for values that lie on a grid.
    reach = 2.0137 * span
    return ordered[(ordered >= low - reach) & (ordered <= high + reach)]


def _soft_clip(standard: tf.Tensor) -> tf.Tensor:
    excess = tf.abs(standard) - LINEAR_RANGE
    bent = tf.sign(standard) * (LINEAR_RANGE + SOFTNESS * tf.tanh(excess / SOFTNESS))
    return tf.where(excess > 0, bent, standard)


def _zero_at_gaps(values: tf.Tensor) -> tf.Tensor:
    observed = tf.where(tf.math.is_nan(values), tf.zeros_like(values), values)
    return tf.cast(observed, tf.float32)
