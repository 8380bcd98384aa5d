"""Where a linear model does better on validation rows, a few ReLU units are made to compute it."""

from typing import Any

import keras
import numpy as np

from keras_dbn.pipeline.problem import Problem
from keras_dbn.tasks import Supervised

_SHARES = np.linspace(0, 1, 11)
_LEAST_SHARE = 0.5  # A smaller one would mean that the network is the better of the two.


def give_linear_share(problem: Problem, validated: keras.Model, final: keras.Model) -> list[str]:
    """Mixes the linear model into both networks, if it earns a share, and says so.

    `validated` has not learned from the validation rows. `final` may have, or is the same network.
    """
    task, settings = problem.task, problem.settings
    outputs = validated.output_shape[1]
    is_relu = set(settings.hidden_types) == {"noisy_relu"} and settings.precision == "float32"
    has_room = 8 * outputs <= min(settings.hidden_units)
    is_plain = is_relu and settings.output_activation == "softmax"
    if not (isinstance(task, Supervised) and settings.patience and is_plain and has_room):
        return []
    x, y = _examples(problem, problem.labelled)
    kernel, bias = task.linear(problem.targets, x, y)
    held_x, held_y = _examples(problem, problem.validation)
    network, linear = _layer_values(validated, held_x)[-1], held_x @ kernel + bias
    losses = [task.loss(network + share * (linear - network), held_y) for share in _SHARES]
    if (share := _SHARES[np.argmin(losses)]) < _LEAST_SHARE:
        return []
    _mix(validated, x, kernel, bias, share)
    if final is not validated:
        x, y = _examples(problem, np.union1d(problem.labelled, problem.validation))
        _mix(final, x, *task.linear(problem.targets, x, y), share)
    return [
        f"On the validation rows {task.baseline_titles['linear'].lower()} did at least "
        f"as well as the network. It gives {share:.0%} of the answer, through {2 * outputs} units "
        "of each hidden layer. `patience=0` keeps the network alone."
    ]


def _examples(problem: Problem, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    x, y = problem.examples(rows)
    return np.nan_to_num(x), y


def _dense_layers(model: keras.Model) -> list[Any]:
    return [layer for layer in model.layers if isinstance(layer, keras.layers.Dense)]


def _layer_values(model: keras.Model, x: np.ndarray) -> list[np.ndarray]:
    """Returns each hidden layer's activations, and then the outputs before any softmax."""
    *hidden, output = (layer.get_weights() for layer in _dense_layers(model))
    values = [x]
    for kernel, bias in hidden:
        values.append(np.maximum(0, values[-1] @ kernel + bias))
    return [*values[1:], values[-1] @ output[0] + output[1]]


def _mix(model: keras.Model, x: np.ndarray, kernel: Any, bias: Any, share: float) -> None:
    """Passes the linear values z up as relu(z) and relu(-z), in each layer's least used units."""
    layers, outputs = _dense_layers(model), np.eye(len(bias))
    weights = [layer.get_weights() for layer in layers]
    for at, values in enumerate(_layer_values(model, x)[:-1]):
        (below, below_bias), (above, above_bias) = weights[at : at + 2]
        units = np.argsort(values.std(axis=0) * np.linalg.norm(above, axis=1))[: 2 * len(outputs)]
        above_bias += values[:, units].mean(axis=0) @ above[units]
        above[units] = 0
        below[:, units], below_bias[units] = np.hstack([kernel, -kernel]), np.hstack([bias, -bias])
        kernel, bias = np.zeros((len(above), len(outputs))), np.zeros(len(outputs))
        kernel[units] = np.vstack([outputs, -outputs])
    weights[-1] = [(1 - share) * weights[-1][0] + share * kernel, (1 - share) * weights[-1][1]]
    for layer, each in zip(layers, weights, strict=True):
        layer.set_weights(each)
