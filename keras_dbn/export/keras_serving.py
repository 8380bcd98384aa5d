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


def keras_serving(model: keras.Model, preprocessing: Any, labels: Any) -> Serving:
    """Returns one signature that runs `preprocessing` and then `model`."""
    model_spec = _input_spec(model)
    if model_spec is None:
        raise InputError(
            f"An export needs a built model with one input, which {model.name!r} is not. "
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

    tables = _lookup_tables(model) + _lookup_tables(preprocessing)
    return Serving({DEFAULT_SIGNATURE: (serve, specs)}, tables, schema)


def _input_spec(step: Any) -> tf.TensorSpec | None:
    """Returns what a model, layer or `tf.function` takes, for any batch size, if it says."""
    declared = getattr(step, "inputs", None) or getattr(step, "input_signature", None)
    if declared:
        shape, dtype = declared[0].shape, declared[0].dtype
        return tf.TensorSpec([None, *shape[1:]], dtype) if len(declared) == 1 else None
    build_config = step.get_build_config() if isinstance(step, keras.Layer) else None
    shape = (build_config or {}).get("input_shape")
    return tf.TensorSpec([None, *shape[1:]], tf.float32) if shape else None


def _lookup_tables(step: Any) -> list[Any]:
    """Returns the tables of any vocabulary layers, which must be saved like variables."""
    if hasattr(step, "lookup_table"):
        return [step.lookup_table]
    return [table for layer in getattr(step, "layers", []) for table in _lookup_tables(layer)]
