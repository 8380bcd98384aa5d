"""The contrastive-divergence update."""

from typing import TYPE_CHECKING, Any, NamedTuple

import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError
from keras_dbn.samplers import Draw

if TYPE_CHECKING:
    from keras_dbn.layers.rbm import RBMLayer


class Batch(NamedTuple):
    """The positive phase."""

    visible: tf.Tensor  # With gaps as zeros.
    observed: tf.Tensor | None  # None if there are known to be no gaps.
    field: tf.Tensor
    weights: tf.Tensor  # One for each row.

    @classmethod
    def of(cls, rbm: "RBMLayer", rows: tf.Tensor, weights: Any, gaps: bool = True) -> "Batch":
        visible, observed = rbm.split_gaps(rows) if gaps else (rows, None)
        weights = tf.ones_like(rows[:, 0]) if weights is None else tf.cast(weights, rows.dtype)
        field = tf.stop_gradient(rbm.hidden_field(visible))
        return cls(visible, observed, field, tf.reshape(weights, [-1]))


def refuse_gaps_in_persistent_chains(rbm: "RBMLayer", has_gaps: Any) -> None:
    """Raises if the sampler keeps chains and the data has gaps, in or outside a graph."""
    if rbm.chains is None:
        return
    message = (
        f"x has missing values (NaN), which {type(rbm.sampler).__name__}'s chains cannot follow. "
        "Use ContrastiveDivergence, or fill the gaps first."
    )
    if tf.is_symbolic_tensor(has_gaps):
        tf.debugging.Assert(~has_gaps, [message])
    elif has_gaps:
        raise InputError(message)


def replica_state(rbm: "RBMLayer") -> tuple[noise.Key, tf.Tensor | None]:
    """Returns this update's key and this replica's share of the chains."""
    seed, updates = tf.unstack(rbm.noise_state)
    # The loop draws from this seed's streams 0, 1, 2, ..., for dropout and for sampled inputs.
    key = noise.fold(noise.fold(noise.key(seed), -1), updates)
    context = tf.distribute.get_replica_context()
    chains = None if rbm.chains is None else tf.convert_to_tensor(rbm.chains)
    if (replicas := context.num_replicas_in_sync) == 1:
        return key, chains
    replica = context.replica_id_in_sync_group
    if chains is not None:
        if chains.shape[0] % replicas:
            raise InputError(
                f"The replicas share the chains, so `num_chains` ({chains.shape[0]}) must be a "
                f"multiple of {replicas}."
            )
        chains = tf.gather(tf.reshape(chains, (replicas, -1, *chains.shape[1:])), replica)
    return noise.fold(key, replica), chains


def advance(rbm: "RBMLayer", chains: tf.Tensor | None) -> None:
    """Counts an update, and stores every replica's chains in the one weight."""
    rbm.noise_state.assign_add(tf.constant([0, 1], tf.int64))
    if chains is not None:
        context = tf.distribute.get_replica_context()
        if context.num_replicas_in_sync > 1:
            chains = context.all_gather(chains, axis=0)
        rbm.chains.assign(chains)


def draw_negative(rbm: "RBMLayer", batch: Batch, key: noise.Key, chains: tf.Tensor | None) -> Draw:
    """Runs the sampler, outside the gradient."""
    if batch.observed is not None:
        refuse_gaps_in_persistent_chains(rbm, tf.reduce_any(batch.observed == 0))
    draw = rbm.sampler.step(rbm, key, chains, batch.field, batch.observed)
    return tf.nest.map_structure(lambda x: x if x is None else tf.stop_gradient(x), draw)


class Objective(NamedTuple):
    """The loss, and the two factors of the kernel's update, with both phases' rows stacked."""

    loss: tf.Tensor
    visible: tf.Tensor
    weighted_hidden: tf.Tensor


def objective(rbm: "RBMLayer", batch: Batch, draw: Draw) -> Objective:
    """Returns the data's mean free energy minus the negative samples'.

    The fields enter as constants, so that they are not computed again. The kernel's gradient comes
    from one product of both phases' statistics.
    """
    weights = batch.weights / tf.cast(tf.size(batch.weights), rbm.dtype)
    total = tf.reduce_sum(weights)
    if draw.state is None:
        negative_weights, negative_observed = weights, batch.observed
    else:
        chains = draw.field.shape[0]
        negative_weights, negative_observed = tf.fill([chains], total / chains), None
    signed = tf.concat([weights, -negative_weights], 0)
    visible = tf.concat([batch.visible, draw.visible], 0)
    fields = tf.concat([batch.field, draw.field], 0)
    observed = None if negative_observed is None else tf.tile(negative_observed, [2, 1])

    hidden = means = rbm.hidden.mean(batch.field)
    visible_gap = tf.reduce_sum(signed * rbm.visible.energy(visible, observed))
    if draw.positive_hidden is None:
        hidden_gap = -tf.reduce_sum(signed * rbm.hidden.log_partition(fields))
    else:
        hidden = draw.positive_hidden
        hidden_gap = tf.reduce_sum(weights * rbm.hidden.coupled_energy(hidden, batch.field))
        hidden_gap += tf.reduce_sum(negative_weights * rbm.hidden.log_partition(draw.field))

    if rbm.sparsity_target is not None:
        # As in Hinton's guide: each unit's distance from the target is added to its activity.
        push = tf.stop_gradient(rbm.sparsity_weight * (rbm.sparsity_target - _mean(means, weights)))
        hidden += push
        hidden_gap -= _pull(rbm.hidden.bias, total * push / rbm.hidden.scale**2)

    hidden = tf.concat([hidden, rbm.hidden.mean(draw.field)], 0)
    weighted_hidden = hidden * signed[:, None] / rbm.hidden.scale
    statistics = rbm.product(visible, weighted_hidden, transpose_a=True)
    scaled_kernel = rbm.kernel / tf.reshape(tf.cast(rbm.visible.scale, rbm.dtype), (-1, 1))
    loss = -_pull(scaled_kernel, statistics)
    for side, gap, rows, row_weights in (
        (rbm.visible, visible_gap, visible, signed),
        (rbm.hidden, hidden_gap, weighted_hidden * rbm.hidden.scale, tf.ones_like(signed)),
    ):
        if len(side.weights) == 1:  # A lone bias's gradient is one product, which beats autodiff.
            sums = _weighted_sum(rows, row_weights) / side.scale**2
            gap = tf.stop_gradient(gap) - _pull(side.bias, sums)
        loss += gap
    return Objective(loss, visible / rbm.visible.scale, weighted_hidden)


def _pull(weight: tf.Tensor, gradient: tf.Tensor) -> tf.Tensor:
    """Returns zero, with the given gradient."""
    term = tf.reduce_sum(weight * tf.stop_gradient(gradient))
    return term - tf.stop_gradient(term)


def center(
    rbm: "RBMLayer", batch: Batch, terms: Objective, gradients: dict[int, tf.Tensor], factor: Any
) -> None:
    """Turns the gradients of `factor * loss`, keyed by their weights' ids, into centred ones.

    A step along those equals a plain step in a model whose units have the batch's means taken off.
    """
    sides = (rbm.visible, rbm.hidden)
    if not all(id(side.bias) in gradients for side in sides):
        return  # A frozen bias cannot make up for the kernel's step.
    values = (batch.visible, rbm.hidden.mean(batch.field))
    visible_mean, hidden_mean = (
        _mean(x, batch.weights) / side.scale for side, x in zip(sides, values, strict=True)
    )
    visible, hidden = (gradients[id(side.bias)] * side.scale for side in sides)
    gradients[id(rbm.kernel)] -= visible_mean[:, None] * hidden + visible[:, None] * hidden_mean

    # Each bias makes up for the centred kernel's step at the other side's mean.
    if rbm.kernel_regularizer is not None or rbm.activity_regularizer is not None:
        kernel = gradients[id(rbm.kernel)]
        down, up = _dot(kernel, hidden_mean), _weighted_sum(kernel, visible_mean)
    else:  # The batch's factors are the whole step, which saves two passes over the kernel.
        left, right = terms.visible, terms.weighted_hidden
        down = -factor * _weighted_sum(left, _dot(right, hidden_mean))
        down -= visible_mean * _dot(hidden, hidden_mean) + visible * _dot(hidden_mean, hidden_mean)
        up = -factor * _weighted_sum(right, _dot(left, visible_mean))
        up -= hidden * _dot(visible_mean, visible_mean) + hidden_mean * _dot(visible, visible_mean)
    gradients[id(rbm.visible.bias)] -= down * rbm.visible.scale
    gradients[id(rbm.hidden.bias)] -= up * rbm.hidden.scale


def _dot(rows: tf.Tensor, vector: tf.Tensor) -> tf.Tensor:
    return tf.tensordot(rows, vector, 1)


def _weighted_sum(rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return (weights[None] @ rows)[0]


def _mean(rows: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return _weighted_sum(rows, tf.math.divide_no_nan(weights, tf.reduce_sum(weights)))
