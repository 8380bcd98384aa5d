"""Rectified linear units with noise (Nair and Hinton, 2010)."""

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.unit_types.unit_type import UnitType


@keras.saving.register_keras_serializable(package="keras_dbn")
class NoisyReLU(UnitType):
    """Hidden units that draw `relu(x + noise)`, where the noise has variance `sigmoid(x)`.

    They pass `relu(x)` upward by definition. No energy gives that distribution, so likelihood and
    tempering refuse them. The one below is a rectified Gaussian's at its mode: it has the right
    gradient for contrastive divergence, and makes free energies approximate.
    """

    activation = "relu"
    exact = False
    unbounded = True
    learning_rate = 0.005

    def unit_energies(self, values: tf.Tensor) -> tf.Tensor:
        return values * (values / 2 - self.bias)

    def log_partition(self, field: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.square(self.mean(field)), axis=-1) / 2

    def sample(self, key: noise.Key, field: tf.Tensor) -> tf.Tensor:
        total = self.total_input(field)
        return tf.nn.relu(total + noise.normal_like(key, total) * tf.sqrt(tf.sigmoid(total)))

    def invert(self, mean: tf.Tensor) -> tf.Tensor:
        return mean
