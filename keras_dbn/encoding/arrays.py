"""Encoders for arrays: by one range for all values, or column by column."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
import tensorflow as tf

from keras_dbn.encoding.encoder import Encoder, Inputs, Units
from keras_dbn.encoding.numbers import Numbers, clip_to_unit_range, range_novelty
from keras_dbn.errors import InputError
from keras_dbn.unit_types import Bernoulli

KEY = "inputs"


def finite_numbers(values: Any, dtype: Any = None) -> np.ndarray:
    """Returns a dense array of real numbers and gaps, and refuses anything else."""
    array = values.toarray() if scipy.sparse.issparse(values) else np.asarray(values)
    if array.dtype.kind in "OUS":
        try:
            array = np.where(pd.isna(array), np.nan, array.astype(object)).astype(np.float64)
        except ValueError as error:
            raise InputError(
                f"An array must hold numbers ({error}). Pass text columns in a table."
            ) from error
    if array.dtype.kind not in "biuf":
        raise InputError(f"An array must hold real numbers, but this one holds {array.dtype}.")
    with np.errstate(over="ignore"):
        array = np.asarray(array, dtype)
    if array.dtype.kind == "f" and np.isinf(array).any():
        raise InputError(
            f"The data holds infinity, or a value too large for {array.dtype}. "
            "Use NaN for a missing value."
        )
    return array


@dataclasses.dataclass(kw_only=True)
class ArrayEncoder(Encoder):
    """Takes one input, whose rows have `shape` and are served as `dtype`.

    If the values `are_pixels`, none is novel: one bright pixel does not make a picture strange.
    """

    shape: list[int]
    dtype: str
    are_pixels: bool

    @property
    def input_specs(self) -> dict[str, tf.TensorSpec]:
        return {KEY: tf.TensorSpec([None, *self.shape], self.dtype, name=KEY)}

    def inputs(self, x: Any) -> dict[str, np.ndarray]:
        array = finite_numbers(x, self.dtype)
        if array.ndim == 0 or list(array.shape[1:]) != self.shape:
            expected = ", ".join(["rows", *map(str, self.shape)])
            raise InputError(
                f"The model takes data of shape ({expected}), but this has shape {array.shape}. "
                "Reshape it as the training data was."
            )
        return {KEY: array}

    @property
    def value_names(self) -> list[str]:
        return [str(position) for position in range(math.prod(self.shape))]

    def values(self, inputs: Inputs) -> tf.Tensor:
        return self._flat(inputs, "float64")

    def as_decoded(self, values: tf.Tensor) -> tf.Tensor:
        return self._shaped(values)

    def blanks(self, inputs: Inputs) -> tf.Tensor:
        return tf.math.is_nan(self.values(inputs))

    def replaced(self, inputs: Inputs, where: tf.Tensor, values: tf.Tensor) -> dict[str, tf.Tensor]:
        return {KEY: self._shaped(tf.where(where, values, self.values(inputs)))}

    def to_frame(self, decoded: Any) -> pd.DataFrame:
        return pd.DataFrame(np.reshape(decoded, (-1, math.prod(self.shape))))

    def _flat(self, inputs: Inputs, dtype: str) -> tf.Tensor:
        return tf.cast(tf.reshape(inputs[KEY], [-1, math.prod(self.shape)]), dtype)

    def _shaped(self, flat: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.cast(flat, self.dtype), [-1, *self.shape])


@dataclasses.dataclass(kw_only=True)
class RangeEncoder(ArrayEncoder):
    """Bernoulli units that are 0 at `low` and 1 at `high`."""

    low: float
    high: float

    def encode(self, inputs: Inputs) -> tf.Tensor:
        return tf.cast(clip_to_unit_range(self._scaled(inputs)), tf.float32)

    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        share = tf.cast(visible, self.dtype)
        return self._shaped((1 - share) * self.low + share * self.high)

    @property
    def unit_columns(self) -> np.ndarray:
        return np.arange(self.width)

    def novelties(self, inputs: Inputs) -> tf.Tensor:
        if self.are_pixels:
            return tf.zeros_like(self._flat(inputs, "float32"))
        return range_novelty(self._scaled(inputs), two_valued=self.is_binary)

    def _scaled(self, inputs: Inputs) -> tf.Tensor:
        values = self._flat(inputs, self.dtype)
        scaled = (values - self.low) / (self.high - self.low)
        if self.is_binary:
            # Compilers divide by multiplying with the reciprocal, which can fall short of 1.
            return tf.where(values == self.high, tf.ones_like(scaled), scaled)
        return scaled

    def _units(self) -> Units:
        return [(Bernoulli, math.prod(self.shape))]


@dataclasses.dataclass(kw_only=True)
class MatrixEncoder(ArrayEncoder):
    """Treats each position in a row as a numeric column of a table."""

    numbers: Numbers

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return super().from_fields(fields | {"numbers": Numbers.from_fields(fields["numbers"])})

    def encode(self, inputs: Inputs) -> tf.Tensor:
        return self.numbers.encode(self._flat(inputs, "float64"))

    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        return self._shaped(self.numbers.decode(visible))

    @property
    def unit_columns(self) -> np.ndarray:
        return np.array(self.numbers.unit_positions)

    def novelties(self, inputs: Inputs) -> tf.Tensor:
        if self.are_pixels:
            return tf.zeros_like(self._flat(inputs, "float32"))
        return self.numbers.novelties(self._flat(inputs, "float64"))

    def _units(self) -> Units:
        return self.numbers.units()
