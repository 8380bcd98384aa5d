"""One update: the sampler's step, the objective's gradient, sparsity and centring."""

from typing import Any

import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError
from keras_dbn.layers import shortcut
from keras_dbn.layers.batch import Batch, gradient_only, weighted_mean
from keras_dbn.layers.energy import EnergyLayer
from keras_dbn.samplers import Draw


def refuse_gaps_in_persistent_chains(rbm: EnergyLayer, has_gaps: Any) -> None:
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


def replica_state(rbm: EnergyLayer) -> tuple[noise.Key, tf.Tensor | None]:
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


def advance(rbm: EnergyLayer, chains: tf.Tensor | None) -> None:
    """Counts an update, and stores every replica's chains in the one weight."""
    rbm.noise_state.assign_add(tf.constant([0, 1], tf.int64))
    if chains is not None:
        context = tf.distribute.get_replica_context()
        if context.num_replicas_in_sync > 1:
            chains = context.all_gather(chains, axis=0)
        rbm.chains.assign(chains)


def draw_negative(rbm: EnergyLayer, batch: Batch, key: noise.Key, chains: tf.Tensor | None) -> Draw:
    """Runs the sampler, outside the gradient. The draw is empty if the objective needs none."""
    if not rbm.objective.needs_samples:
        return Draw(visible=None, field=None)
    if batch.observed is not None:
        refuse_gaps_in_persistent_chains(rbm, tf.reduce_any(batch.observed == 0))
    draw = rbm.sampler.step(rbm, key, chains, batch.field, batch.observed)
    return tf.nest.map_structure(lambda x: x if x is None else tf.stop_gradient(x), draw)


def loss(
    rbm: EnergyLayer, key: noise.Key, batch: Batch, draw: Draw
) -> tuple[tf.Tensor, shortcut.Factors | None]:
    """Returns the objective's weighted mean, with sparsity, and any factors of its gradient."""
    push = None
    if rbm.sparsity_target is not None:
        # As in Hinton's guide: each unit's distance from the target is added to its activity.
        activity = weighted_mean(rbm.hidden.mean(batch.field), batch.shares)
        push = tf.stop_gradient(rbm.sparsity_weight * (rbm.sparsity_target - activity))
    if shortcut.applies_to(rbm):
        return shortcut.loss(rbm, batch, draw, push)

    # The sampler draws from this key's streams 0, 1, 2, ...
    losses = rbm.objective.losses(rbm, noise.fold(key, -1), batch.rows, draw)
    if losses.shape.rank != 1:
        raise InputError(
            f"{type(rbm.objective).__name__}.losses must give one number for each row, but gave "
            f"the shape {losses.shape}."
        )
    total = tf.reduce_sum(batch.shares * losses)
    if push is not None:
        scale = tf.stop_gradient(tf.cast(rbm.hidden.scale, rbm.dtype))
        inputs = rbm.hidden_field(batch.visible) + rbm.hidden.bias / scale
        total -= gradient_only(batch.shares[:, None] * inputs * push / scale)
    return total, None


def gradients(
    rbm: EnergyLayer, key: noise.Key, batch: Batch, draw: Draw, scale: Any, centered: bool
) -> list[tf.Tensor]:
    """Returns the gradient of `scale` times the regularized loss, for each trainable weight."""
    with tf.GradientTape() as tape:
        total, factors = loss(rbm, key, batch, draw)
        if rbm.activity_regularizer is not None:
            rbm(batch.rows)
        # A padded batch takes only its share of the weight decay.
        share = tf.reduce_mean(tf.cast(batch.weights != 0, rbm.dtype))
        total = scale * (total + share * sum(rbm.losses))
    weights = rbm.trainable_weights
    found = tape.gradient(total, [weight.value for weight in weights], unconnected_gradients="zero")
    # A weight that is read through `tf.gather` has a sparse gradient.
    by_id = dict(zip(map(id, weights), map(tf.convert_to_tensor, found), strict=True))
    # A frozen or a shared bias cannot make up for the kernel's step.
    centered = centered and not rbm.coupling.is_shared
    if centered and {id(rbm.kernel), id(rbm.visible.bias), id(rbm.hidden.bias)} <= by_id.keys():
        _center(rbm, batch, by_id, factors, scale)
    return list(by_id.values())


def _center(
    rbm: EnergyLayer, batch: Batch, gradients: dict[int, tf.Tensor], factors: Any, scale: Any
) -> None:
    """Turns gradients, keyed by their weights' ids, into centred ones.

    A step along those equals a plain step in a model whose units have the batch's means taken off.
    """
    sides = {rbm.visible: batch.visible, rbm.hidden: rbm.hidden.mean(batch.field)}
    means = [weighted_mean(values, batch.weights) / side.scale for side, values in sides.items()]
    biases = [gradients[id(side.bias)] * side.scale for side in sides]
    if factors is None:
        kernel, down, up = _centered(rbm, gradients[id(rbm.kernel)], biases, means)
    else:
        kernel, down, up = shortcut.centered(
            rbm, gradients[id(rbm.kernel)], biases, means, factors, scale
        )
    gradients[id(rbm.kernel)] = kernel
    gradients[id(rbm.visible.bias)] -= down * rbm.visible.scale
    gradients[id(rbm.hidden.bias)] -= up * rbm.hidden.scale


def _centered(
    rbm: EnergyLayer, kernel: tf.Tensor, biases: list, means: list
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the kernel's centred gradient, and what each bias must make up for.

    That is how a step along it changes the field that the other side's mean sends. `kernel` and
    `biases` are gradients; `biases` and `means` are in scaled units.
    """
    (visible, hidden), (visible_mean, hidden_mean) = biases, means
    with tf.GradientTape() as outer:
        outer.watch(biases)
        with tf.GradientTape() as inner:
            fields = rbm.hidden_field(tf.stack([visible_mean, visible]) * rbm.visible.scale)
            crossed = tf.reduce_sum(fields * tf.stack([hidden, hidden_mean]))
        shift = tf.convert_to_tensor(inner.gradient(crossed, rbm.kernel))
    kernel -= shift
    down, up = outer.gradient(shift, biases, output_gradients=kernel)
    return kernel, down, up
