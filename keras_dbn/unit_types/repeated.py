"""One unit type at every position of a signal or an image."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.unit_types.unit_type import ALL_OFF, UnitType


class Repeated(UnitType):
    """A side of a convolutional RBM. `base` describes the channels, and owns their weights.

    The RBM wraps its unit types in this class, and sets `grid` to the positions along each axis.
    """

    grid: tuple[int, ...]

    def __init__(self, base: UnitType) -> None:
        super().__init__()
        self.per_position = base
        self.activation, self.exact = base.activation, base.exact
        self.unbounded, self.learning_rate = base.unbounded, base.learning_rate

    def attach(self, width: int, dtype: str, bias: Callable[[], Any] | dict[str, Any]) -> None:
        self.per_position.attach(width // math.prod(self.grid), dtype, bias)
        super().attach(width, dtype, lambda: self._tiled(self.per_position.bias))

    def base(self) -> UnitType:
        return self.per_position

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.grid, self.per_position.width)

    @property
    def scale(self) -> Any:
        scale = self.per_position.scale
        return scale if isinstance(scale, float) else self._tiled(scale)

    def unit_energies(self, values: tf.Tensor) -> tf.Tensor:
        return self._at_each_position(self.per_position.unit_energies, values)

    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        by_position = self.per_position.log_partition(self.by_position(field))
        return tf.reduce_sum(tf.reshape(by_position, (-1, math.prod(self.grid))), axis=1)

    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        return self._at_each_position(lambda each: self.per_position.sample(key, each), field)

    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        return self._at_each_position(self.per_position.invert, mean)

    def activate(self, inputs: Any) -> Any:
        return self._at_each_position(self.per_position.activate, inputs)

    def missing(self, values: Any) -> Any:
        return self._at_each_position(self.per_position.missing, values)

    def variable_numbers(self, width: int) -> np.ndarray:
        numbers = self.per_position.variable_numbers(self.per_position.width)
        return (np.arange(math.prod(self.grid))[:, None] * (numbers.max() + 1) + numbers).ravel()

    def choices(self, width: int) -> list[list[int]] | None:
        if (variables := self.per_position.choices(self.per_position.width)) is None:
            return None
        return [
            [unit if unit == ALL_OFF else start + unit for unit in units]
            for start in range(0, width, self.per_position.width)
            for units in variables
        ]

    def complaint(self, values: np.ndarray, as_states: bool = False) -> str | None:
        return self.per_position.complaint(values.reshape(-1, self.per_position.width), as_states)

    def fit_bias(self, values: tf.Tensor) -> None:
        self.per_position.fit_bias(self.by_position(values))

    def by_position(self, rows: Any) -> Any:
        """Returns a row of channels for each position of each row."""
        return keras.ops.reshape(rows, (-1, self.per_position.width))

    def _at_each_position(self, function: Callable, rows: Any) -> Any:
        return keras.ops.reshape(function(self.by_position(rows)), (-1, self.width))

    def _tiled(self, by_channel: Any) -> tf.Tensor:
        return tf.tile(by_channel, [math.prod(self.grid)])
