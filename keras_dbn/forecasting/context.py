"""What the conditional RBM is told of an origin, in named blocks of columns."""

import itertools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_dbn.forecasting.clock import Clock
from keras_dbn.forecasting.even_steps import Windows
from keras_dbn.forecasting.smoother import Smoothed, carried_forward

LEVEL, SMOOTHED, SURPRISES = "level", "smoothed future", "surprises"
POOLED_LAGS, SINGLE_LAGS = "pooled lags", "single lags"
# These are held within a few standard deviations, so that only the lags carry a trend on.
BOUNDED = (LEVEL, "other columns", "their changes")
_MOST_SINGLE_LAGS = 400  # Over all targets.
_MOST_CHANGING_UNITS = 60


def pooled(windows: tf.Tensor) -> tf.Tensor:
    """Returns means along the last axis, over stretches that grow longer with age."""
    length, edges = windows.shape[-1], [0]
    while edges[-1] < length:
        edges.append(min(length, edges[-1] + max(1, int(0.6 * edges[-1]))))
    weights = np.zeros((length, len(edges) - 1))
    for column, (first, last) in enumerate(itertools.pairwise(edges)):
        weights[first:last, column] = 1 / (last - first)
    return tf.tensordot(windows, weights, 1)


def volatility(smoothed: Smoothed, memory: float) -> tf.Tensor:
    """Returns a column with the size of the latest surprises. It is 1 where there are none."""
    weights = np.exp(-np.arange(smoothed.surprises.shape[1]) / memory)[:, None]
    prior = memory / 5
    return tf.sqrt((smoothed.surprises**2 @ weights + prior) / (smoothed.is_seen @ weights + prior))


def outside_blocks(windows: Windows, clock: Clock) -> dict[str, tf.Tensor]:
    """Returns the calendar and the other columns, which the baselines are given too."""
    blocks = clock.cycles(windows.positions)
    if units := windows.others.shape[1]:
        means = pooled(carried_forward(tf.convert_to_tensor(windows.others)))
        blocks["other columns"] = means[..., 0]
        if units <= _MOST_CHANGING_UNITS and means.shape[-1] > 1:
            blocks["their changes"] = tf.concat(tf.unstack(_changes(means), axis=1), axis=1)
    return blocks


def own_blocks(targets: Sequence[Smoothed]) -> dict[str, tf.Tensor]:
    """Returns what the targets' own past tells."""
    most = _MOST_SINGLE_LAGS // len(targets)
    by_target = [
        {
            POOLED_LAGS: _changes(pooled(each.past)),
            SMOOTHED: each.future[:, :most] - each.past[:, :1],
            LEVEL: tf.stack([each.past[:, 0], tf.reduce_mean(each.past, axis=1)], axis=1),
            "volatility": tf.math.log(tf.concat([volatility(each, 4), volatility(each, 40)], 1)),
            SURPRISES: each.surprises[:, :most],
            SINGLE_LAGS: (each.past - tf.reduce_mean(each.past, 1, keepdims=True))[:, :most],
        }
        for each in targets
    ]
    return {name: tf.concat([each[name] for each in by_target], axis=1) for name in by_target[0]}


def _changes(means: tf.Tensor) -> tf.Tensor:
    return means[..., :-1] - means[..., 1:]
