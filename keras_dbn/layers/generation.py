"""Samples from an RBM, or from a stack of them."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.compiled import compiled_once, store_of
from keras_dbn.errors import InputError, require_count
from keras_dbn.layers.energy import EnergyLayer
from keras_dbn.samplers.gibbs import Tempered, repeat

_FURTHEST_INPUT = 20.0  # Standardised data gives a ReLU unit a few at the most.


def can_run_away(rbm: EnergyLayer) -> bool:
    """With unbounded units on both sides, the energy falls without limit far from the data."""
    return rbm.visible.unbounded and rbm.hidden.unbounded


def has_run_away(rbm: EnergyLayer, field: tf.Tensor) -> tf.Tensor:
    """Returns a column that marks the chains which must start again."""
    return tf.reduce_max(rbm.hidden.total_input(field), axis=1, keepdims=True) > _FURTHEST_INPUT


def draw(
    rbms: Sequence[EnergyLayer],
    key: noise.Key,
    n: Any,
    steps: Any,
    initial: tf.Tensor | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Runs Gibbs chains in the top RBM and then samples down the stack.

    Returns flat rows, and the means that they were drawn from.
    """
    *lower, top = rbms
    path = Tempered.from_uniform(top)
    if initial is None:
        field, cooling_steps = tf.zeros((n, top.hidden.width), top.dtype), tf.maximum(steps // 2, 1)
    else:
        for rbm in lower:
            initial = rbm.call(initial)
        initial = tf.reshape(initial, (-1, top.visible.width))
        field = top.hidden_field(top.split_gaps(initial)[0])
        field, cooling_steps = tf.broadcast_to(field, (n, top.hidden.width)), 1

    start, restarts = field, tf.zeros_like(field[:, :1])

    def sweep(step: tf.Tensor, state: tuple) -> tuple:
        field, restarts = state
        beta = tf.cast(tf.minimum((step + 1) / cooling_steps, 1), top.dtype)
        field = path.sweep(noise.fold(noise.fold(key, 0), step), field, beta)[1]
        if not can_run_away(top):
            return field, restarts
        is_lost = has_run_away(top, field)
        return tf.where(is_lost, start, field), restarts + tf.cast(is_lost, top.dtype)

    field, restarts = repeat(steps - 1, sweep, (field, restarts))
    values = top.hidden.sample(noise.fold(key, 1), field)
    if can_run_away(top):  # A chain that never stays has found no state that the model holds.
        values = tf.where(
            restarts > tf.cast(3 + steps // 10, top.dtype), tf.constant(np.nan, top.dtype), values
        )
    for depth, rbm in reversed(list(enumerate(rbms))):
        field = rbm.visible_field(values if rbm is top else rbm.hidden.unpooled(values))
        values = rbm.visible.sample(noise.fold(key, 2 + depth), field)
    return values, rbms[0].visible.mean(field)


def sample(
    rbms: Sequence[EnergyLayer],
    n: int,
    steps: int,
    initial: Any,
    seed: int | None,
    means: bool,
    own_draw: Any = None,
) -> tf.Tensor:
    """Checks the arguments of `RBMLayer.sample`, and runs `draw` or a model's own, compiled."""
    bottom = rbms[0]
    n, steps = require_count("n", n), require_count("steps", steps)
    if not all(rbm.built for rbm in rbms):
        raise InputError("This model has no weights yet. Train or build it before sampling.")
    if initial is not None:
        initial = bottom.as_rows(initial)
        if len(initial) not in (1, n):
            raise InputError(f"`initial` must have 1 or {n} rows, but it has {len(initial)}.")
    name = ("sample", own_draw, *map(id, rbms))
    xla = not any(rbm.coupling.is_shared for rbm in rbms)
    compiled = compiled_once(bottom, name, own_draw or functools.partial(draw, rbms), xla)
    draws, their_means = compiled(next_key(rbms, seed), n, tf.constant(steps), initial)
    return tf.reshape(finite(their_means if means else draws), (n, *bottom.row_shape))


def finite(rows: tf.Tensor) -> tf.Tensor:
    """Returns samples, unless their chains have run away."""
    if not tf.is_symbolic_tensor(rows) and not np.isfinite(rows).all():
        raise InputError(
            "The chains grew without limit, as NoisyReLU units allow with Gaussian ones. Start "
            "them at data with `initial` and take a few `steps`, or use Bernoulli hidden units."
        )
    return rows


def next_key(rbms: Sequence[EnergyLayer], seed: int | None) -> noise.Key:
    """Returns the key of `seed`, or without one, the next key of the highest RBM with a seed."""
    seeded = [rbm for rbm in rbms if rbm.seed is not None]
    if seed is not None or not seeded:
        return noise.key(noise.resolve_seed(seed))
    rbm = seeded[-1]
    calls = store_of(rbm).setdefault("sample calls", itertools.count())
    # Training draws from this seed's streams -1, 0, 1, ...
    return noise.fold(noise.fold(noise.key(rbm.seed), -2), next(calls))
