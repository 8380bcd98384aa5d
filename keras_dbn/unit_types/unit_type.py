"""What an RBM needs to know about one of its sides."""

import abc
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError

ALL_OFF = -1  # In `UnitType.choices`, the state in which none of a variable's units is on.


class UnitType(keras.layers.Layer, abc.ABC):
    """One side of an RBM: its parameters and its maths.

    Given the `field` that the other side sends, the units are distributed as

        p(x | field) = exp(field . x / scale - energy(x) - log_partition(field))

    and their mean is `activate(bias + scale * field)`. Tensors have the shape (rows, width).
    """

    activation: str | None = None  # Keras's name for `activate`, where it has one.
    exact = True  # Whether `energy` and `log_partition` describe what `sample` draws.
    unbounded = False  # Whether the mean grows without limit with the field.
    learning_rate = 0.05  # A safe rate for SGD with momentum 0.9.

    def attach(self, width: int, dtype: str, bias: Callable[[], Any] | dict[str, Any]) -> None:
        """Makes the weights. `bias` holds `add_weight` options, or reads a bias owned elsewhere."""
        if self.built:
            raise InputError(
                f"This {type(self).__name__} already belongs to an RBM. A unit type owns its "
                "weights, so make a new one for each side of each RBM."
            )
        self.width = width
        self.dtype_policy = dtype
        if isinstance(bias, dict):
            weight = self.own_bias = self.add_weight(name="bias", shape=(width,), **bias)
            self._read_bias = lambda: weight
        else:
            self._read_bias = bias
        self.build((None, width))

    def build(self, input_shape: tuple) -> None:
        """Makes any weights besides the bias."""

    def get_build_config(self) -> None:
        """Returns nothing, because the RBM attaches its sides again when it is loaded."""

    @property
    def bias(self) -> Any:
        return self._read_bias()

    def base(self) -> "UnitType":
        """Returns the unit type as it was given to the RBM, which owns the weights."""
        return self

    @property
    def shape(self) -> tuple[int, ...]:
        """How the units of a row are laid out."""
        return (self.width,)

    @property
    def scale(self) -> Any:
        """What the units are divided by before they meet the kernel."""
        return 1.0

    @abc.abstractmethod
    def unit_energies(self, values: tf.Tensor) -> tf.Tensor:
        """Returns each unit's term of the energy."""

    @abc.abstractmethod
    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        """Returns the log of each row's normaliser."""

    @abc.abstractmethod
    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        """Draws the units given the field."""

    @abc.abstractmethod
    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        """Returns a finite input for which `activate` gives about `mean`."""

    def activate(self, inputs: Any) -> Any:
        """Returns the mean, in Keras operations so that a stock model can hold it."""
        return keras.activations.get(self.activation)(inputs)

    def total_input(self, field: tf.Tensor) -> tf.Tensor:
        return field * self.scale + self.bias

    def mean(self, field: tf.Tensor) -> tf.Tensor:
        return self.activate(self.total_input(field))

    def energy(self, values: tf.Tensor, observed: tf.Tensor | None = None) -> tf.Tensor:
        """Returns each row's energy, over the observed units."""
        energies = self.unit_energies(values)
        return tf.reduce_sum(energies if observed is None else energies * observed, axis=-1)

    def coupled_energy(self, values: tf.Tensor, field: tf.Tensor) -> tf.Tensor:
        """Returns each row's energy in the given field."""
        return self.energy(values) - tf.reduce_sum(field * values / self.scale, axis=-1)

    def log_probability(self, values: tf.Tensor, field: tf.Tensor) -> tf.Tensor:
        """Returns log p(values | field) for each row."""
        return -self.coupled_energy(values, field) - self.log_partition(field)

    def missing(self, values: Any) -> Any:
        """Returns true for each unit that has no value, in Keras operations as `activate` is."""
        return keras.ops.isnan(values)

    def variable_numbers(self, width: int) -> np.ndarray:
        """Returns, for each unit, the number of the variable that it is a part of."""
        return np.arange(width)

    def choices(self, width: int) -> list[list[int]] | None:
        """Lists, for each discrete variable, the unit that is on in each of its states.

        Returns None if a variable has other states, as a continuous or an ordinal one does.
        """
        return None

    def complaint(self, values: np.ndarray, as_states: bool = False) -> str | None:
        """Says how `values` lie outside the domain, as a phrase that follows the RBM's name.

        With `as_states`, means do not count: each row must be a state that `sample` could draw.
        """
        return None

    def fitted_bias(self, values: tf.Tensor) -> tf.Tensor:
        """Returns the bias that gives the columns' means when the field is zero."""
        observed = tf.cast(~self.missing(values), values.dtype)
        total = tf.reduce_sum(tf.where(observed > 0, values, 0), axis=0)
        # One imagined row at the neutral mean keeps rare and unseen units away from the limits.
        neutral = self.activate(tf.zeros_like(values[:1]))
        return self.invert((total + neutral) / (tf.reduce_sum(observed, axis=0) + 1))[0]

    def fit_bias(self, values: tf.Tensor) -> None:
        self.bias.assign(self.fitted_bias(values))

    @property
    def pooled_shape(self) -> tuple[int, ...]:
        """The layout of what a hidden side passes up. Only those in `pooling` pass up less."""
        return self.shape

    def pooled(self, values: Any) -> Any:
        """Returns the flat rows that are passed up."""
        return values

    def unpooled(self, features: tf.Tensor) -> tf.Tensor:
        """Returns the units' values for flat rows that come down."""
        return features

    def pooling_layers(self, name: str, dtype: Any) -> list[keras.Layer]:
        """Returns stock layers for `pooled`."""
        return []

    def unpooling_layers(self, dtype: Any) -> list[keras.Layer]:
        """Returns stock layers for `unpooled`."""
        return []


def value_range(values: np.ndarray) -> tuple[float, float]:
    """Returns the least and greatest value that is not NaN."""
    return float(np.fmin.reduce(values, axis=None)), float(np.fmax.reduce(values, axis=None))


def has_fractions(values: np.ndarray) -> bool:
    """Returns whether any value lies strictly between 0 and 1."""
    return bool(np.any((values > 0) & (values < 1)))
