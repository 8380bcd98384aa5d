"""The likelihood's update under our own couplings, from one product of both phases' statistics.

Autodiff gives the same update, but computes each phase's field again and takes a product for each.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from keras_dbn.couplings import Convolution, Dense
from keras_dbn.layers.batch import Batch, gradient_only, weighted_sum
from keras_dbn.layers.energy import EnergyLayer
from keras_dbn.objectives import Likelihood
from keras_dbn.samplers import Draw
from keras_dbn.unit_types import (
    Bernoulli,
    Categorical,
    Gaussian,
    Mixed,
    NoisyReLU,
    Ordinal,
    UnitType,
)


def applies_to(rbm: EnergyLayer) -> bool:
    """Returns whether the RBM's loss is the one that is worked out here. A subclass's is not."""
    return (
        type(rbm.objective) is Likelihood
        and type(rbm.coupling) in (Dense, Convolution)
        and not rbm.overrides("free_energy", "hidden_field", "visible_field")
        and all(_is_known(side.base()) for side in (rbm.visible, rbm.hidden))
    )


def _is_known(side: UnitType) -> bool:
    if type(side) is Mixed:
        return all(map(_is_known, side.parts))
    return type(side) in (Bernoulli, Categorical, Gaussian, NoisyReLU, Ordinal)


class Factors(NamedTuple):
    """Both phases' rows, stacked. The kernel's gradient is `-transpose(visible) @ hidden`."""

    visible: tf.Tensor
    hidden: tf.Tensor


def loss(rbm: EnergyLayer, batch: Batch, draw: Draw, push: Any) -> tuple[tf.Tensor, Factors]:
    """Returns the data's mean free energy minus the draws', with `push` added to the activity."""
    shares = batch.shares
    total = tf.reduce_sum(shares)
    if draw.state is None:
        negative_shares, negative_observed = shares, batch.observed
    else:
        chains = draw.field.shape[0]
        negative_shares, negative_observed = tf.fill([chains], total / chains), None
    signed = tf.concat([shares, -negative_shares], 0)
    visible = tf.concat([batch.visible, draw.visible], 0)
    observed = None if negative_observed is None else tf.tile(negative_observed, [2, 1])

    visible_gap = tf.reduce_sum(signed * rbm.visible.energy(visible, observed))
    if draw.positive_hidden is None:
        hidden, fields = rbm.hidden.mean(batch.field), tf.concat([batch.field, draw.field], 0)
        hidden_gap = -tf.reduce_sum(signed * rbm.hidden.log_partition(fields))
    else:
        hidden = draw.positive_hidden
        hidden_gap = tf.reduce_sum(shares * rbm.hidden.coupled_energy(hidden, batch.field))
        hidden_gap += tf.reduce_sum(negative_shares * rbm.hidden.log_partition(draw.field))
    if push is not None:
        hidden += push
        hidden_gap -= _pull(rbm.hidden.bias, total * push / rbm.hidden.scale**2)

    hidden = tf.concat([hidden, rbm.hidden.mean(draw.field)], 0)
    hidden = hidden * signed[:, None] / rbm.hidden.scale
    # The fields above are constants, so the kernel's gradient comes from this term alone.
    if rbm.kernel_is_matrix:
        gaps = gradient_only(Dense.fused_energy(rbm, visible, hidden))
    else:
        gaps = gradient_only(rbm.hidden_field(-visible) * tf.stop_gradient(hidden))
    for side, gap, rows, row_weights in (
        (rbm.visible, visible_gap, visible, signed),
        (rbm.hidden, hidden_gap, hidden * rbm.hidden.scale, tf.ones_like(signed)),
    ):
        if len(side.weights) == 1:  # A lone bias's gradient is one product, which beats autodiff.
            sums = weighted_sum(rows, row_weights) / side.scale**2
            gap = tf.stop_gradient(gap) - _pull(side.bias, sums)
        gaps += gap
    return gaps, Factors(visible / rbm.visible.scale, hidden)


def centered(
    rbm: EnergyLayer, kernel: tf.Tensor, biases: list, means: list, factors: Factors, scale: Any
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns what `learning._centered` does, for the gradients of `scale * loss`."""
    (visible, hidden), (visible_mean, hidden_mean) = biases, means
    kernel -= visible_mean[:, None] * hidden + visible[:, None] * hidden_mean
    if rbm.kernel_regularizer is not None or rbm.activity_regularizer is not None:
        return kernel, _dot(kernel, hidden_mean), weighted_sum(kernel, visible_mean)
    # The factors are the whole step, which saves two passes over the kernel.
    down = -scale * weighted_sum(factors.visible, _dot(factors.hidden, hidden_mean))
    down -= visible_mean * _dot(hidden, hidden_mean) + visible * _dot(hidden_mean, hidden_mean)
    up = -scale * weighted_sum(factors.hidden, _dot(factors.visible, visible_mean))
    up -= hidden * _dot(visible_mean, visible_mean) + hidden_mean * _dot(visible, visible_mean)
    return kernel, down, up


def _pull(weight: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    """Returns zero, with the given gradient."""
    return gradient_only(weight * tf.stop_gradient(gradient))


def _dot(rows: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    return tf.tensordot(rows, vector, 1)
