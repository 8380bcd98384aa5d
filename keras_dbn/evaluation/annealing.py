"""Annealed importance sampling (Neal, 2001), forwards and in reverse (Burda et al., 2015)."""

import functools

import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.compiled import compiled_once
from keras_dbn.layers import RBMLayer
from keras_dbn.samplers.gibbs import Tempered, repeat

_STEPS_IN_A_CALL = 500  # A compiled call cannot be interrupted.


class Annealer:
    """Anneals between an RBM and independent units that have its means on `typical` rows."""

    def __init__(self, rbm: RBMLayer, typical: tf.Tensor, steps: int) -> None:
        self._rbm, self._steps = rbm, steps
        hidden = rbm.hidden.mean(rbm.hidden_field(typical))
        self._bases = [
            (side.fitted_bias(values) - side.bias) / side.scale
            for side, values in ((rbm.visible, typical), (rbm.hidden, hidden))
        ]
        self._base_log_partition = float(
            rbm.visible.log_partition(self._bases[0][None])[0]
            + rbm.hidden.log_partition(self._bases[1][None])[0]
        )

    def forward(self, key: noise.Key, num_chains: int) -> tuple[np.ndarray, tf.Tensor]:
        """Returns each chain's estimate of log Z, low on average, and its last state."""
        field = tf.tile(self._bases[0][None], (num_chains, 1))
        start = self._rbm.visible.sample(noise.fold(key, 0), field)
        log_weights, visible = self._run(noise.fold(key, 1), start, 0.0, 1.0)
        return self._base_log_partition + log_weights.numpy(), visible

    def reverse(self, key: noise.Key, start: tf.Tensor) -> np.ndarray:
        """Returns each chain's estimate of log Z, high on average, from the rows `start`."""
        return self._base_log_partition - self._run(key, start, 1.0, 0.0)[0].numpy()

    def _run(self, key: noise.Key, start: tf.Tensor, *ends: float) -> tuple[tf.Tensor, tf.Tensor]:
        xla = not self._rbm.coupling.is_shared
        anneal = compiled_once(self._rbm, "anneal", functools.partial(_anneal, self._rbm), xla)
        total, betas = 0, tf.constant(ends, self._rbm.dtype)
        for first in range(0, self._steps, _STEPS_IN_A_CALL):
            span = tf.constant([first, min(_STEPS_IN_A_CALL, self._steps - first), self._steps])
            log_weights, start = anneal(key, self._bases, start, betas, span)
            total += log_weights
        return total, start


def _anneal(
    rbm: RBMLayer, key: noise.Key, bases: list, start: tf.Tensor, ends: tf.Tensor, span: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    path, (first, count, steps) = Tempered(rbm, *bases), tf.unstack(span)

    def beta_at(step: tf.Tensor) -> tf.Tensor:
        position = ends[0] + (ends[1] - ends[0]) * tf.cast(step / steps, rbm.dtype)
        # Chains mix worst near the model itself, so the temperatures are closest together there.
        return position * (1.7 - 0.7 * position)

    def advance(step: tf.Tensor, state: tuple) -> tuple:
        log_weights, visible, field = state
        step += first
        old, new = beta_at(step), beta_at(step + 1)
        visible, field = path.sweep(noise.fold(key, step), field, old)
        log_weights += tf.cast(path.log_ratio(visible, field, old, new), tf.float64)
        return log_weights, visible, field

    state = (tf.zeros(start.shape[0], tf.float64), start, rbm.hidden_field(start))
    return repeat(count, advance, state)[:2]
