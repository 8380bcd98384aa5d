"""The signature that fills gaps."""

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn.serving import Signature, Tensors
from keras_dbn.tasks.task import Fitted
from keras_dbn.unit_types import Bernoulli

FILLING, SMOOTHING = "filling", "smoothing"


def filling_signatures(fitted: Fitted) -> dict[str, Signature]:
    return {"impute": (functools.partial(_filled, fitted), fitted.encoder.input_specs)}


def stack_values(fitted: Fitted, visible: tf.Tensor) -> tf.Tensor:
    """Returns the stack's visible units as a matrix such as `Encoder.values` gives."""
    encoder = fitted.encoder
    if encoder.is_binary and isinstance(fitted.dbn.rbms[0].visible, Bernoulli):
        visible = tf.round(visible)
    return tf.reshape(tf.cast(encoder.decode(visible), tf.float64), (-1, len(encoder.value_names)))


def _filled(fitted: Fitted, inputs: Tensors) -> Tensors:
    encoder = fitted.encoder
    if machine := fitted.machines.get(FILLING):
        means = _inferred(machine, machine.bins.encode(encoder.values(inputs)))
        values = machine.bins.expected(means, _smooth_values(fitted, inputs))
    else:
        values = stack_values(fitted, fitted.dbn.impute(encoder.encode(inputs)))
    return encoder.replaced(inputs, encoder.blanks(inputs), values)


def _smooth_values(fitted: Fitted, inputs: Tensors) -> tf.Tensor | None:
    """Bins follow any shape of a column, and Gaussian units a straight line between columns."""
    if not (machine := fitted.machines.get(SMOOTHING)):
        return None
    means = _inferred(machine, fitted.encoder.encode(inputs))
    values, moved = (stack_values(fitted, each) for each in (means, means + 1))
    # A column that has no unit, such as a trend that was dropped, is always given one value.
    return tf.where(values == moved, np.float64("nan"), values)


def _inferred(machine: Any, rows: tf.Tensor) -> tf.Tensor:
    return machine.impute(rows, steps=machine.rbms[0].objective.steps)
