"""Several unit types side by side."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError, require_count
from keras_dbn.unit_types.unit_type import ALL_OFF, UnitType


@keras.saving.register_keras_serializable(package="keras_dbn")
class Mixed(UnitType):
    """Several unit types in one side, such as `Mixed([(Gaussian(), 4), (Categorical([3]), 3)])`.

    Args:
        parts: Pairs of a unit type and its number of columns, from left to right.
    """

    def __init__(self, parts: Sequence[tuple[UnitType, int]], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not parts or not all(map(_is_part, parts)):
            raise InputError(f"`parts` must list (unit type, width) pairs, not {parts!r}.")
        self.parts = [part for part, _ in parts]
        self.widths = np.array([require_count("width", width) for _, width in parts])
        self.exact = all(part.exact for part in self.parts)
        self.unbounded = any(part.unbounded for part in self.parts)
        self.learning_rate = min(part.learning_rate for part in self.parts)

    def build(self, input_shape: tuple) -> None:
        if input_shape[-1] != self.widths.sum():
            raise InputError(
                f"Mixed's widths add up to {self.widths.sum()}, but its side of the RBM has "
                f"{input_shape[-1]} units."
            )
        for part, start, stop in self._spans():
            part.attach(stop - start, self.dtype, functools.partial(self._bias_span, start, stop))

    @property
    def scale(self) -> tf.Tensor:
        scales = [tf.ones(part.width, self.dtype) * part.scale for part in self.parts]
        return tf.concat(scales, axis=0)

    def activate(self, inputs: Any) -> Any:
        return keras.ops.concatenate([part.activate(x) for part, x in self._split(inputs)], axis=-1)

    def unit_energies(self, values: tf.Tensor) -> tf.Tensor:
        return tf.concat([part.unit_energies(x) for part, x in self._split(values)], axis=-1)

    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        return tf.add_n([part.log_partition(x) for part, x in self._split(field)])

    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        pairs = enumerate(self._split(field))
        return tf.concat([part.sample(noise.fold(key, i), x) for i, (part, x) in pairs], axis=-1)

    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        return tf.concat([part.invert(x) for part, x in self._split(mean)], axis=-1)

    def missing(self, values: Any) -> Any:
        return keras.ops.concatenate([part.missing(x) for part, x in self._split(values)], axis=-1)

    def variable_numbers(self, width: int) -> np.ndarray:
        by_part = [
            part.variable_numbers(stop - start) + start for part, start, stop in self._spans()
        ]
        return np.unique(np.concatenate(by_part), return_inverse=True)[1]

    def choices(self, width: int) -> list[list[int]] | None:
        choices = []
        for part, start, stop in self._spans():
            if (variables := part.choices(stop - start)) is None:
                return None
            for units in variables:
                choices.append([unit if unit == ALL_OFF else unit + start for unit in units])
        return choices

    def complaint(self, values: np.ndarray, as_states: bool = False) -> str | None:
        if values.shape[-1] != self.widths.sum():
            return f"needs {self.widths.sum()} columns, but x has {values.shape[-1]}."
        for part, start, stop in self._spans():
            if complaint := part.complaint(values[:, start:stop], as_states):
                return f"in columns {start} to {stop - 1} {complaint}"
        return None

    def get_config(self) -> dict[str, Any]:
        serialize = keras.saving.serialize_keras_object
        parts = [[serialize(part), stop - start] for part, start, stop in self._spans()]
        return {**super().get_config(), "parts": parts}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Mixed":
        return cls(**{**config, "parts": keras.saving.deserialize_keras_object(config["parts"])})

    def _spans(self) -> Iterator[tuple[UnitType, int, int]]:
        stops = np.cumsum(self.widths)
        return zip(self.parts, (stops - self.widths).tolist(), stops.tolist(), strict=True)

    def _split(self, values: Any) -> Iterator[tuple[UnitType, Any]]:
        cuts = np.cumsum(self.widths)[:-1].tolist()
        pieces = keras.ops.split(values, cuts, axis=-1) if cuts else [values]
        return zip(self.parts, pieces, strict=True)

    def _bias_span(self, start: int, stop: int) -> tf.Tensor:
        return self.bias[start:stop]


def _is_part(pair: Any) -> bool:
    return isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], UnitType)
