"""The rows of one update, with what the sampler, the update and the logs share."""

from typing import Any, NamedTuple

import tensorflow as tf

from keras_dbn.layers.energy import EnergyLayer


class Batch(NamedTuple):
    """The positive phase."""

    rows: tf.Tensor  # With gaps as NaN.
    visible: tf.Tensor  # With gaps as zeros.
    observed: tf.Tensor | None  # None if there are known to be no gaps.
    field: tf.Tensor  # It has no gradient.
    weights: tf.Tensor  # One for each row.

    @classmethod
    def of(cls, rbm: EnergyLayer, rows: tf.Tensor, weights: Any, gaps: bool = True) -> "Batch":
        visible, observed = rbm.split_gaps(rows) if gaps else (rows, None)
        weights = tf.ones_like(rows[:, 0]) if weights is None else tf.cast(weights, rows.dtype)
        field = tf.stop_gradient(rbm.hidden_field(visible))
        return cls(rows, visible, observed, field, tf.reshape(weights, [-1]))

    @property
    def shares(self) -> tf.Tensor:
        """What each row's loss is multiplied by."""
        return self.weights / tf.cast(tf.size(self.weights), self.weights.dtype)


def weighted_sum(rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return (weights[None] @ rows)[0]


def weighted_mean(rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return weighted_sum(rows, tf.math.divide_no_nan(weights, tf.reduce_sum(weights)))


def gradient_only(term: tf.Tensor) -> tf.Tensor:
    """Returns zero, with the gradient of the term's sum."""
    total = tf.reduce_sum(term)
    return total - tf.stop_gradient(total)
