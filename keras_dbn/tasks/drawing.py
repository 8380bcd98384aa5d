"""The signatures that draw rows."""

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.keys import keys_for
from keras_dbn.serving import Signature, Tensors
from keras_dbn.tasks.filling import stack_values
from keras_dbn.tasks.task import Fitted

DRAWING = "drawing"
_COUNT, _SEED = tf.TensorSpec((), tf.int32), tf.TensorSpec((), tf.int64)


def drawing_signatures(fitted: Fitted) -> dict[str, Signature]:
    specs = {key: spec for each in _encoders(fitted) for key, spec in each.input_specs.items()}
    steps, seed = steps_and_seed(specs)
    counts = {"count": _COUNT, "steps": _COUNT, "seed": _SEED}
    given = functools.partial(_drawn_given, fitted, steps, seed)
    return {
        "sample": (functools.partial(_drawn, fitted), counts),
        "sample_given": (given, specs | {steps: _COUNT, seed: _SEED}),
    }


def drawing_schema(fitted: Fitted) -> dict[str, Any]:
    """Says which columns the drawing machine has, if there is one, and their bounds."""
    if not (machine := fitted.machines.get(DRAWING)):
        return {}
    bounds = {each.name: list(each.bounds) for each in machine.bins.columns if each.is_ordered}
    labels = machine.labels and machine.labels.get_config()
    return {"drawn": {"header": list(machine.header), "bounds": bounds, "labels": labels}}


def steps_and_seed(column_keys: Iterable[str]) -> list[str]:
    """Returns the keys of those two inputs. One that a column has taken gets `_2`."""
    return keys_for([*column_keys, "steps", "seed"])[-2:]


def _encoders(fitted: Fitted) -> list[Encoder]:
    machine = fitted.machines.get(DRAWING)
    return [fitted.encoder, machine.labels] if machine and machine.labels else [fitted.encoder]


def _drawn(fitted: Fitted, inputs: Tensors) -> Tensors:
    encoder, key = fitted.encoder, noise.key(inputs["seed"])
    if not (machine := fitted.machines.get(DRAWING)):
        drawn, means = fitted.dbn.draw(key, inputs["count"], inputs["steps"])
        return {"samples": encoder.decode(drawn), "means": encoder.decode(means)}
    gaps = tf.fill((inputs["count"], machine.bins.width), np.nan)
    states = machine.completed(key, gaps, inputs["steps"])
    found = {
        "samples": machine.bins.drawn(noise.fold(key, -1), states),
        "means": machine.bins.expected(machine.rbm.reconstruct(states)),
    }
    width = len(encoder.value_names)
    return {name: encoder.as_decoded(values[:, :width]) for name, values in found.items()}


def _drawn_given(fitted: Fitted, steps_key: str, seed_key: str, inputs: Tensors) -> Tensors:
    encoders, steps, key = _encoders(fitted), inputs[steps_key], noise.key(inputs[seed_key])
    given = tf.concat([each.values(inputs) for each in encoders], axis=1)
    if machine := fitted.machines.get(DRAWING):
        states = machine.completed(key, machine.bins.encode(given), steps)
        values = machine.bins.drawn(noise.fold(key, -1), states)
    else:
        states = fitted.dbn.draw_gaps(key, fitted.encoder.encode(inputs), steps)
        values = stack_values(fitted, states)
    widths, found = [len(each.value_names) for each in encoders], Tensors()
    by_encoder = (tf.split(each, widths, axis=1) for each in (tf.math.is_nan(given), values))
    for encoder, are_gaps, drawn in zip(encoders, *by_encoder, strict=True):
        found |= encoder.replaced(inputs, are_gaps, drawn)
    return found
