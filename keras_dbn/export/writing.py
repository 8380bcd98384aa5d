"""Writing a SavedModel."""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.export.keras_serving import keras_serving
from keras_dbn.export.versions import add_version
from keras_dbn.files import require_local
from keras_dbn.formats import with_format
from keras_dbn.serving import SCHEMA_FILE, Serving, Signature


def export_saved_model(
    model: Any, directory: str | Path, *, preprocessing: Any = None, labels: Any = None
) -> Path:
    """Writes `model` as the next numbered version in `directory`, and returns that folder.

    The export runs with TensorFlow alone, without XLA, at any batch size. It appears whole or
    not at all, and two exports at once get two versions.

    Args:
        model: A Keras model, served on the inputs that it takes under the key `inputs`, with
            the outputs of `model_outputs`. Or a fitted estimator, recommender or loaded run,
            which brings its own preprocessing and labels.
        directory: The folder that a server watches. It is made if need be.
        preprocessing: A Keras layer, TensorFlow function or `Encoder` to apply first. Unless
            it is built or has an input signature, it takes the shape that the model does.
        labels: A classifier's label for each class, in order.
    """
    require_local("`directory`", directory)
    serving = _serving_of(model, preprocessing, labels)
    # AutoGraph is for the Python control flow in users' own layers. It is slow, and fails if a
    # source file has changed since it was imported, as in an upgrade during a long run.
    autograph = not hasattr(model, "serving")
    functions = {name: _traced(name, each, autograph) for name, each in serving.signatures.items()}
    schema = json.dumps(with_format(serving.schema), indent=1, ensure_ascii=False).encode()

    # Only what the graphs read is saved, which leaves out optimizer slots and chains.
    root = tf.Module()
    read = {id(variable): variable for graph in functions.values() for variable in graph.variables}
    root.weights = list(read.values())
    for weight in read.values():
        if weight.dtype.is_floating and not np.isfinite(weight.numpy()).all():
            raise InputError(
                f"The weight {weight.name!r} is not finite, so nothing is exported. Train again "
                "with a lower learning rate, and check the scale of the inputs and targets."
            )
    root.tables = list(serving.tables)

    def write(folder: Path) -> None:
        tf.saved_model.save(root, str(folder), signatures=functions)
        (folder / "assets").mkdir(exist_ok=True)
        for name, content in (serving.assets | {SCHEMA_FILE: schema}).items():
            (folder / "assets" / name).write_bytes(content)

    try:
        return add_version(Path(directory), write)
    except (OSError, tf.errors.OpError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.message
        raise InputError(
            f"Cannot write an export in {directory}: {cause or error}. Make sure that it is a "
            "writable folder on a disk with free space, or choose another `directory`."
        ) from error


def _serving_of(model: Any, preprocessing: Any, labels: Any) -> Serving:
    if hasattr(model, "serving"):
        if preprocessing is not None or labels is not None:
            raise InputError(
                f"A {type(model).__name__} brings its own preprocessing and labels. "
                "Drop those arguments."
            )
        return model.serving()
    if not isinstance(model, keras.Model):
        raise InputError(
            "An export needs a Keras model, a fitted estimator, a recommender or a loaded run, "
            f"but got a {type(model).__name__}."
        )
    return keras_serving(model, preprocessing, labels)


def _traced(
    name: str, signature: Signature, autograph: bool
) -> tf.types.experimental.ConcreteFunction:
    function, specs = signature
    named = {key: tf.TensorSpec(spec.shape, spec.dtype, name=key) for key, spec in specs.items()}

    @tf.function(autograph=autograph)
    def serve(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        # A server feeds the graph whatever it is sent, and a reshape would accept too much.
        return function({key: tf.ensure_shape(inputs[key], named[key].shape) for key in named})

    try:
        traced = serve.get_concrete_function(named)
    except Exception as error:
        # AutoGraph wraps errors of a class that it does not know in one of its own.
        if isinstance(error.__context__, InputError):
            raise error.__context__ from None
        raise
    for inner in traced.graph.as_graph_def().library.function:
        if "_XlaMustCompile" in inner.attr and inner.attr["_XlaMustCompile"].b:
            raise InputError(
                f"An export must run without XLA, but {name!r} calls {inner.signature.name}, "
                "which has jit_compile=True. Call a version without it."
            )
    return traced
