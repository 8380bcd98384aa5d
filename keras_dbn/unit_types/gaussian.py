"""Real-valued units."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError
from keras_dbn.unit_types.unit_type import UnitType


@keras.saving.register_keras_serializable(package="keras_dbn")
class Gaussian(UnitType):
    """Real-valued units, with energy `((x - bias) / scale) ** 2 / 2`.

    Args:
        learn_scale: Whether each unit's standard deviation is trained. It starts at 1.
        min_scale: The floor under a learned scale. Without one, a constant column would have an
            unbounded likelihood. The default suits standardised data under CD-1; a lower one
            needs few inputs or long chains.
    """

    activation = "linear"
    unbounded = True
    learning_rate = 0.005

    def __init__(self, *, learn_scale: bool = False, min_scale: float = 0.7, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 0 < min_scale < 1:
            raise InputError(f"`min_scale` must lie between 0 and 1, not {min_scale!r}.")
        self.learn_scale = learn_scale
        self.min_scale = min_scale

    def build(self, input_shape: tuple) -> None:
        if self.learn_scale:
            self.log_excess_scale = self.add_weight(
                name="log_excess_scale",
                shape=input_shape[-1:],
                initializer=keras.initializers.Constant(math.log(1 - self.min_scale)),
                autocast=False,
            )

    @property
    def scale(self) -> Any:
        return self.min_scale + tf.exp(self.log_excess_scale) if self.learn_scale else 1.0

    def fit_scale(self, values: tf.Tensor) -> None:
        """Starts a learned scale at the values' spread about the bias, or just above its floor."""
        if self.learn_scale:
            spread = np.sqrt(np.nanmean(np.square(values - self.bias)))
            excess = np.fmax(spread - self.min_scale, self.min_scale / 10)
            self.log_excess_scale.assign(np.full(self.width, np.log(excess)))

    def unit_energies(self, values: tf.Tensor) -> tf.Tensor:
        return tf.square((values - self.bias) / self.scale) / 2

    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        log_width = tf.math.log(tf.cast(self.scale * math.sqrt(2 * math.pi), field.dtype))
        return tf.reduce_sum(field * (field / 2 + self.bias / self.scale) + log_width, axis=-1)

    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        return self.mean(field) + noise.normal_like(key, field) * self.scale

    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        return mean

    def get_config(self) -> dict[str, Any]:
        config = {"learn_scale": self.learn_scale, "min_scale": self.min_scale}
        return {**super().get_config(), **config}
