"""The encoder for windows of recordings: one mean and one scale for each channel."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_dbn.data.recordings.cutting import Layout, Windows
from keras_dbn.encoding.array_rules import by_channel
from keras_dbn.encoding.arrays import KEY, ArrayEncoder
from keras_dbn.encoding.encoder import Inputs, Units
from keras_dbn.encoding.numbers import Numbers
from keras_dbn.encoding.survey import Survey
from keras_dbn.errors import InputError
from keras_dbn.unit_types import Gaussian

# Windows' means that vary by less than this share of a channel's spread are taken for an offset.
_OFFSET_SHARE = 0.2
_ON_CENTRING = "Where the windows' means hardly vary, they are taken for offsets and removed."


@dataclasses.dataclass(kw_only=True)
class WindowEncoder(ArrayEncoder):
    """Takes rows of shape (window, channels). A pattern gives the same units wherever it lies.

    Attributes:
        numbers: Has a column for each channel.
        centred: For each channel, whether a window's own mean is taken off.
    """

    layout: Layout
    numbers: Numbers
    centred: list[bool]

    @classmethod
    def fit(
        cls, x: Windows, rows: np.ndarray, visible_units: str | None, has_targets: bool
    ) -> Self:
        if visible_units == "bernoulli":
            raise InputError("Recordings have Gaussian units. Drop `visible_units` and `binarize`.")
        survey = Survey.of(x, rows)
        if len(survey.levels) < 2:
            raise InputError("All samples are the same or missing, so there is nothing to learn.")
        numbers, sample = by_channel(survey, x.shape[2]), survey.sample.reshape(-1, *x.shape[1:])
        # A sensor's offset differs between recordings, so it would give their labels away.
        levels = np.ma.masked_invalid(sample).mean(axis=1).std(axis=0).filled(0)
        centred = has_targets & (levels < _OFFSET_SHARE * np.array(numbers.standardised.scales))
        notes = ["Each channel is standardised as a whole, for Gaussian units."]
        notes += [_ON_CENTRING] * bool(centred.any())
        return cls(
            layout=x.layout,
            numbers=numbers,
            centred=centred.tolist(),
            shape=list(x.shape[1:]),
            dtype="float32",
            are_pixels=False,
            is_binary=False,
            has_gaps=survey.has_gaps,
            notes=notes,
        )

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        numbers, layout = Numbers.from_fields(fields["numbers"]), Layout(**fields["layout"])
        return super().from_fields(fields | {"numbers": numbers, "layout": layout})

    def encode(self, inputs: Inputs) -> tf.Tensor:
        units = tf.reshape(self.numbers.encode(self._samples(inputs)), [-1, *self.shape])
        if any(self.centred):
            observed = tf.cast(~tf.math.is_nan(units), units.dtype)
            total = tf.reduce_sum(tf.math.multiply_no_nan(units, observed), 1, keepdims=True)
            means = tf.math.divide_no_nan(total, tf.reduce_sum(observed, 1, keepdims=True))
            units -= means * tf.cast(self.centred, units.dtype)
        return tf.reshape(units, [-1, self.width])

    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        return self._shaped(self.numbers.decode(tf.reshape(visible, [-1, self.shape[1]])))

    @property
    def unit_columns(self) -> np.ndarray:
        return np.arange(self.width)

    def novelties(self, inputs: Inputs) -> tf.Tensor:
        return tf.reshape(self.numbers.novelties(self._samples(inputs)), [-1, self.width])

    def _samples(self, inputs: Inputs) -> tf.Tensor:
        return tf.cast(tf.reshape(inputs[KEY], [-1, self.shape[1]]), tf.float64)

    def _units(self) -> Units:
        return [(Gaussian, math.prod(self.shape))]
