"""A cheap stand-in for the likelihood of discrete data."""

import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.layers import RBMLayer
from keras_dbn.layers.batch import Batch
from keras_dbn.unit_types.unit_type import ALL_OFF

_NO_STATE = -2


def has_pseudo_likelihood(rbm: RBMLayer) -> bool:
    is_discrete = rbm.visible.choices(rbm.visible.width) is not None
    return is_discrete and rbm.hidden.exact and not rbm.overrides("free_energy")


def pseudo_log_likelihood(rbm: RBMLayer, key: noise.Key, batch: Batch) -> tf.Tensor:
    """Estimates each row's sum of log p(variable | the others), from one variable at random."""
    choices = rbm.visible.choices(rbm.visible.width) or []
    most = max(map(len, choices))
    table = np.array([units + [_NO_STATE] * (most - len(units)) for units in choices], "int32")
    chosen = tf.cast(noise.uniform_like(key, batch.weights) * len(table), tf.int32)
    states = tf.gather(table, tf.minimum(chosen, len(table) - 1))
    units, is_unit = tf.maximum(states, 0), tf.cast(states >= 0, rbm.dtype)

    values = tf.gather(batch.visible, units, batch_dims=1) * is_unit
    rows = rbm.coupling.matrix_rows(rbm, tf.reshape(units, [-1]))
    rows = tf.reshape(rows, (-1, most, rbm.hidden.width)) * is_unit[..., None]
    fields = rows + (batch.field - tf.reduce_sum(values[..., None] * rows, axis=1))[:, None]
    logits = rbm.hidden.log_partition(tf.reshape(fields, (-1, rbm.hidden.width)))
    logits = tf.reshape(logits, (-1, most)) + tf.gather(rbm.visible.bias, units) * is_unit
    log_probabilities = tf.nn.log_softmax(tf.where(states != _NO_STATE, logits, -1e9))

    shares = tf.where(states == ALL_OFF, 1 - tf.reduce_sum(values, 1, keepdims=True), values)
    estimate = len(table) * tf.reduce_sum(shares * log_probabilities, axis=1)
    if batch.observed is None:
        return estimate
    return estimate * tf.gather(batch.observed, tf.reduce_max(units, axis=1), batch_dims=1)
