"""A deep Boltzmann machine's variational bound (Salakhutdinov and Hinton, 2009)."""

from typing import Any

import tensorflow as tf

from keras_dbn import noise


def has_mean_field(model: Any) -> bool:
    return hasattr(model, "mean_field")


def mean_field_score(dbm: Any, key: noise.Key, visible: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each row's bound plus log Z, and a visible state of the RBM of the same energy."""
    states = dbm.mean_field(visible)
    means = tf.concat(states[1:], axis=1)
    entropy = -tf.reduce_sum(tf.math.xlogy(means, means) + tf.math.xlogy(1 - means, 1 - means), 1)
    even_layers = noise.coin_flips(key, tf.concat(states[2::2], axis=1))
    return entropy - dbm.energy(states), tf.concat([visible, even_layers], axis=1)
