"""What an RBM needs of a coupling."""

import abc
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.configurable import Configurable
from keras_dbn.unit_types import UnitType

Shape = tuple[int, ...]


class Coupling(Configurable, abc.ABC):
    """A linear map from one side to the other. Subclasses are frozen dataclasses.

    The layer keeps the kernel. Values are flat, (rows, width), and `row_shape` is the shape that
    a row of the data had before it was flattened.
    """

    is_shared: ClassVar[bool] = False  # Whether the same weights act at each position of `grids`.

    @abc.abstractmethod
    def kernel_shape(self, row_shape: Shape, units: int) -> Shape:
        """Returns the kernel's shape, or raises `InputError` for rows that do not suit."""

    @abc.abstractmethod
    def up(self, visible: tf.Tensor, kernel: tf.Tensor, row_shape: Shape) -> tf.Tensor:
        """Returns the hidden side's field."""

    @abc.abstractmethod
    def down(self, hidden: tf.Tensor, kernel: tf.Tensor, row_shape: Shape) -> tf.Tensor:
        """Returns the visible side's field. It is the adjoint: `down(h) . v == up(v) . h`."""

    def hidden_width(self, row_shape: Shape, units: int) -> int:
        """Returns the width of `up`'s result."""
        return units

    def grids(self, row_shape: Shape) -> tuple[Shape, Shape]:
        """Returns the visible and the hidden side's positions along each axis, if `is_shared`."""
        return (), ()

    def matrix_rows(self, rbm: keras.Layer, numbers: Any) -> tf.Tensor:
        """Returns these rows of the (visible, hidden) matrix that acts as the RBM's `up` does."""
        alone = tf.one_hot(numbers, rbm.visible.width, dtype=rbm.dtype)
        return rbm.hidden_field(alone * rbm.visible.scale)

    def matrix(self, rbm: keras.Layer) -> np.ndarray:
        """Returns all of `matrix_rows`."""
        return self.matrix_rows(rbm, tf.range(rbm.visible.width)).numpy()

    def up_layers(self, rbm: keras.Layer, **options: Any) -> list[keras.Layer]:
        """Returns stock layers, with copies of the weights, from visible rows to hidden means.

        `options` are `name`, `dtype`, `kernel_initializer` and `activation`, for the layer that
        holds the weights. By default it is dense, so fine-tuning frees every entry of `matrix`.
        """
        return [_dense(self.matrix(rbm), rbm.visible, rbm.hidden, options)]

    def down_layers(self, rbm: keras.Layer, **options: Any) -> list[keras.Layer]:
        """Returns the same from hidden rows to visible means."""
        return [_dense(self.matrix(rbm).T, rbm.hidden, rbm.visible, options)]


def _dense(matrix: np.ndarray, source: UnitType, target: UnitType, options: dict) -> keras.Layer:
    dense = keras.layers.Dense(target.width, **options)
    dense.build((None, source.width))
    scaled = matrix / np.reshape(source.scale, (-1, 1)) * np.asarray(target.scale)
    dense.set_weights([scaled, np.asarray(target.bias)])
    return dense
