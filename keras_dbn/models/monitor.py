"""The figures that an RBM logs."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.evaluation.pseudo_likelihood import has_pseudo_likelihood, pseudo_log_likelihood
from keras_dbn.layers import RBMLayer
from keras_dbn.layers.batch import Batch

# Scoring a batch costs a third of training on it. So after the first rows of an epoch, one batch in
# `_STRIDE` stands for its neighbours.
_ROWS_SCORED_IN_FULL = 512
_STRIDE = 16


class Scores(NamedTuple):
    """Sums over rows, each times its weight."""

    squared_error: tf.Tensor
    observed_units: tf.Tensor
    pseudo_log_likelihood: tf.Tensor
    weight: tf.Tensor


_SCORES = len(Scores._fields)


class Monitor(keras.metrics.Metric):
    """Keeps all of an RBM's running sums in one variable, which is cheap to update and to reset."""

    def __init__(self, rbm: RBMLayer) -> None:
        super().__init__(name="loss", dtype="float32")
        self._names = rbm.sampler.log_names
        self._is_discrete = lambda: rbm.built and has_pseudo_likelihood(rbm)
        # The scores, the numbers of rows and of steps, and the sampler's logs.
        self.sums = self.add_variable((_SCORES + 2 + len(self._names),), "zeros", name="sums")

    def record(self, rbm: RBMLayer, batch: Batch, sampler_logs: Any = None) -> Scores:
        """Adds a training batch, or without `sampler_logs` a validation batch."""
        rows, steps, *_ = tf.unstack(self.sums[_SCORES:])
        steps = tf.cast(steps, tf.int32)
        _, updates = tf.unstack(rbm.noise_state)
        key = noise.fold(noise.key(steps), updates)
        if sampler_logs is None:
            scores, logs = _score(rbm, key, batch), [0.0] * len(self._names)
        else:
            in_full, logs = rows < _ROWS_SCORED_IN_FULL, [sampler_logs[n] for n in self._names]
            scores = tf.cond(
                in_full | (steps % _STRIDE == 0),
                lambda: _score(rbm, key, batch) * tf.where(in_full, 1.0, float(_STRIDE)),
                lambda: tf.zeros(_SCORES),
            )
        counts = [tf.cast(value, tf.float32) for value in (tf.size(batch.weights), 1, *logs)]
        self.sums.assign_add(tf.concat([scores, counts], 0))
        return Scores(*tf.unstack(scores))

    def result(self) -> dict[str, tf.Tensor]:
        sums = tf.unstack(self.sums)
        scores, (_, steps, *logs) = Scores(*sums[:_SCORES]), sums[_SCORES:]
        results = {"loss": tf.math.divide_no_nan(scores.squared_error, scores.observed_units)}
        if self._is_discrete():
            mean = tf.math.divide_no_nan(scores.pseudo_log_likelihood, scores.weight)
            results["pseudo_log_likelihood"] = mean
        return results | {name: log / steps for name, log in zip(self._names, logs, strict=True)}


def _score(rbm: RBMLayer, key: noise.Key, batch: Batch) -> tf.Tensor:
    observed = tf.ones_like(batch.visible) if batch.observed is None else batch.observed
    rebuilt = rbm.visible.mean(rbm.visible_field(rbm.hidden.mean(batch.field)))
    errors = tf.square(rebuilt - batch.visible) * observed
    ones = tf.ones_like(batch.weights)
    pseudo = pseudo_log_likelihood(rbm, key, batch) if has_pseudo_likelihood(rbm) else ones
    by_row = Scores(tf.reduce_sum(errors, 1), tf.reduce_sum(observed, 1), pseudo, ones)
    return tf.cast(tf.reduce_sum(tf.stack(by_row) * batch.weights, axis=1), tf.float32)
