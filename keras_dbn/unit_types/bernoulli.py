"""Units that are on or off."""

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.unit_types.unit_type import ALL_OFF, UnitType, has_fractions, value_range


@keras.saving.register_keras_serializable(package="keras_dbn")
class Bernoulli(UnitType):
    """Binary units, with energy `-bias * x`. An input between 0 and 1 is read as a probability."""

    activation = "sigmoid"

    def unit_energies(self, values: tf.Tensor) -> tf.Tensor:
        return -values * self.bias

    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        total = self.total_input(field)
        # The softplus. TensorFlow's own uses log1p, which is three times slower under XLA.
        on = total > 0
        softplus = tf.where(on, total, 0) + tf.math.log(1 + tf.exp(tf.where(on, -total, total)))
        return tf.reduce_sum(softplus, axis=-1)

    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        return noise.coin_flips(key, self.mean(field))

    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        mean = tf.clip_by_value(mean, 1e-3, 1 - 1e-3)
        return tf.math.log(mean / (1 - mean))

    def choices(self, width: int) -> list[list[int]]:
        return [[ALL_OFF, unit] for unit in range(width)]

    def complaint(self, values: np.ndarray, as_states: bool = False) -> str | None:
        low, high = value_range(values)
        # Scalers overshoot by a rounding error.
        if low < -1e-6 or high > 1 + 1e-6:
            fix = f"Divide by {high:g}" if low >= 0 else "Rescale it to that range"
            return (
                f"needs inputs in [0, 1], but x ranges from {low:g} to {high:g}. "
                f"{fix}, or use GaussianRBM on standardised data."
            )
        if as_states and has_fractions(values):
            return (
                "gives a likelihood only to binary data, but x has values between 0 and 1. "
                "Threshold them, or sample each as a probability."
            )
        return None
