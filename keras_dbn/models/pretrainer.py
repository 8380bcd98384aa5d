"""Greedy training of a DBN, one layer at a time."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.callbacks import PretrainCallback, RBMSummaries, StopOnFailure
from keras_dbn.callbacks.by_layer import for_stage
from keras_dbn.compiled import compiled_once
from keras_dbn.errors import InputError, require_count
from keras_dbn.layers import ConvRBM, RBMLayer
from keras_dbn.models.dbn import DBN
from keras_dbn.models.rbm_model import RBMModel
from keras_dbn.training import Rows
from keras_dbn.training.arguments import rows_of
from keras_dbn.training.checkpoints import checkpoints_in, fit_resumably
from keras_dbn.training.identity import checksum
from keras_dbn.training.rows import MEMORY_BYTES
from keras_dbn.unit_types import NoisyReLU


class DBNPretrainer:
    """Trains each RBM of a DBN on the features of the one below.

    Args:
        dbn: The network.
        optimizer: One, which is copied for each layer, or a list with one for each. None is SGD
            with momentum at a rate that suits the layer's units, or Adam for a convolution.
        patches: Whether each `ConvRBM` with ReLU units learns afresh from separate patches of its
            filters' size. That is far quicker, and its filters become edges and strokes.
    """

    def __init__(self, dbn: DBN, optimizer: Any = None, *, patches: bool = False) -> None:
        if not isinstance(dbn, DBN):
            raise InputError(f"DBNPretrainer takes a DBN, not {dbn!r}. For one RBM, use RBMModel.")
        self.dbn = dbn
        self.models: list[RBMModel] = []  # One for each layer.
        with dbn.distribute_strategy.scope():
            for rbm, given in zip(dbn.rbms, self._per_layer("optimizer", optimizer), strict=True):
                if isinstance(given, keras.Optimizer):
                    given = type(given).from_config(given.get_config())
                on_patches = isinstance(rbm, ConvRBM) and isinstance(rbm.hidden.base(), NoisyReLU)
                self.models.append(RBMModel(rbm.for_patches() if patches and on_patches else rbm))
                self.models[-1].compile(given)

    def fit(
        self,
        x: Any,
        *,
        epochs: int | Sequence[int] = 10,
        batch_size: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        validation_data: Any = None,
        checkpoint_dir: str | Path | None = None,
        verbose: int | str = "auto",
        **fit_arguments: Any,
    ) -> list[keras.callbacks.History]:
        """Trains the layers from the bottom up, and returns one `History` for each.

        Args:
            x: Whatever `kd.fit` takes. Streamed data stays streamed for every layer.
            epochs: One number, or one for each layer. A layer that is not trainable is left out.
            batch_size: As in `kd.fit`.
            callbacks: They see each layer as a fit of its own. `TensorBoard` writes under
                `layer_1`, `layer_2`, ...; `CSVLogger` and `ModelCheckpoint` add that to their
                file names.
            validation_data: Held-out rows.
            checkpoint_dir: Where to keep a checkpoint after each epoch. If it holds some already,
                training goes on from the last one; those of other data or settings are refused.
                If a layer's `epochs` is raised, the layers above it are trained afresh.
            verbose, fit_arguments: Passed to `kd.fit`.
        """
        counts = [require_count("epochs", n, minimum=0) for n in self._per_layer("epochs", epochs)]
        callbacks = tf.nest.flatten(callbacks or [])
        hooks = [callback for callback in callbacks if isinstance(callback, PretrainCallback)]
        stops = [callback for callback in callbacks if isinstance(callback, StopOnFailure)]
        validation_data, _, held_weights = keras.utils.unpack_x_y_sample_weight(
            validation_data if isinstance(validation_data, tuple) else (validation_data,)
        )
        rows = rows_of(x, batch_size)
        held = None if validation_data is None else rows_of(validation_data, batch_size)
        sample = rows.sample(256)
        shown = sample if held is None else held.sample(256)
        with self.dbn.distribute_strategy.scope():
            if not self.dbn.built:
                self.dbn.build((None, *sample.shape[1:]))
            for model, rbm in zip(self.models, self.dbn.rbms, strict=True):
                if not model.built:
                    model.build((None, *rbm.row_shape))

        histories = []
        for index, (model, count) in enumerate(zip(self.models, counts, strict=True)):
            if index:
                below = self.dbn.rbms[index - 1]
                rows = features_of(below, rows)
                held = None if held is None else features_of(below, held)
            folder = None if checkpoint_dir is None else Path(checkpoint_dir, f"layer_{index + 1}")
            stop = copy.copy(next(iter(stops), StopOnFailure()))
            stop.name = f"Layer {index + 1} ('{model.rbm.name}')"
            stop.inputs, stop.data = rows.sample(256) if index else sample, sample
            for hook in hooks:
                hook.set_model(model)
                hook.on_layer_begin(index, model.rbm)
            history = fit_resumably(
                model,
                rows,
                folder=folder,
                callbacks=[stop, *self._callbacks(index, callbacks, shown, folder)],
                basis=self._basis(index) if folder else None,
                epochs=count if model.rbm.trainable else 0,
                batch_size=batch_size,
                validation_data=held if held_weights is None else (held, None, held_weights),
                verbose=verbose,
                **fit_arguments,
            )
            histories.append(history)
            rbm = self.dbn.rbms[index]
            if model.rbm is not rbm and count and rbm.trainable:
                rbm.copy_from_patches(model.rbm)
            for hook in hooks:
                last = {name: values[-1] for name, values in history.history.items()}
                hook.on_layer_end(index, rbm, last)
        return histories

    def _basis(self, index: int) -> str | None:
        """Returns a checksum of the weights under a layer, if there are any."""
        below = [weight.numpy() for rbm in self.dbn.rbms[:index] for weight in rbm.weights]
        return checksum(below) if index else None

    def _callbacks(
        self, index: int, given: Sequence, shown: tf.Tensor, folder: Path | None
    ) -> list[keras.callbacks.Callback]:
        """Returns the callbacks for one layer."""
        callbacks, resumed = [], bool(checkpoints_in(folder))
        for callback in given:
            if isinstance(callback, StopOnFailure | keras.callbacks.History):
                continue
            if index and getattr(callback, "first_layer_only", False):
                continue
            callbacks.append(for_stage(callback, f"layer_{index + 1}", resumed))
        for board in [c for c in callbacks if isinstance(c, keras.callbacks.TensorBoard)]:
            below = tuple(self.dbn.rbms[:index])
            # In a folder of its own, because TensorBoard follows only a folder's newest file.
            callbacks.append(RBMSummaries(f"{board.log_dir}/rbm", shown, below=below))
        return callbacks

    def _per_layer(self, name: str, value: Any) -> list:
        count = len(self.dbn.rbms)
        if not isinstance(value, list | tuple):
            return [value] * count
        if len(value) != count:
            raise InputError(f"`{name}` lists {len(value)} values, but there are {count} layers.")
        return list(value)


def features_of(rbm: RBMLayer, rows: Rows) -> Rows:
    """Returns an RBM's features: computed now if they and the rows fit in memory, else lazily."""
    shape = rbm.hidden.pooled_shape
    if not rows.fits_on_device or len(rows) * math.prod(shape) * 4 > MEMORY_BYTES:
        return rows.then(_Features(rbm))
    features, start = np.empty((len(rows), *shape), rbm.dtype), 0
    compute = compiled_once(rbm, "features", rbm.call, xla=False)
    for chunk in rows.chunks():
        features[start : start + len(chunk)] = (
            compute(chunk) if len(rows) > 4096 else rbm.call(chunk)
        )
        start += len(chunk)
    return Rows(features)


@dataclasses.dataclass(frozen=True)
class _Features:
    """A transform that equals any other for the same RBM, so a second fit compiles nothing."""

    rbm: RBMLayer

    def __call__(self, values: tf.Tensor, key: noise.Key) -> tf.Tensor:
        return self.rbm.call(values)
