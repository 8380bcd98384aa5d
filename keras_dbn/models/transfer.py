"""Copying a stack's weights into stock Keras layers."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import keras

from keras_dbn.errors import InputError, require_count
from keras_dbn.layers import RBMLayer
from keras_dbn.unit_types import UnitType

Seeds = Iterator[int | None]


class Noise(NamedTuple):
    """What disturbs a network while it is fine-tuned."""

    dropout: float
    input_dropout: float
    input_noise: float


def upward(rbms: Sequence[RBMLayer], noise: Noise, seeds: Seeds, *head: keras.Layer) -> list[Any]:
    """Returns the layers that give the stack's top features, followed by `head`."""
    if not rbms[0].built:
        raise InputError("This DBN has no weights yet. Pretrain it, or call dbn.build(x.shape).")
    for argument, amount in noise._asdict().items():
        if not 0 <= amount < 1:
            raise InputError(f"`{argument}` must be at least 0 and below 1, not {amount!r}.")
    bottom = rbms[0]
    layers = [
        keras.Input(tuple(bottom.row_shape)),
        *(
            _reshaping(tuple(bottom.row_shape), bottom.visible.shape, bottom)
            if bottom.coupling.is_shared
            else [keras.layers.Flatten(name="flatten", dtype=bottom.dtype)]
        ),
        _gaps_to_zero(bottom.visible),
    ]
    shape = bottom.visible.shape
    for number, rbm in enumerate(rbms, 1):
        layers += _reshaping(shape, rbm.visible.shape, rbm)
        rate = noise.dropout if number > 1 else noise.input_dropout
        # Filters have few weights, which dropout between them would only slow down.
        if rate and (number == 1 or not rbm.coupling.is_shared):
            layers.append(keras.layers.Dropout(rate, seed=next(seeds), name=f"dropout_{number}"))
        if number == 1 and noise.input_noise:
            deviation = noise.input_noise
            layers.append(keras.layers.GaussianNoise(deviation, next(seeds), name="input_noise"))
        layers += _means(rbm.coupling.up_layers, rbm, rbm.hidden, next(seeds), f"hidden_{number}")
        layers += rbm.hidden.pooling_layers(f"hidden_{number}_pooling", rbm.dtype_policy)
        shape = rbm.hidden.pooled_shape
    if head:
        layers += _reshaping(shape, (math.prod(shape),), rbms[-1])
    if head and noise.dropout:
        layers.append(keras.layers.Dropout(noise.dropout, seed=next(seeds), name="dropout_top"))
    return [*layers, *head]


def downward(rbms: Sequence[RBMLayer], seeds: Seeds) -> keras.Sequential:
    """Returns the layers that turn top features back into rows."""
    shape = rbms[-1].hidden.pooled_shape
    layers = [keras.Input(shape)]
    for number, rbm in reversed(list(enumerate(rbms, 1))):
        layers += _reshaping(shape, rbm.hidden.pooled_shape, rbm)
        layers += rbm.hidden.unpooling_layers(rbm.dtype_policy)
        name = f"visible_{number}"
        layers += _means(rbm.coupling.down_layers, rbm, rbm.visible, next(seeds), name)
        shape = rbm.visible.shape
    layers += _reshaping(shape, tuple(rbms[0].row_shape), rbms[0])
    return keras.Sequential(layers, name="decoder")


def is_upward(model: Any) -> bool:
    """Whether `upward` made a model's layers. Their names are all that its stock file keeps."""
    is_sequential = isinstance(model, keras.Sequential)
    return is_sequential and {"gaps_to_zero", "hidden_1"} <= {each.name for each in model.layers}


def head(units: int, activation: Any, initializer: Any, seed: int | None) -> keras.Layer:
    """Returns a new output layer. It is float32 under any policy, for an accurate loss."""
    return keras.layers.Dense(
        require_count("the number of outputs", units),
        activation=activation,
        kernel_initializer=initializer or keras.initializers.GlorotUniform(seed),
        name="output",
        dtype="float32",
    )


def sgd_limits(rbms: Sequence[RBMLayer]) -> tuple[int, float | None]:
    """Returns what divides SGD's rate, and its clipping norm: ReLU or linear units need both."""
    return (5, 5.0) if any(rbm.hidden.unbounded for rbm in rbms) else (1, None)


def sgd(rbms: Sequence[RBMLayer], rate: float) -> keras.Optimizer:
    """Returns SGD with momentum, within `sgd_limits`."""
    divisor, clip = sgd_limits(rbms)
    return keras.optimizers.SGD(rate / divisor, momentum=0.9, global_clipnorm=clip, name="sgd")


def compile_and_build(model: keras.Model, optimizer: Any, loss: Any, **options: Any) -> None:
    """Compiles the model. Keras warns on loading a file whose optimizer was never built."""
    model.compile(optimizer, loss, **options)
    if not model.optimizer.built:
        model.optimizer.build(model.trainable_variables)


def _reshaping(shape: tuple, wanted: tuple, rbm: RBMLayer) -> list[keras.Layer]:
    if shape == wanted:
        return []
    if len(wanted) == 1:
        return [keras.layers.Flatten(dtype=rbm.dtype)]
    return [keras.layers.Reshape(wanted, dtype=rbm.dtype)]


def _gaps_to_zero(visible: UnitType) -> keras.Layer:
    """Returns a stock layer that zeroes each NaN, and the units that go missing with it."""
    name = "gaps_to_zero"
    if type(visible.base()).missing is UnitType.missing:
        return keras.layers.Activation(keras.ops.nan_to_num, name=name, dtype=visible.dtype)
    return _as_layer(
        lambda rows: keras.ops.where(visible.missing(rows), keras.ops.zeros_like(rows), rows),
        visible,
        name,
    )


def _as_layer(function: Callable, side: UnitType, name: str) -> keras.Model:
    """Returns a stock model that applies a function of flat rows to the side's units."""
    inputs = keras.Input(side.shape, dtype=side.dtype)
    if len(side.shape) == 1:
        return keras.Model(inputs, function(inputs), name=name)
    flat = function(keras.ops.reshape(inputs, (-1, side.width)))
    return keras.Model(inputs, keras.ops.reshape(flat, (-1, *side.shape)), name=name)


def _means(
    make_layers: Callable, rbm: RBMLayer, target: UnitType, seed: int | None, name: str
) -> list[keras.Layer]:
    """Returns a coupling's stock layers, and what else it takes to give `target`'s mean."""
    layers = make_layers(
        rbm,
        activation=target.activation,
        kernel_initializer=keras.initializers.GlorotUniform(seed),
        name=name,
        dtype=rbm.dtype_policy,
    )
    if target.activation is not None:
        return layers
    return [*layers, _as_layer(target.activate, target, f"{name}_activation")]
