"""An RBM's histograms and pictures, for TensorBoard."""

import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import pictures
from keras_dbn.training.workers import is_chief

_MOST_TIMES = 10  # Summaries written in one fit, besides the last epoch's.
_MOST_VALUES = 50_000  # In one histogram.


class RBMSummaries(keras.callbacks.Callback):
    """Writes weight and hidden-activity histograms and, for images, filters and reconstructions.

    `DBNPretrainer` adds one for each layer when it is given a `TensorBoard` callback. A
    convolution's filters are shown for every layer, and for signals too.

    Args:
        log_dir: Where to write.
        inputs: Rows of the bottom layer's input.
        below: The trained RBMs under this one, through which `inputs` go up and come back down.
        image_shape: (height, width, channels); by default it follows from the shape of `inputs`.
    """

    def __init__(
        self,
        log_dir: str | Path,
        inputs: Any,
        *,
        below: tuple = (),
        image_shape: pictures.ImageShape | None = None,
    ) -> None:
        super().__init__()
        self.log_dir, self.inputs, self.below = log_dir, np.asarray(inputs), below
        self.image_shape = image_shape or pictures.image_shape_of(self.inputs.shape[1:])

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        epochs = self.params["epochs"]
        is_last = epoch + 1 == epochs or self.model.stop_training
        is_due = is_last or epoch % math.ceil(epochs / _MOST_TIMES) == 0
        if is_due and is_chief(self.model.distribute_strategy):
            writer = tf.summary.create_file_writer(str(self.log_dir))
            with writer.as_default(step=epoch):
                self._write([*self.below, self.model.rbm])
            writer.close()

    def _write(self, rbms: list) -> None:
        top, values = rbms[-1], self.inputs
        for rbm in rbms:
            values = rbm.call(values)
        histograms = {
            "kernel": top.kernel,
            "visible_bias": top.visible.bias,
            "hidden_bias": top.hidden.bias,
            "hidden_activity": values,
        }
        for name, tensor in histograms.items():
            flat = np.asarray(tensor).ravel()
            if flat.size > _MOST_VALUES:
                flat = np.random.default_rng(0).choice(flat, _MOST_VALUES)
            tf.summary.histogram(name, flat[np.isfinite(flat)])
        if top.coupling.is_shared:
            tf.summary.image(
                "filters", pictures.tile(pictures.shared_filter_images(top.kernel))[None]
            )
        if self.image_shape is None:
            return
        values = values[:32]
        for rbm in reversed(rbms):
            values = rbm.decode(values)
        pair = pictures.unit_range(self.inputs[:32], np.asarray(values), shape=self.image_shape)
        tf.summary.image("reconstructions", pictures.side_by_side(*pair)[None])
        # Where a coupling of the user's repeats a unit, its copies would fill the picture.
        if not (self.below or top.coupling.is_shared) and top.hidden.width == top.units:
            filters = pictures.filter_images(top.coupling.matrix(top), self.image_shape)
            tf.summary.image("filters", pictures.tile(filters)[None])
