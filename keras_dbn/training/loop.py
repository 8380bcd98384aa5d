"""`fit`: epochs, validation and callbacks around the compiled steps."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError, require_count
from keras_dbn.training import arguments
from keras_dbn.training.feeds import ArrayFeed, DatasetFeed, Feed
from keras_dbn.training.rows import Rows
from keras_dbn.training.steps import (
    InspectingModel,
    Steps,
    batches_done,
    has_current_steps,
    is_dense,
    transformed,
)
from keras_dbn.training.workers import WRITERS, is_chief, sum_over_replicas


def fit(
    model: keras.Model,
    x: Any = None,
    y: Any = None,
    batch_size: int | None = None,
    epochs: int = 1,
    verbose: int | str = "auto",
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
    validation_split: float = 0.0,
    validation_data: Any = None,
    shuffle: bool = True,
    class_weight: dict[int, float] | None = None,
    sample_weight: Any = None,
    initial_epoch: int = 0,
    steps_per_epoch: int | None = None,
    validation_steps: int | None = None,
    validation_batch_size: int | None = None,
    validation_freq: int | Sequence[int] = 1,
    *,
    seed: int | None = None,
    jit_compile: bool | Literal["auto"] = "auto",
) -> keras.callbacks.History:
    """Trains a compiled Keras model as `Model.fit` does, many steps to each compiled call.

    It differs from `Model.fit` in these ways:

    - Arrays get a new order in each epoch, which depends on `seed`, as do dropout and noise.
      Without a seed it is the RBM's, or else follows `keras.utils.set_random_seed`.
    - The rows of a short last batch weigh as much as the others, and no more.
    - Batch callbacks fire once a block: about 8,000 rows, or `steps_per_execution` if that is set.
      With `TensorBoard(update_freq=...)` they fire as often as in `Model.fit`.
    - Memory maps and sparse matrices are read a block at a time.
    - A data set may be unbatched. Give `batch_size` if its rows are matrices with no label.
    - `jit_compile="auto"` compiles dense models with XLA, if it has all their ops, and leaves
      convolutional, recurrent and attention models as `compile` set them. Eager models, several
      replicas, and layers that do not support XLA are never compiled.
    - Of several workers, only the chief runs `TensorBoard`, `CSVLogger` and `ModelCheckpoint`.
    """
    callbacks = tf.nest.flatten(callbacks or [])
    _check(model, callbacks)
    require_count("epochs", epochs, minimum=0)
    require_count("initial_epoch", initial_epoch, minimum=0)
    _require_counts(
        batch_size=batch_size,
        steps_per_epoch=steps_per_epoch,
        validation_steps=validation_steps,
        validation_batch_size=validation_batch_size,
        validation_freq=None if isinstance(validation_freq, Sequence) else validation_freq,
    )
    if jit_compile not in (True, False, "auto"):
        raise InputError(f"`jit_compile` must be True, False or 'auto', not {jit_compile!r}.")
    # Asked before the writers are dropped, because all workers must make the same calls.
    logs_batches = any(getattr(each, "update_freq", "epoch") != "epoch" for each in callbacks)
    if not is_chief(model.distribute_strategy):
        callbacks = [callback for callback in callbacks if not isinstance(callback, WRITERS)]
    if isinstance(model, InspectingModel):
        x, jit_compile = arguments.rows_of(x, batch_size), model.allows_xla and jit_compile
    if (dataset := arguments.as_dataset_rows(x, batch_size)) is None:
        data: Any = _columns(model, x, y, sample_weight)
        if validation_split and validation_data is None:
            data, validation_data = arguments.split_off_validation(data, validation_split)
        if class_weight is not None:
            data = arguments.weighted_by_class(data, class_weight)
    elif validation_split or not (y is None and sample_weight is None and class_weight is None):
        raise InputError(
            "`y`, `sample_weight`, `class_weight` and `validation_split` need arrays. A data set "
            "must yield its own (x, y) or (x, y, sample_weight)."
        )
    else:
        data = dataset
    feed = _feed(model, data, batch_size, steps_per_epoch, training=True)
    _build(model, feed)
    if epochs and not model.trainable_weights:
        raise InputError(f"'{model.name}' has no trainable weights. Set `trainable = True`.")
    train, validate = Steps(model, feed, training=True, jit_compile=jit_compile), None
    if validation_data is not None:
        validate = _Validation(
            model, validation_data, validation_batch_size, batch_size, validation_steps
        )
    seed = agreed_seed(model, seed)

    listeners = keras.callbacks.CallbackList(
        callbacks,
        add_history=True,
        add_progbar=verbose != 0,
        model=model,
        verbose=verbose,
        epochs=epochs,
        steps=feed.steps,
    )
    model.stop_training = False
    # Order and noise depend on the update count, so a resumed or a second fit goes on from there.
    step = batches_done(model.optimizer)
    logs: dict[str, Any] = {}
    listeners.on_train_begin()
    for epoch in range(initial_epoch, epochs):
        if model.stop_training:
            break
        listeners.on_epoch_begin(epoch)
        first = step
        blocks = feed.blocks(epoch, np.random.default_rng([seed, step]) if shuffle else None)
        if logs_batches:  # TensorBoard takes each call for one batch.
            blocks = (part for block in blocks for part in block.split(model.steps_per_execution))
        for block in blocks:
            listeners.on_train_batch_begin(step - first)
            done, logs = train.run(block, seed, step, fresh=step == first)
            step += done
            listeners.on_train_batch_end(step - first - 1, logs)
            if model.stop_training:
                break
        if validate and _is_due(epoch + 1, validation_freq):
            logs = {**logs, **validate(listeners)}
        listeners.on_epoch_end(epoch, logs)
    if step:
        with model.distribute_strategy.scope():
            model.optimizer.finalize_variable_values(model.trainable_weights)
    listeners.on_train_end(logs)
    return model.history


def build_for(model: keras.Model, x: Any, y: Any, batch_size: int | None) -> None:
    """Makes all the weights that `fit` would, without training."""
    _check(model, [])
    data = arguments.as_dataset_rows(x, batch_size)
    rows = _columns(model, x, y) if data is None else data
    _build(model, _feed(model, rows, batch_size, steps=1, training=True))


def agreed_seed(model: keras.Model, seed: int | None) -> int:
    """Returns `seed`, or without one, a seed that is the same on every worker."""
    if seed is not None:
        return require_count("seed", seed, minimum=0)
    if isinstance(model, InspectingModel):
        return model.shuffle_seed()
    return sum_over_replicas(model.distribute_strategy, noise.resolve_seed(None))


class _Validation:
    """Runs `test_step` over the validation data."""

    def __init__(
        self,
        model: keras.Model,
        data: Any,
        batch_size: int | None,
        training_batch_size: int | None,
        steps: int | None,
    ) -> None:
        usual_size = batch_size or training_batch_size
        if (rows := arguments.as_dataset_rows(data, usual_size)) is not None:
            self._feed = _feed(model, rows, batch_size, steps, training=False)
        else:
            # `Model.fit` reads a list as (x, y) too.
            parts = data if isinstance(data, tuple | list) and len(data) <= 3 else (data,)
            columns = _columns(model, *parts)
            # Other models may need far more memory for a row, or keep a state for each.
            if batch_size is None and steps is None and is_dense(model):
                usual_size = tf.nest.flatten(columns)[0].inference_batch_size
            self._feed = _feed(model, columns, usual_size, steps, training=False)
        # It runs too seldom to repay XLA's compile time.
        self._steps = Steps(model, self._feed, training=False)
        next(self._feed.blocks(0, None))  # So that bad rows are refused before any training.

    def __call__(self, listeners: keras.callbacks.CallbackList) -> dict[str, Any]:
        listeners.on_test_begin()
        step = 0
        logs: dict[str, Any] = {}
        for block in self._feed.blocks(0, None):
            listeners.on_test_batch_begin(step)
            done, logs = self._steps.run(block, 0, step, fresh=not step)
            step += done
            listeners.on_test_batch_end(step - 1, logs)
        listeners.on_test_end(logs)
        return {f"val_{name}": value for name, value in logs.items()}


def _require_counts(**counts: Any) -> None:
    for name, count in counts.items():
        if count is not None:
            require_count(name, count)


def _check(model: keras.Model, callbacks: Sequence) -> None:
    if not isinstance(model, keras.Model):
        raise InputError(
            f"`fit` takes a Keras model, not a {type(model).__name__}. Put an RBM in RBMModel(rbm)."
        )
    if not getattr(model, "compiled", False) or model.optimizer is None:
        raise InputError("Call `model.compile()`, with an optimizer, before `fit`.")
    if any(isinstance(callback, keras.callbacks.BackupAndRestore) for callback in callbacks):
        raise InputError(
            "This loop cannot honour BackupAndRestore. Use DBNPretrainer.fit(checkpoint_dir=...)."
        )


def _columns(model: keras.Model, x: Any, y: Any = None, sample_weight: Any = None) -> tuple:
    """Returns checked arrays. A model may vet its labels with a `check_labels` function."""
    if isinstance(model, InspectingModel):  # Labels mean nothing to an RBM, and may be words.
        x, _, weights = arguments.as_columns(x, None, sample_weight)
        if isinstance(weights, Rows) and math.prod(weights.source.shape[1:]) != 1:
            raise InputError(
                "An RBM takes one `sample_weight` for each row, but it has the shape "
                f"{weights.source.shape}. To leave out single values, make them NaN."
            )
        return x, None, weights
    x, y, sample_weight = arguments.as_columns(x, y, sample_weight)
    if hasattr(model, "check_labels") and isinstance(y, Rows) and y.transform is None:
        for labels in y.raw_chunks():
            model.check_labels(labels)
    return x, y, sample_weight


def _feed(
    model: keras.Model, data: Any, size: int | None, steps: int | None, training: bool
) -> Feed:
    inspect = None
    if isinstance(model, InspectingModel):
        inspect = functools.partial(model.inspect, training=training)
    block_steps = model.steps_per_execution if model.steps_per_execution > 1 else None
    if isinstance(data, tuple):
        return ArrayFeed(data, size or arguments.DEFAULT_BATCH_SIZE, steps, inspect, block_steps)
    check_labels = getattr(model, "check_labels", None)
    return DatasetFeed(data, size, steps, inspect, block_steps, check_labels)


class _DryRun(keras.Operation):
    """Traces a function, which makes its weights but computes nothing."""

    def call(self, function: Callable, data: Any) -> None:
        function(data)

    def trace(self, function: Callable, data: Any) -> None:
        try:
            self.compute_output_spec(function, data)
        except Exception as error:  # Keras's wrapping blames this class for the model's error.
            raise error.__context__ or error from None


def _build(model: keras.Model, feed: Feed) -> None:
    """Makes the weights of the model, its metrics and its optimizer, which saves a trace."""
    if has_current_steps(model):
        return
    transforms = tuple(column.transform for column in feed.columns)
    x, y, weights = transformed(feed.peek(), transforms, noise.key(0))
    is_rbm = isinstance(model, InspectingModel)
    with model.distribute_strategy.scope():
        if is_rbm:
            if not model.built:
                model.build((None, *x.shape[1:]))
        elif type(model).call is not keras.Model.call:  # A GAN may have only a `train_step`.
            if model.loss is not None and y is not None:
                batch = keras.utils.pack_x_y_sample_weight(x, y, weights)
                _DryRun().trace(model.test_step, batch)
            elif not model.built:
                _DryRun().trace(model, x)
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)


def _is_due(epoch: int, frequency: int | Sequence[int]) -> bool:
    return epoch in frequency if isinstance(frequency, Sequence) else epoch % frequency == 0
