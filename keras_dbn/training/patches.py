"""The methods that the loop replaces while a step is traced, and the one private name it uses.

They lean on the insides of Keras and TensorFlow, so pyproject.toml bounds both versions.
A twin from `clone_model` cannot stand in: it drops a subclass's own `train_step` and loss.
"""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from keras_dbn import noise


@contextlib.contextmanager
def overridden(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Shadows an attribute of one object, unseen by Keras's tracking."""
    attributes = vars(owner)
    before = {name: attributes[name]} if name in attributes else {}
    attributes[name] = value
    try:
        yield
    finally:
        del attributes[name]
        attributes.update(before)


def _replaced(owner: Any, name: str, method: Callable) -> contextlib.AbstractContextManager:
    """Replaces a method, but not inside a nested `tf.function`, whose trace outlives the step's."""
    stock, graph = getattr(owner, name), tf.compat.v1.get_default_graph()

    def call(*args: Any, **kwargs: Any) -> Any:
        return (method if tf.compat.v1.get_default_graph() is graph else stock)(*args, **kwargs)

    return overridden(owner, name, call)


def layers_of(layer: keras.Layer) -> list[keras.Layer]:
    """Returns the layers of a model and of the models in it, each once."""
    nested = [inner for child in getattr(layer, "layers", ()) for inner in layers_of(child)]
    return list({id(each): each for each in [layer, *nested]}.values())


def _drop(layer: keras.layers.Dropout, key: noise.Key, inputs: tf.Tensor) -> tf.Tensor:
    kept = noise.uniform(key, tf.shape(inputs)) >= layer.rate
    return tf.where(kept, inputs / (1 - layer.rate), tf.zeros((), inputs.dtype))


def _blur(layer: keras.layers.GaussianDropout, key: noise.Key, inputs: tf.Tensor) -> tf.Tensor:
    return inputs * (1 + _normal(key, inputs, math.sqrt(layer.rate / (1 - layer.rate))))


def _add(layer: keras.layers.GaussianNoise, key: noise.Key, inputs: tf.Tensor) -> tf.Tensor:
    return inputs + _normal(key, inputs, layer.stddev)


def _normal(key: noise.Key, like: tf.Tensor, deviation: float) -> tf.Tensor:
    return tf.cast(deviation * noise.normal_like(key, tf.cast(like, tf.float32)), like.dtype)


_NOISES: dict[type, Callable] = {
    keras.layers.Dropout: _drop,
    keras.layers.GaussianDropout: _blur,
    keras.layers.GaussianNoise: _add,
}


@contextlib.contextmanager
def keyed_noise(model: keras.Model, next_key: Callable[[], noise.Key]) -> Iterator[None]:
    """Makes stock `Dropout`, `GaussianDropout` and `GaussianNoise` layers draw from our keys.

    Their own generator slows a compiled epoch two- to threefold, and its state is not saved.
    Their own seeds are not used, as each call has its own key.
    """

    def call(layer: keras.Layer, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or getattr(layer, "rate", None) == 0:
            return inputs
        # Any other stream would change the noise from which stored checkpoints go on.
        return _NOISES[type(layer)](layer, noise.fold(next_key(), 0), inputs)

    with contextlib.ExitStack() as stack:
        for layer in layers_of(model):
            if type(layer) in _NOISES and getattr(layer, "noise_shape", None) is None:
                stack.enter_context(_replaced(layer, "call", functools.partial(call, layer)))
        yield


def unscaled(optimizer: keras.Optimizer) -> keras.Optimizer:
    """Returns the optimizer that holds the settings, which loss scaling wraps in another."""
    return getattr(optimizer, "inner_optimizer", optimizer)


def adjusted_gradients(
    optimizer: keras.Optimizer, share: float | tf.Tensor, replicas: int
) -> contextlib.AbstractContextManager:
    """Makes the update independent of how the rows are cut into batches and replicas.

    A short batch's gradients are scaled by its `share`, so that its rows weigh as much as others.
    Keras clips before it adds up the replicas, so where it clips, the first is handed the sum.
    """
    inner = unscaled(optimizer)
    pooled = replicas > 1 and (inner.clipvalue or inner.clipnorm or inner.global_clipnorm)
    if not tf.is_tensor(share) and share == 1 and not pooled:
        return contextlib.nullcontext()
    apply = optimizer.apply

    def adjust(gradient: tf.Tensor) -> tf.Tensor:
        if pooled:
            context = tf.distribute.get_replica_context()
            is_first = tf.cast(context.replica_id_in_sync_group == 0, gradient.dtype)
            gradient = is_first * context.all_reduce("sum", tf.convert_to_tensor(gradient))
        return tf.math.scalar_mul(tf.cast(share, gradient.dtype), gradient)

    def apply_adjusted(grads: list, trainable_variables: list | None = None) -> Any:
        return apply([g if g is None else adjust(g) for g in grads], trainable_variables)

    return _replaced(optimizer, "apply", apply_adjusted)


def unchecked_call(function: Any, captures: list, *arguments: Any) -> Any:
    """Calls an `AtomicFunction` by a private name, which saves a quarter of a fit of 200 rows."""
    leaves = tf.nest.flatten(arguments, expand_composites=True)
    tensors = [leaf for leaf in leaves if isinstance(leaf, tf.Tensor)]
    return function.call_preflattened([*tensors, *captures])
