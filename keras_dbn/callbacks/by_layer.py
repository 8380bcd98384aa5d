"""Callbacks across the layers of a stack."""

import copy
from pathlib import Path
from typing import Any

import keras

from keras_dbn.layers import RBMLayer
from keras_dbn.training.workers import WRITERS


class PretrainCallback(keras.callbacks.Callback):
    """A Keras callback that `DBNPretrainer` also tells when each layer begins and ends.

    `index` counts from 0. In between, `self.model` is that layer's `RBMModel`.
    """

    def on_layer_begin(self, index: int, rbm: RBMLayer) -> None:
        """Called before a layer is trained."""

    def on_layer_end(self, index: int, rbm: RBMLayer, logs: dict[str, Any] | None = None) -> None:
        """Called after a layer is trained, with its last epoch's logs."""


def for_stage(callback: Any, stage: str, resumed: bool) -> keras.callbacks.Callback:
    """Returns the callback to use for one stage: itself, or a copy that writes files apart."""
    if not isinstance(callback, WRITERS):
        return callback
    own = copy.copy(callback)
    if isinstance(own, keras.callbacks.TensorBoard):
        own.log_dir = f"{own.log_dir}/{stage}"
    elif isinstance(own, keras.callbacks.CSVLogger):
        own.filename = _with_stage(own.filename, stage)
        own.append |= resumed
    else:
        own.filepath = _with_stage(own.filepath, stage)
    return own


def _with_stage(path: str, stage: str) -> str:
    """Turns `best.weights.h5` into `best_layer_1.weights.h5`."""
    file = Path(path)
    suffix = ".weights.h5" if file.name.endswith(".weights.h5") else file.suffix
    return str(file.with_name(f"{file.name.removesuffix(suffix)}_{stage}{suffix}"))
