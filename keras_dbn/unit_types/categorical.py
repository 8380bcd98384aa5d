"""Groups of units of which exactly one is on."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError
from keras_dbn.unit_types.groups import Grouped, checked_sizes
from keras_dbn.unit_types.unit_type import has_fractions, value_range


@keras.saving.register_keras_serializable(package="keras_dbn")
class Categorical(Grouped):
    """Softmax groups, with energy `-bias * x`. Inputs are one-hot, or probabilities, by group.

    Args:
        sizes: The number of units in each group. A NaN anywhere in a group makes all of it missing.
    """

    def __init__(self, sizes: Sequence[int], **kwargs: Any) -> None:
        checked = checked_sizes(sizes, minimum=1)
        super().__init__(checked, **kwargs)
        self.sizes = checked

    def build(self, input_shape: tuple) -> None:
        if input_shape[-1] != self.sizes.sum():
            raise InputError(
                f"Categorical's sizes add up to {self.sizes.sum()} units, but its side of the RBM "
                f"has {input_shape[-1]}. One-hot encode each group."
            )

    def activate(self, inputs: Any) -> Any:
        # Written out, because XLA's softmax is six times slower on small groups.
        grid = self._to_grid(inputs)
        odds = keras.ops.exp(grid - keras.ops.max(grid, axis=-1, keepdims=True))
        return self._from_grid(odds / keras.ops.sum(odds, axis=-1, keepdims=True))

    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        by_group = tf.reduce_logsumexp(self._to_grid(self.total_input(field)), axis=-1)
        return tf.reduce_sum(by_group, axis=-1)

    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        gumbel = -tf.math.log(-tf.math.log(noise.uniform_like(key, field)))
        grid = self._to_grid(self.total_input(field) + gumbel)
        chosen = tf.argmax(grid, axis=-1, output_type=tf.int32)
        return self._from_grid(tf.one_hot(chosen, grid.shape[-1], dtype=field.dtype))

    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        return tf.math.log(tf.maximum(mean, 1e-3))

    def choices(self, width: int) -> list[list[int]]:
        return [group.tolist() for group in np.split(np.arange(width), self._starts[1:])]

    def complaint(self, values: np.ndarray, as_states: bool = False) -> str | None:
        if values.shape[-1] != self.sizes.sum():
            return f"needs {self.sizes.sum()} one-hot columns, but x has {values.shape[-1]}."
        least, most = value_range(np.add.reduceat(values, self._starts, axis=-1))
        low, high = value_range(values)
        if low < 0 or least < 0.99 or most > 1.01:
            return (
                f"needs one-hot groups, but x ranges from {low:g} to {high:g} and its groups add "
                f"up to between {least:g} and {most:g}. One-hot encode it, with NaN for a gap."
            )
        if as_states and has_fractions(values):
            return "gives a likelihood only to one-hot data, but x has values between 0 and 1."
        return None

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sizes": self.sizes.tolist()}
