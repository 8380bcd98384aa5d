"""Inference of missing values."""

from collections.abc import Callable

import tensorflow as tf

from keras_dbn.errors import require_count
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
