"""What follows from an RBM's energy, without sampling."""

import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.couplings import Coupling, Dense
from keras_dbn.errors import InputError
from keras_dbn.layers.containers import as_array
from keras_dbn.unit_types import UnitType
from keras_dbn.unit_types.unit_type import value_range


class EnergyLayer(keras.layers.Layer):
    """The half of `RBMLayer` on which learning and generation rest. That class builds it."""

    visible: UnitType
    hidden: UnitType
    coupling: Coupling

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Returns the hidden units' means."""
        visible, _ = self.split_gaps(self.as_rows(inputs))
        # Under backpropagation, Keras warns about a weight that has no gradient at all.
        unused = 0 * tf.reduce_sum(self.visible.bias)
        features = self.hidden.pooled(self.hidden.mean(self.hidden_field(visible) + unused))
        return tf.reshape(features, (-1, *self.hidden.pooled_shape))

    def hidden_field(self, visible: tf.Tensor) -> tf.Tensor:
        """Returns what flat visible rows, with gaps as zeros, send to the hidden side."""
        return self._send(self.coupling.up, visible / self.visible.scale)

    def visible_field(self, hidden: tf.Tensor) -> tf.Tensor:
        """Returns what hidden rows send to the visible side."""
        return self._send(self.coupling.down, hidden / self.hidden.scale)

    def free_energy(self, inputs: Any) -> tf.Tensor:
        """Returns -log of the unnormalised probability of each row.

        Rows with gaps compare only with rows that have the same gaps.
        """
        visible, observed = self.split_gaps(self.as_rows(inputs))
        field = self.hidden_field(visible)
        return self.visible.energy(visible, observed) - self.hidden.log_partition(field)

    def reconstruct(self, inputs: Any) -> tf.Tensor:
        """Returns the visible means after one mean-field pass up and down, in the inputs' shape."""
        return shaped_like(self.decode(self.call(inputs)), inputs)

    def decode(self, hidden: tf.Tensor) -> tf.Tensor:
        """Returns the flat visible means given hidden values, such as `call` gives."""
        flat = tf.reshape(hidden, (-1, math.prod(self.hidden.pooled_shape)))
        return self.visible.mean(self.visible_field(self.hidden.unpooled(flat)))

    def as_rows(self, inputs: Any) -> tf.Tensor:
        """Returns the inputs as a flat float matrix. In a graph, it checks only their width."""
        if not tf.is_tensor(inputs):
            inputs = as_array(inputs)
        if not self.built:
            self.build((None, *inputs.shape[1:]))
        count = -1
        if not tf.is_symbolic_tensor(inputs):
            self.check(inputs)
        elif inputs.shape[1:].is_fully_defined():
            self._check_width(tuple(inputs.shape))
        else:  # So that rows of another width fail when the graph runs, and are not cut anew.
            count = tf.shape(inputs)[0]
        return tf.reshape(tf.cast(inputs, self.dtype), (count, self.visible.width))

    def machine_for(self, rows: tf.Tensor) -> tuple[Any, tf.Tensor]:
        """Returns the RBM that models these rows, and their visible units."""
        return self, rows

    def split_gaps(self, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the rows with gaps as zeros, and a mask that is 1 where they are observed."""
        missing = self.visible.missing(rows)
        return tf.where(missing, tf.zeros((), rows.dtype), rows), tf.cast(~missing, rows.dtype)

    def check(self, inputs: Any, as_states: bool = False) -> None:
        """Raises unless the inputs have the right width and lie in the visible units' domain."""
        values, name = np.asarray(inputs), self._title
        self._check_width(values.shape)
        if values.dtype.kind in "OSUMmc":
            raise InputError(f"{name} needs numbers, but x has the dtype {values.dtype}.")
        if not values.size:
            return
        if np.isinf(value_range(values)).any():
            raise InputError(f"{name} found an infinity in x. Replace it, with NaN if it is a gap.")
        if complaint := self.visible.complaint(values.reshape(len(values), -1), as_states):
            raise InputError(f"{name} {complaint}")

    def overrides(self, *methods: str) -> bool:
        """Returns whether a subclass has replaced any of these methods."""
        return any(getattr(type(self), name) is not getattr(EnergyLayer, name) for name in methods)

    @property
    def kernel_is_matrix(self) -> bool:
        """Whether the fields are plain products with `kernel`."""
        return type(self.coupling) is Dense and not self.overrides("hidden_field", "visible_field")

    @property
    def hidden_width(self) -> int | None:
        """The number of hidden units; None if that waits for the shape of the rows."""
        if self.built:
            return self.hidden.width
        return self.units if type(self.coupling).hidden_width is Coupling.hidden_width else None

    def _send(self, direction: Callable, values: tf.Tensor) -> tf.Tensor:
        """Runs the coupling in the policy's compute dtype."""
        narrow = (tf.cast(tensor, self.compute_dtype) for tensor in (values, self.kernel))
        return tf.cast(direction(*narrow, tuple(self.row_shape)), self.dtype)

    def _check_width(self, shape: tuple) -> None:
        if len(shape) < 2 or math.prod(shape[1:]) != self.visible.width:
            raise InputError(
                f"{self._title} needs rows of {self.visible.width} values, but x has the shape "
                f"{shape}."
            )
        if not self.coupling.is_shared:
            return
        # As many values in another layout, such as a portrait for a landscape, would be scrambled.
        axes, own = ([size for size in each if size > 1] for each in (shape[1:], self.row_shape))
        if len(axes) > 1 and axes != own:
            raise InputError(
                f"{self._title} needs rows of shape {tuple(self.row_shape)}, but x has the shape "
                f"{shape}."
            )

    @property
    def _title(self) -> str:
        return f"{type(self).__name__} '{self.name}'"

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        if not self.built:
            self.build(tuple(input_shape))
        return (input_shape[0], *self.hidden.pooled_shape)


def shaped_like(rows: tf.Tensor, inputs: Any) -> tf.Tensor:
    """Gives flat rows the row shape of `inputs`."""
    shape = inputs.shape if tf.is_tensor(inputs) else np.shape(inputs)
    return tf.reshape(rows, (-1, *shape[1:]))
