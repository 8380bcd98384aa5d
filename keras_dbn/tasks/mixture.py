"""A product of Gaussian mixtures that share one covariance, as the RBM that it is."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.layers import RBMLayer
from keras_dbn.samplers.gibbs import repeat
from keras_dbn.unit_types import Categorical, Gaussian

_FILLING_ROUNDS = 3
_CONJUGATE_STEPS = 10


class Clusters(NamedTuple):
    """One way to cluster the rows."""

    centres: np.ndarray
    shares: np.ndarray


class Mixtures(keras.layers.Layer):
    """A Gaussian RBM on `rows @ projection`, whose hidden side is softmax groups of these `sizes`.

    Each group is a mixture with a hidden unit for each cluster. `free_energy` is their mean of

        -log sum_k share_k exp(-|(row - centre_k) @ projection|^2 / 2)

    It is float64, because that small number is the difference of two large ones.
    """

    def __init__(self, width: int, sizes: Sequence[int], **kwargs: Any) -> None:
        super().__init__(dtype="float64", **kwargs)
        self.sizes = tuple(sizes)
        self.rbm = RBMLayer(
            sum(sizes),
            visible=Gaussian(),
            hidden=Categorical(sizes),
            kernel_initializer="zeros",
            seed=0,
            dtype="float64",
            name="rbm",
        )
        self.rbm.build((None, width))
        self.centres = self.add_weight((sum(sizes), width), "zeros", name="centres")
        self.projection = self.add_weight((width, width), "zeros", name="projection")
        self.built = True

    @classmethod
    def of(cls, groups: list[Clusters], projection: np.ndarray) -> Self:
        mixtures = cls(len(projection), [len(group.shares) for group in groups])
        centres, shares = map(np.concatenate, zip(*groups, strict=True))
        projected = centres @ projection
        mixtures.centres.assign(centres)
        mixtures.projection.assign(projection)
        mixtures.rbm.kernel.assign(projected.T / math.sqrt(len(groups)))
        mixtures.rbm.hidden.bias.assign(np.log(shares) - np.sum(projected**2, axis=1) / 2)
        return mixtures

    def free_energy(self, rows: tf.Tensor) -> tf.Tensor:
        return self.rbm.free_energy(self._visible(self.filled(rows))) / len(self.sizes)

    def filled(self, rows: tf.Tensor) -> tf.Tensor:
        """Returns the rows with the likeliest values in their gaps."""
        has_gaps = tf.reduce_any(tf.math.is_nan(rows))
        filled = tf.cond(has_gaps, lambda: self._filled(rows), lambda: rows)
        return tf.ensure_shape(filled, rows.shape)

    def surprises(self, rows: tf.Tensor, columns: np.ndarray) -> tf.Tensor:
        """Returns -log p(column | the others) under the first mixture, less its least value.

        `columns` numbers the column of each unit, from 0 up with none left out.
        """
        visible, first = self.filled(rows) @ self.projection, slice(self.sizes[0])
        kernel = tf.transpose(self.centres[first] @ self.projection)
        logits = visible @ kernel + self.rbm.hidden.bias[first]
        log_shares = tf.cast(tf.nn.log_softmax(logits), tf.float32)

        def surprise(column: tf.Tensor) -> tf.Tensor:
            # Summing a column out forgives each cluster its distance along that column's axes.
            own = tf.boolean_mask(self.projection, columns == column)
            axes, _ = tf.linalg.qr(tf.transpose(own))
            row = tf.cast(visible @ axes, tf.float32)
            centres = tf.cast(tf.matmul(axes, kernel, transpose_a=True), tf.float32)
            forgiven = tf.reduce_sum(centres**2, axis=0) / 2 - row @ centres
            return tf.reduce_sum(row**2, axis=1) / 2 + tf.reduce_logsumexp(log_shares + forgiven, 1)

        numbers = tf.range(columns.max() + 1, dtype=tf.int64)
        spec = tf.TensorSpec([None], tf.float32)
        found = tf.map_fn(surprise, numbers, fn_output_signature=spec, parallel_iterations=1)
        return tf.transpose(found)

    def _filled(self, rows: tf.Tensor) -> tf.Tensor:
        values, observed = self.rbm.split_gaps(rows)
        centres = tf.transpose(self.centres)
        nearest = tf.argmax(values @ centres - observed @ centres**2 / 2, axis=1)
        start = tf.where(observed > 0, values, tf.gather(self.centres, nearest))
        return repeat(_FILLING_ROUNDS, lambda _, old: self._moved(old, 1 - observed), start)

    def _moved(self, rows: tf.Tensor, gaps: tf.Tensor) -> tf.Tensor:
        """Moves the gaps to where the row is nearest its clusters' mean, by conjugate gradients."""

        def pulled(offsets: tf.Tensor) -> tf.Tensor:
            return gaps * tf.matmul(offsets @ self.projection, self.projection, transpose_b=True)

        def dot(first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
            # The floor stops a row that has arrived from dividing rounding errors.
            return tf.reduce_sum(first * second, axis=1, keepdims=True) + 1e-30

        def step(_: tf.Tensor, state: tuple) -> tuple:
            rows, slope, direction = state
            bend = pulled(direction)
            length = dot(slope, slope) / dot(direction, bend)
            rest = slope - length * bend
            turned = rest + dot(rest, rest) / dot(slope, slope) * direction
            return rows + length * direction, rest, turned

        slope = pulled(self.rbm.call(self._visible(rows)) @ self.centres / len(self.sizes) - rows)
        return repeat(_CONJUGATE_STEPS, step, (rows, slope, slope))[0]

    def _visible(self, rows: tf.Tensor) -> tf.Tensor:
        """Each mixture brings its own square of the row, so the one RBM sees it magnified."""
        return rows @ self.projection * math.sqrt(len(self.sizes))
