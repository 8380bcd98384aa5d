"""The signature that fills gaps."""

import functools

import tensorflow as tf

from keras_dbn.layers.gaps import fill_gaps
from keras_dbn.serving import Signature, Tensors
from keras_dbn.tasks.task import Fitted
from keras_dbn.unit_types import Bernoulli

FILLING = "filling"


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
        rbm, rows = machine.rbm, machine.bins.encode(encoder.values(inputs))
        means = fill_gaps(rbm.reconstruct, rbm.visible, rows, rbm.objective.steps)
        values = machine.bins.expected(means)
    else:
        values = stack_values(fitted, fitted.dbn.impute(encoder.encode(inputs)))
    return encoder.replaced(inputs, encoder.blanks(inputs), values)
