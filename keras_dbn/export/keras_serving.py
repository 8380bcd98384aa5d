"""Serving a bare Keras model."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.encoding import Encoder
from keras_dbn.encoding.arrays import KEY
from keras_dbn.errors import InputError
from keras_dbn.export.outputs import model_outputs
from keras_dbn.serving import DEFAULT_SIGNATURE, Serving, Tensors
from keras_dbn.text import plain
from keras_dbn.training.patches import layers_of


def keras_serving(model: keras.Model, preprocessing: Any, labels: Any) -> Serving:
    """Returns one signature that runs `preprocessing` and then `model`."""
    model_spec = _input_spec(model)
    if model_spec is None:
        raise InputError(
            f"An export needs a built model, which {model.name!r} is not. "
            "Fit it, or call it on a batch, first."
        )
    schema = {} if labels is None else {"classes": [plain(label) for label in np.asarray(labels)]}

    if isinstance(preprocessing, Encoder):
        specs = preprocessing.input_specs
        schema |= preprocessing.schema()

        def serve(inputs: Tensors) -> Tensors:
            visible = tf.reshape(preprocessing.encode(inputs), [-1, *model_spec.shape[1:]])
            outputs = model_outputs(model, visible, labels)
            if "reconstruction" in outputs:
                flat = tf.reshape(outputs["reconstruction"], [-1, preprocessing.width])
                outputs["reconstruction"] = preprocessing.decode(flat)
            return outputs
    else:
        specs = {KEY: _input_spec(preprocessing) or model_spec}

        def serve(inputs: Tensors) -> Tensors:
            visible = inputs[KEY] if preprocessing is None else preprocessing(inputs[KEY])
            return model_outputs(model, visible, labels)

    # The tables of vocabulary layers must be saved like variables.
    layers = layers_of(model) + layers_of(preprocessing)
    tables = [layer.lookup_table for layer in layers if hasattr(layer, "lookup_table")]
    return Serving({DEFAULT_SIGNATURE: (serve, specs)}, tables, schema)


def _input_spec(step: Any) -> tf.TensorSpec | None:
    """Returns what a model, layer or `tf.function` takes, for any batch size, if it says."""
    declared = getattr(step, "inputs", None) or getattr(step, "input_signature", None)
    if declared:
        shapes, dtype = [each.shape for each in declared], declared[0].dtype
    else:
        config = step.get_build_config() if isinstance(step, keras.Layer) else None
        shapes, dtype = _shapes_in(config or {}), tf.float32
    if len(shapes) > 1:
        name = getattr(step, "name", "preprocessing")
        raise InputError(
            f"An export takes one input, but {name!r} takes {len(shapes)}. Wrap it in a model "
            "that takes one tensor and splits it, or use Keras's own model.export()."
        )
    return tf.TensorSpec([None, *shapes[0][1:]], dtype) if shapes else None


def _shapes_in(nest: Any) -> list[Any]:
    """Returns the shapes in a build config, where a list is either a shape or holds several."""
    parts = list(nest.values() if isinstance(nest, dict) else nest or ())
    if any(isinstance(part, int) for part in parts):
        return [nest]
    return [shape for part in parts for shape in _shapes_in(part)]
