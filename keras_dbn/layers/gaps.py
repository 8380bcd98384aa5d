"""Inference of missing values."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import require_count
from keras_dbn.layers.energy import EnergyLayer
from keras_dbn.layers.generation import can_run_away, has_run_away
from keras_dbn.samplers.gibbs import repeat
from keras_dbn.unit_types import UnitType


def fill_gaps(
    reconstruct: Callable[[tf.Tensor], tf.Tensor], visible: UnitType, rows: tf.Tensor, steps: int
) -> tf.Tensor:
    """Reconstructs the rows `steps` times, with the observed values clamped."""
    missing = visible.missing(rows)

    def refine(_: tf.Tensor, filled: tf.Tensor) -> tf.Tensor:
        return tf.where(missing, reconstruct(filled), rows)

    return repeat(require_count("steps", steps), refine, rows)


def draw_gaps(
    rbms: Sequence[EnergyLayer], key: noise.Key, rows: tf.Tensor, steps: Any, start: Any = None
) -> tf.Tensor:
    """Samples up the stack and down again, with the observed values clamped.

    For one RBM that is Gibbs sampling. The gaps begin as those units of `start`, or left out.
    """
    missing = rbms[0].visible.missing(rows)

    def sweep(step: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
        keys = (noise.fold(noise.fold(key, step), number) for number in itertools.count())
        for rbm in rbms:
            field = rbm.hidden_field(values)
            if can_run_away(rbm):
                field = tf.where(has_run_away(rbm, field), 0.0, field)
            values = rbm.hidden.sample(next(keys), field)
            values = values if rbm is rbms[-1] else rbm.hidden.pooled(values)
        for rbm in reversed(rbms):
            values = values if rbm is rbms[-1] else rbm.hidden.unpooled(values)
            values = rbm.visible.sample(next(keys), rbm.visible_field(values))
        return tf.where(missing, values, rows)

    return repeat(steps, sweep, tf.where(missing, 0.0 if start is None else start, rows))
