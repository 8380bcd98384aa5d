"""What every encoder offers."""

import abc
import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.formats import with_format
from keras_dbn.unit_types import Bernoulli, Categorical, Gaussian, Mixed, Ordinal, UnitType

# Narrow scales model a table's columns better, but among many units the chains stop mixing.
_MOST_SHARP_UNITS = 100

Inputs = Mapping[str, Any]
Units = list[tuple[type[UnitType], int]]
"""Runs of visible units, in order, each with its width. A `Categorical` run is one group."""


@dataclasses.dataclass(kw_only=True)
class Encoder(abc.ABC):
    """Turns raw data into visible units and back. `fit_encoder` makes one.

    `read`, `inputs` and `to_frame` run on the host. `encode`, `decode` and `novelty` are TensorFlow
    ops with no state, so the export holds the very code that training ran.

    Attributes:
        notes: What was chosen, and the flags that override it.
        has_gaps: Whether a training row had a missing value.
        is_binary: Whether every Bernoulli unit was exactly 0 or 1 in training.
        image_shape: (height, width, channels), if the visible units are pixels in that order.
    """

    notes: list[str]
    has_gaps: bool
    is_binary: bool
    image_shape: tuple[int, ...] | None = None

    def __post_init__(self) -> None:
        if self.image_shape is not None:
            self.image_shape = tuple(self.image_shape)

    @property
    def width(self) -> int:
        """The number of visible units."""
        return sum(width for _, width in self._units())

    @property
    def is_ordinal(self) -> np.ndarray:
        """For each visible unit, whether it is one of those that show a number a second time."""
        kinds, widths = zip(*self._units(), strict=True)
        return np.repeat([kind is Ordinal for kind in kinds], widths)

    def unit_groups(self) -> list[int]:
        """Returns a number for each visible unit, which is the same for those of one column."""
        side = self.unit_type()
        groups = side.variable_numbers(self.width)
        if self.is_ordinal.any():
            groups[self.is_ordinal] = self._numbers.standardised_twins()
        return groups.tolist()

    @property
    def _numbers(self) -> Any:
        """The `numbers` of an encoder that has ordinal units. Their units come first."""
        return vars(self)["numbers"]

    def read(self, x: Any) -> Any:
        """Returns what a user's rows mean, by training's decisions. An array means itself."""
        return x

    def as_decoded(self, values: tf.Tensor) -> tf.Tensor:
        """Returns a matrix such as `values` gives, in the shape and type that `decode` gives."""
        return values

    def unit_type(self) -> UnitType:
        """Returns a new visible unit type for what `encode` gives."""
        runs = [run for run in self._units() if run[1]]
        parts: list[tuple[UnitType, int]] = []
        for kind, adjacent in itertools.groupby(runs, key=lambda run: run[0]):
            widths = [width for _, width in adjacent]
            if kind is Categorical:
                parts.append((Categorical(widths), sum(widths)))
            elif kind is Ordinal:
                parts.append((self._numbers.quantiles.unit_type(), sum(widths)))
            elif kind is Gaussian:
                floor: dict[str, Any] = (
                    {"min_scale": 0.2} if self.width <= _MOST_SHARP_UNITS else {}
                )
                parts.append((Gaussian(learn_scale=True, **floor), sum(widths)))
            else:
                parts.append((Bernoulli(), sum(widths)))
        return parts[0][0] if len(parts) == 1 else Mixed(parts)

    def get_config(self) -> dict[str, Any]:
        """Returns JSON values from which `encoder_from_config` makes an equal encoder."""
        return with_format({"class_name": type(self).__name__, "config": dataclasses.asdict(self)})

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        """Makes the encoder from the "config" entry of `get_config`."""
        return cls(**fields)

    def schema(self) -> dict[str, Any]:
        """Returns the encoder's entries in an export's `schema.json`."""
        return {"encoder": self.get_config()}

    @property
    @abc.abstractmethod
    def input_specs(self) -> dict[str, tf.TensorSpec]:
        """The inputs of `encode`, `novelty` and the export, by key."""

    @abc.abstractmethod
    def inputs(self, x: Any) -> dict[str, np.ndarray]:
        """Checks rows that have been read, and converts them to `input_specs`."""

    @abc.abstractmethod
    def encode(self, inputs: Inputs) -> tf.Tensor:
        """Returns float32 visible units of shape (rows, width), with NaN for gaps."""

    @abc.abstractmethod
    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        """Returns visible units, or their means, in the data's own values."""

    @abc.abstractmethod
    def blanks(self, inputs: Inputs) -> tf.Tensor:
        """Returns, in the shape of `values`, which cells are empty. An unknown category is not."""

    @abc.abstractmethod
    def replaced(self, inputs: Inputs, where: tf.Tensor, values: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns the inputs, with some cells taken from a matrix such as `values` gives."""

    @property
    @abc.abstractmethod
    def value_names(self) -> list[str]:
        """The name of each column of `values`. An array's are its positions."""

    @abc.abstractmethod
    def values(self, inputs: Inputs) -> tf.Tensor:
        """Returns the cells as a float64 matrix, unscaled and as `decode` writes them, or NaN."""

    @property
    @abc.abstractmethod
    def unit_columns(self) -> np.ndarray:
        """For each visible unit, the position of its column among `value_names`."""

    @abc.abstractmethod
    def novelties(self, inputs: Inputs) -> tf.Tensor:
        """Returns how much of each cell `encode` cannot show the model. A gap adds nothing."""

    def novelty(self, inputs: Inputs) -> tf.Tensor:
        """Returns the sum of each row's `novelties`."""
        return tf.reduce_sum(self.novelties(inputs), axis=1)

    @abc.abstractmethod
    def to_frame(self, decoded: Any) -> pd.DataFrame:
        """Returns what `decode` gave as a table."""

    @abc.abstractmethod
    def _units(self) -> Units: ...


def summed_into(values: tf.Tensor, columns: Any, count: int) -> tf.Tensor:
    """Returns `count` columns, to which each one of `values` is added where `columns` says."""
    sums = tf.math.unsorted_segment_sum(tf.transpose(values), np.array(columns, np.int32), count)
    return tf.transpose(sums)
