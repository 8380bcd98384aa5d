"""Several dense networks of one shape as one stock network, which adds up their outputs."""

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.models.members import REACH, Weights
from keras_dbn.models.targets import Classifier, Regressor
from keras_dbn.models.transfer import compile_and_build, head


def summed(network: keras.Sequential, weights: Weights, clipped: int = 0) -> keras.Sequential:
    """Returns a compiled model whose outputs, before any softmax, are the sum of the members'.

    It is float32, and has no dropout. Its hidden layers give (rows, members, units).
    `network` is like each member, and gives the activations and the loss. The first `clipped`
    inputs come a second time after the others, within `REACH`.
    """
    *hidden, last = (each for each in network.layers if isinstance(each, keras.layers.Dense))
    count, layers, values = len(weights[0][0]), [], []
    if clipped:
        rows = keras.Input((hidden[0].kernel.shape[0],), dtype="float32")
        both = keras.ops.concatenate([rows, keras.ops.clip(rows[:, :clipped], -REACH, REACH)], 1)
        layers.append(keras.Model(rows, both, name="clipped"))
    for layer, (kernels, biases) in zip(hidden, weights[:-1], strict=True):
        options = {"activation": layer.activation, "name": layer.name, "dtype": "float32"}
        options["kernel_initializer"] = "zeros"
        is_first, shape = layer is hidden[0], (count, layer.units)
        equation = "ri,imu->rmu" if is_first else "rmi,miu->rmu"
        layers.append(keras.layers.EinsumDense(equation, shape, bias_axes="mu", **options))
        values += [kernels.transpose(1, 0, 2) if is_first else kernels, biases]
    kind = Classifier if isinstance(network, Classifier) else Regressor
    model = kind(
        [
            keras.Input(network.input_shape[1:]),
            keras.layers.Flatten(name="flatten", dtype="float32"),
            keras.layers.Activation(keras.ops.nan_to_num, name="gaps_to_zero", dtype="float32"),
            *layers,
            keras.layers.Flatten(name="members", dtype="float32"),
            head(last.units, last.activation, "zeros", None),
        ],
        name=network.name,
    )
    model.set_weights([*values, np.concatenate(weights[-1][0]), weights[-1][1].sum(axis=0)])
    metrics = ["accuracy"] if kind is Classifier else None
    compile_and_build(model, keras.optimizers.Adam(name="adam"), network.loss, metrics=metrics)
    return model


def reading_clipped(weights: Weights, clipped: int) -> Weights:
    """Returns the weights with those of the first inputs moved to their clipped copies."""
    (kernels, biases), *rest = weights
    moved = [0 * kernels[:, :clipped], kernels[:, clipped:], kernels[:, :clipped]]
    return [(np.concatenate(moved, axis=1), biases), *rest]


def with_output_share(weights: Weights, share: float) -> Weights:
    """Returns the weights of networks whose outputs are `share` times these ones'."""
    *hidden, (kernels, biases) = weights
    return [*hidden, (share * kernels, share * biases)]


def linear_member(like: Weights, kernel: np.ndarray, bias: np.ndarray) -> Weights:
    """Returns one ReLU network that passes a linear model's values z up as relu(z) and relu(-z)."""
    weights = [(np.zeros_like(kernels[:1]), np.zeros_like(biases[:1])) for kernels, biases in like]
    outputs, used = np.eye(len(bias)), slice(2 * len(bias))
    for kernels, biases in weights[:-1]:
        kernels[0, : len(kernel), used] = np.hstack([kernel, -kernel])
        biases[0, used] = np.hstack([bias, -bias])
        kernel, bias = np.vstack([outputs, -outputs]), 0 * bias
    weights[-1][0][0, used] = kernel
    return weights


def joined(*groups: Weights) -> Weights:
    """Returns the weights of all the groups' members."""
    return [
        (np.concatenate([kernels for kernels, _ in layer]), np.concatenate([b for _, b in layer]))
        for layer in zip(*groups, strict=True)
    ]


def first_member(hidden: tf.Tensor) -> tf.Tensor:
    """Returns the first member's part of what a hidden layer gives."""
    return hidden[:, 0] if hidden.shape.rank == 3 else hidden
