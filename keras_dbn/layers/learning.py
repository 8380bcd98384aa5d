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
    key = noise.fold(noise.key(seed), updates)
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


def loss(rbm: "RBMLayer", batch: Batch, draw: Draw) -> tf.Tensor:
    """Returns the data's mean free energy minus the negative samples'.

    The fields enter as constants, so that they are not computed again. The kernel's gradient comes
    from one product of both phases' statistics.
    """
    weights = batch.weights / tf.cast(tf.size(batch.weights), rbm.dtype)
    if draw.state is None:
        negative_weights, negative_observed = weights, batch.observed
    else:
        ones = tf.ones_like(draw.field[:, 0])
        negative_weights, negative_observed = ones * tf.reduce_sum(weights) / ones.shape[0], None

    hidden = means = rbm.hidden.mean(batch.field)
    positive = rbm.visible.energy(batch.visible, batch.observed)
    if draw.positive_hidden is None:
        positive -= rbm.hidden.log_partition(batch.field)
    else:
        hidden = draw.positive_hidden
        positive += rbm.hidden.coupled_energy(hidden, batch.field)
    negative = rbm.visible.energy(draw.visible, negative_observed)
    negative -= rbm.hidden.log_partition(draw.field)
    gap = tf.reduce_sum(weights * positive) - tf.reduce_sum(negative_weights * negative)

    pull = 0.0
    if rbm.sparsity_target is not None:
        # As in Hinton's guide: each unit's distance from the target is added to its activity.
        push = tf.stop_gradient(rbm.sparsity_weight * (rbm.sparsity_target - _mean(means, weights)))
        hidden += push
        pull = tf.reduce_sum(weights) * tf.reduce_sum(push * rbm.hidden.bias)

    weighted_hidden = tf.concat(
        [hidden * weights[:, None], rbm.hidden.mean(draw.field) * -negative_weights[:, None]], 0
    )
    statistics = rbm.product(
        tf.concat([batch.visible, draw.visible], 0),
        weighted_hidden / rbm.hidden.scale,
        transpose_a=True,
    )
    scaled_kernel = rbm.kernel / tf.reshape(tf.cast(rbm.visible.scale, rbm.dtype), (-1, 1))
    pull += tf.reduce_sum(scaled_kernel * tf.stop_gradient(statistics))
    return gap - (pull - tf.stop_gradient(pull))


def center(rbm: "RBMLayer", batch: Batch, gradients: dict[int, tf.Tensor]) -> None:
    """Turns gradients, keyed by their weights' ids, into the centred ones, in place.

    A step along those equals a plain step in a model whose units have the batch's means taken off.
    """
    sides = (rbm.visible, rbm.hidden)
    values = (batch.visible, rbm.hidden.mean(batch.field))
    visible_mean, hidden_mean = (
        _mean(x, batch.weights) / side.scale for side, x in zip(sides, values, strict=True)
    )
    visible, hidden = (gradients[id(side.bias)] * side.scale for side in sides)
    kernel = gradients[id(rbm.kernel)]
    kernel -= visible_mean[:, None] * hidden + visible[:, None] * hidden_mean
    gradients[id(rbm.kernel)] = kernel
    gradients[id(rbm.visible.bias)] -= tf.linalg.matvec(kernel, hidden_mean) * rbm.visible.scale
    gradients[id(rbm.hidden.bias)] -= (visible_mean[None] @ kernel)[0] * rbm.hidden.scale


def _mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.math.divide_no_nan((weights[None] @ values)[0], tf.reduce_sum(weights))
