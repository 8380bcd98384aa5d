"""Variables with ordered levels."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError
from keras_dbn.unit_types.groups import Grouped, checked_sizes, columns
from keras_dbn.unit_types.unit_type import value_range

_ROUNDING = 1e-4


@keras.saving.register_keras_serializable(package="keras_dbn")
class Ordinal(Grouped):
    """Ordered levels in a thermometer code: level k has its variable's first k units on.

    A weight is thus the step from one level to the next, and neighbours share what they learn.
    A variable with n levels has n - 1 units. A fraction is the probability that a unit is on.

    Args:
        sizes: The number of levels of each variable.
        offsets: What has been taken off each unit, such as its mean. That speeds up learning, and
            a gap then acts as the mean level, not as the lowest.
        step: What the units have then been multiplied by. Under 1, they count for less beside
            other kinds of unit.

    Example:
        >>> levels = np.array([[0], [2], [1]])
        >>> rbm = RBMLayer(8, visible=Ordinal([3]))
        >>> features = rbm(levels > np.arange(2))
    """

    def __init__(
        self,
        sizes: Sequence[int],
        offsets: Sequence[float] | None = None,
        step: float = 1.0,
        **kwargs: Any,
    ) -> None:
        checked = checked_sizes(sizes, minimum=2)
        super().__init__(checked - 1, **kwargs)
        self.sizes, width = checked, self._in_group.sum()
        self.offsets = np.zeros(width) if offsets is None else np.array(offsets, float)
        if self.offsets.shape != (width,) or not np.isfinite(self.offsets).all():
            raise InputError(f"`offsets` must be {width} numbers, one for each unit.")
        if not 0 < step < np.inf:
            raise InputError(f"`step` must be a number above 0, not {step!r}.")
        self.step = float(step)
        self._is_on = np.tri(checked.max(), checked.max() - 1, -1)  # By level, and then by unit.
        self._absent = np.where(np.arange(checked.max()) < checked[:, None], 0, -1e9)

    def build(self, input_shape: tuple) -> None:
        if input_shape[-1] != len(self.offsets):
            raise InputError(
                f"Ordinal's sizes need {len(self.offsets)} units, one fewer than the levels of "
                f"each variable, but its side of the RBM has {input_shape[-1]}."
            )

    def activate(self, inputs: Any) -> Any:
        return self._as_units(self._on_shares(inputs))

    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        total = self.total_input(field)
        by_variable = tf.reduce_logsumexp(self._logits(total), axis=-1)
        return tf.reduce_sum(by_variable, -1) - tf.reduce_sum(
            total * (self.step * self.offsets), -1
        )

    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        # The shares fall from unit to unit, so one number for each variable gives a level.
        draws = noise.uniform(key, (tf.shape(field)[0], len(self.sizes)), field.dtype)
        draws = columns(draws, self.variable_numbers(self.width))
        is_on = draws < self._on_shares(self.total_input(field))
        return self._as_units(tf.cast(is_on, field.dtype))

    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        on = self._to_grid(mean / self.step + self.offsets, padding=0)
        ones = tf.ones_like(on[..., :1])
        shares = tf.concat([ones, on], -1) - tf.concat([on, 0 * ones], -1)
        logits = tf.math.log(tf.maximum(shares, 1e-3))
        return self._from_grid(logits[..., 1:] - logits[..., :-1]) / self.step

    def complaint(self, values: np.ndarray, as_states: bool = False) -> str | None:
        if values.shape[-1] != len(self.offsets):
            return f"needs {len(self.offsets)} columns, but x has {values.shape[-1]}."
        on = values / self.step + self.offsets.astype("float32")
        rises = np.diff(on, axis=-1, prepend=1)
        rises[:, self._starts] = on[:, self._starts] - 1
        if value_range(on)[0] < -_ROUNDING or value_range(rises)[1] > _ROUNDING:
            return (
                "needs a thermometer code, in which each variable's units fall from 1 to 0, but x "
                "is none. Encode a column of n levels as levels[:, None] > np.arange(n - 1)."
            )
        if as_states and np.any(np.abs(on - on.round()) > _ROUNDING):
            return "gives a likelihood only to whole levels, but x has values between 0 and 1."
        return None

    def get_config(self) -> dict[str, Any]:
        own = {"sizes": self.sizes.tolist(), "offsets": self.offsets.tolist(), "step": self.step}
        return super().get_config() | own

    def _as_units(self, on: Any) -> Any:
        return (on - self.offsets.astype(self.dtype)) * self.step

    def _logits(self, inputs: Any) -> Any:
        """Returns, for each row, variable and level, the sum of the inputs of the units on."""
        sums = _times(self._to_grid(inputs, 0), self.step * self._is_on.T)
        return sums + self._absent.astype(self.dtype)

    def _on_shares(self, inputs: Any) -> Any:
        logits = self._logits(inputs)
        odds = keras.ops.exp(logits - keras.ops.max(logits, axis=-1, keepdims=True))
        return self._from_grid(_times(odds, self._is_on) / keras.ops.sum(odds, -1, keepdims=True))


def _times(grid: Any, matrix: np.ndarray) -> Any:
    """Multiplies along the last axis. Under XLA that is quicker than a cumulative sum."""
    flat = keras.ops.reshape(grid, (-1, len(matrix)))
    product = keras.ops.matmul(flat, matrix.astype(keras.backend.standardize_dtype(grid.dtype)))
    return keras.ops.reshape(product, (-1, grid.shape[1], matrix.shape[1]))
