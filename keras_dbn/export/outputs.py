"""The named outputs of each kind of Keras model."""

import contextlib
import math
import re
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.models.averaging import first_member
from keras_dbn.models.targets import Classifier, Regressor
from keras_dbn.models.transfer import is_upward
from keras_dbn.serving import Tensors
from keras_dbn.text import plain, text_of


def model_outputs(model: keras.Model, visible: tf.Tensor, labels: Any = None) -> Tensors:
    """Runs `model` for inference and names what it gives.

    | Model | Outputs |
    |---|---|
    | from `to_classifier`, ending in softmax, or with `labels` | probabilities, label, features |
    | from `to_regressor` | value, features |
    | from `to_autoencoder`, or with a `reconstruct` method | features, reconstruction |
    | any other | outputs |

    `label` is the likeliest of `labels`, or its index if there are none. A classifier's or
    regressor's `features` are the input of its last layer, which a subclassed model does not show.
    """
    outputs: Tensors
    if hasattr(model, "reconstruct"):
        features = flat_rows(model(visible, training=False))
        outputs = {"features": features, "reconstruction": model.reconstruct(visible)}
    elif _is_unrolled(model):
        encoder, decoder = model.layers
        features = encoder(visible, training=False)
        outputs = {
            "features": flat_rows(features),
            "reconstruction": decoder(features, training=False),
        }
    elif labels is not None or _is_classifier(model):
        scores, outputs = _with_features(model, visible)
        outputs["probabilities"] = _probabilities(model, tf.cast(scores, tf.float32))
    elif isinstance(model, Regressor) or _has_our_head(model):
        value, outputs = _with_features(model, visible)
        outputs["value"] = value
    else:
        outputs = _named(model(visible, training=False))

    outputs = {name: _widened(tensor) for name, tensor in outputs.items()}
    if "probabilities" in outputs:
        outputs["label"] = _label(outputs["probabilities"], labels)
    elif labels is not None:
        raise InputError(f"`labels` are for a classifier, which {model.name!r} is not. Drop them.")
    return outputs


def flat_rows(maps: tf.Tensor) -> tf.Tensor:
    """Returns features as a matrix, also those of a convolutional layer."""
    return maps if len(maps.shape) == 2 else tf.reshape(maps, (-1, math.prod(maps.shape[1:])))


def _is_unrolled(model: keras.Model) -> bool:
    names = [layer.name for layer in model.layers]
    return names == ["encoder", "decoder"] and is_upward(model.layers[0])


def _has_our_head(model: keras.Model) -> bool:
    return is_upward(model) and model.layers[-1].name == "output"


def _is_classifier(model: keras.Model) -> bool:
    if isinstance(model, Classifier | Regressor):
        return isinstance(model, Classifier)
    if not _has_our_head(model):
        has_one_output = len(getattr(model, "outputs", [None])) == 1
        return has_one_output and _last_activation(model) is keras.activations.softmax
    head = model.layers[-1]
    if not isinstance(head, keras.layers.Dense) or head.units == 1:
        return False
    if head.activation is not keras.activations.linear:
        return True
    # Once reloaded, a classifier of logits differs from a regressor only in how it is compiled.
    # A rate schedule may have no config, and a rate can be read only outside the export's trace.
    with contextlib.suppress(NotImplementedError), tf.init_scope():
        compiled = str(model.get_compile_config()).lower()
        return bool(re.search("accuracy|crossentropy|hinge", compiled))
    return False


def _last_activation(model: keras.Model) -> Any:
    layers = getattr(model, "layers", None)
    if layers:
        return _last_activation(layers[-1])
    if isinstance(model, keras.layers.Softmax):
        return keras.activations.softmax
    return getattr(model, "activation", None)


def _with_features(model: keras.Model, visible: tf.Tensor) -> tuple[tf.Tensor, Tensors]:
    """Returns the model's output, and its features if they can be reached."""
    if isinstance(model, keras.Sequential):
        features, is_ours = visible, is_upward(model)
        for layer in model.layers[:-1]:
            below, visible = visible, layer(visible, training=False)
            features = first_member(below) if is_ours and layer.name == "members" else visible
        return model.layers[-1](visible, training=False), {"features": features}
    if isinstance(model, keras.Function):
        last_input = keras.tree.flatten(model.layers[-1].input)[0]
        both = keras.Model(model.input, [model.outputs[0], last_input])
        output, features = both(visible, training=False)
        return output, {"features": features}
    return model(visible, training=False), {}


def _probabilities(model: keras.Model, scores: tf.Tensor) -> tf.Tensor:
    """Returns a column for each class, also from logits or from a single sigmoid."""
    are_logits = _last_activation(model) is keras.activations.linear
    if scores.shape[-1] == 1:
        second = tf.sigmoid(scores) if are_logits else scores
        return tf.concat([1 - second, second], axis=-1)
    return tf.nn.softmax(scores) if are_logits else scores


def _label(probabilities: tf.Tensor, labels: Any) -> tf.Tensor:
    index = tf.argmax(probabilities, axis=-1)
    if labels is None:
        return index
    values = np.asarray(labels)
    if values.shape != (probabilities.shape[-1],):
        raise InputError(
            f"The model has {probabilities.shape[-1]} classes, but `labels` has shape "
            f"{values.shape}. Give one label for each class, in order."
        )
    if values.dtype == object:
        values = np.array([plain(value) for value in values])
    if values.dtype.kind not in "biuf":
        values = np.array([text_of(value) for value in values], object)
    return tf.gather(tf.constant(values), index)


def _named(result: Any) -> Tensors:
    tensors = keras.tree.flatten(result)
    if len(tensors) == 1:
        return {"outputs": tensors[0]}
    return {f"outputs_{position}": tensor for position, tensor in enumerate(tensors)}


def _widened(tensor: tf.Tensor) -> tf.Tensor:
    """Half precision is an inner matter, which clients of a server should not meet."""
    is_half = tensor.dtype in (tf.bfloat16, tf.float16)
    return tf.cast(tensor, tf.float32) if is_half else tensor
