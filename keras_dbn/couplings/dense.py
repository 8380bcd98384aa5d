"""A weight for every pair of a visible and a hidden unit."""

import dataclasses
import math
from typing import Any

import keras
import tensorflow as tf

from keras_dbn.couplings.coupling import Coupling, Shape


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class Dense(Coupling):
    """The coupling whose kernel is the (visible, hidden) matrix itself."""

    def kernel_shape(self, row_shape: Shape, units: int) -> Shape:
        return (math.prod(row_shape), units)

    def up(self, visible: tf.Tensor, kernel: tf.Tensor, row_shape: Shape) -> tf.Tensor:
        return tf.matmul(visible, kernel)

    def down(self, hidden: tf.Tensor, kernel: tf.Tensor, row_shape: Shape) -> tf.Tensor:
        return tf.matmul(hidden, kernel, transpose_b=True)

    def matrix_rows(self, rbm: keras.Layer, numbers: Any) -> tf.Tensor:
        if not rbm.kernel_is_matrix:  # A subclass has changed the map.
            return super().matrix_rows(rbm, numbers)
        return tf.gather(rbm.kernel, numbers)

    @staticmethod
    def fused_energy(rbm: keras.Layer, visible: tf.Tensor, hidden: tf.Tensor) -> tf.Tensor:
        """Returns `-sum(hidden_field(visible) * hidden)` for constant rows, from their statistics.

        The value and the gradient share one matrix product, where autodiff takes two.
        """
        narrow = (tf.cast(rows, rbm.compute_dtype) for rows in (visible, hidden))
        statistics = tf.stop_gradient(tf.cast(tf.matmul(*narrow, transpose_a=True), rbm.dtype))
        scale = tf.reshape(tf.cast(rbm.visible.scale, rbm.dtype), (-1, 1))
        return -tf.reduce_sum(rbm.kernel / scale * statistics)
