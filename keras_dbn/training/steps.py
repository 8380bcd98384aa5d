"""Running a model's own step over a block of batches, in one call."""

import abc
import contextlib
import functools
import itertools
import math
import threading
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.compiled import compiled_once, store_of
from keras_dbn.errors import InputError
from keras_dbn.training import patches
from keras_dbn.training.executables import shared_call
from keras_dbn.training.executor import call_in_turn
from keras_dbn.training.feeds import PADDING, Block, Feed, map_present

_MOST_LOGS = 128  # Numbers that a custom step may return besides its metrics.


class InspectingModel(abc.ABC):
    """A model that lets the loop check its inputs, and for which a row of weight 0 is absent."""

    allows_xla = True

    @abc.abstractmethod
    def inspect(self, x: np.ndarray, training: bool) -> bool:
        """Refuses bad inputs, and says whether they have gaps."""

    @abc.abstractmethod
    def inspected(self, has_gaps: bool) -> contextlib.AbstractContextManager:
        """Tells the steps traced inside it what `inspect` found."""

    @abc.abstractmethod
    def shuffle_seed(self) -> int:
        """Returns the seed of the row order."""


def is_dense(model: keras.Model) -> bool:
    """Returns whether a model has no convolutional, attention or recurrent kernel.

    Weights show them at any depth, and in layers of the user's own, with nothing to trace.
    """
    return not any(
        weight.name == "recurrent_kernel"
        or (weight.ndim > 2 and (weight.trainable or "kernel" in weight.name))
        for weight in model.weights
    )


def has_current_steps(model: keras.Model) -> bool:
    """Returns whether `Steps` were made for a model since it was last compiled or frozen."""
    known = store_of(model).get("compiled_for", ())
    return list(map(id, known)) == list(map(id, _compiled_state(model)))


def _compiled_state(model: keras.Model) -> tuple:
    return model.optimizer, *model.metrics, *model.trainable_weights


class Steps:
    """A model's `train_step` or `test_step`, compiled for the blocks of one feed."""

    def __init__(
        self, model: keras.Model, feed: Feed, training: bool, jit_compile: bool | str = False
    ) -> None:
        self._model, self._training = model, training
        self._pads = isinstance(model, InspectingModel)
        self._replicas = model.distribute_strategy.num_replicas_in_sync
        self._calls: dict[tuple, Callable] = {}
        self._transforms = tuple(column.transform for column in feed.columns)
        if not has_current_steps(model):
            store_of(model).clear()
            store_of(model)["compiled_for"] = _compiled_state(model)

        self._is_auto = jit_compile == "auto"
        if self._is_auto:
            # On a CPU, XLA's convolutions are up to 75 times slower in a loop, and recurrent and
            # attention layers take it seconds to compile. There Keras's own choice is False.
            suits = is_dense(model) or model.jit_compile
            jit_compile = suits and "XLA failed" not in store_of(model)
        # Across replicas, the optimizer cannot be compiled.
        self._xla = bool(jit_compile) and self._replicas == 1
        self._xla &= all(layer.supports_jit for layer in patches.layers_of(model))

    def run(self, block: Block, seed: int, step: int, fresh: bool) -> tuple[int, dict[str, Any]]:
        """Runs a block from the overall `step` on, and returns its number of steps and the logs.

        With `fresh`, the metrics are reset first.
        """
        if fresh and self._replicas > 1:
            self._model.reset_metrics()
        done, logs = 0, {}
        for order, steps, share in self._parts(block):
            counters = np.array([seed, step + done, steps, fresh and not done], "int64")
            logs = self._call(block, tf.constant(order), tf.constant(counters), share)
            done += steps
        logs = {name: value.numpy() for name, value in logs.items()}
        return done, {name: value if value.ndim else float(value) for name, value in logs.items()}

    def _call(self, block: Block, order: tf.Tensor, counters: tf.Tensor, share: Any) -> dict:
        leaves = [leaf for leaf in tf.nest.flatten(block.data) if leaf is not None]
        form = (self._xla, block.has_gaps, share, *(tuple(each.shape) for each in (order, *leaves)))
        if self._training and not (self._xla or self._pads or self._replicas > 1):
            share = tf.constant(share, tf.float32)  # So that short batches need no other trace.
        if form not in self._calls:  # Looking a trace up costs as much as ten small steps.
            self._calls[form] = self._traced(block, order, counters, share)
        try:
            return self._calls[form](block.data, order, counters, share)
        except tf.errors.OpError:
            if not (self._xla and self._is_auto):
                raise
        # Only compiling shows that XLA lacks an op, such as a lookup. No weight has changed yet.
        store_of(self._model)["XLA failed"] = True
        self._xla = False
        return self._call(block, order, counters, share)

    def _traced(self, block: Block, order: tf.Tensor, counters: tf.Tensor, share: Any) -> Callable:
        name = (self._training, block.has_gaps, self._transforms)
        function: Any = functools.partial(_run_block, self._model, *name)
        if self._model.run_eagerly or tf.config.functions_run_eagerly():
            return function
        function = compiled_once(self._model, (*name, self._xla), function, self._xla)
        if self._xla:
            return shared_call(function, block.data, order, counters, share)
        data = block.data
        if tf.is_tensor(share) and block.length % block.order.shape[1]:
            # Tracing is most of a short fit, and one graph can serve batches of every size.
            data = map_present(_of_any_length, data)
            order = tf.TensorSpec([None, None], order.dtype)
        if self._replicas == 1 and is_dense(self._model):  # The others take twice as long in turn.
            return call_in_turn(function, data, order, counters, share)
        function.get_concrete_function(data, order, counters, share)
        return function

    def _parts(self, block: Block) -> Iterator[tuple[np.ndarray, int, float]]:
        """Yields the order, the number of steps, and the share of a full batch in each step."""
        size = block.order.shape[1]
        whole, rest = divmod(block.length, size)
        if self._pads:
            yield block.order, whole + bool(rest), 1
            return
        if whole:
            yield block.order, whole, 1
        if rest:  # Padding would enter a stock model's metrics and batch statistics.
            yield block.order[whole : whole + 1, :rest], 1, rest / size


def _of_any_length(values: tf.Tensor) -> tf.TensorSpec:
    return tf.TensorSpec([None, *values.shape[1:]], values.dtype)


def batches_done(optimizer: keras.Optimizer) -> int:
    """Returns the number of batches that an optimizer has seen."""
    optimizer = patches.unscaled(optimizer)
    # With gradient accumulation `iterations` counts updates, and the first variable counts batches.
    accumulates = optimizer.gradient_accumulation_steps
    return int((optimizer.variables[0] if accumulates else optimizer.iterations).numpy())


def transformed(data: Any, transforms: tuple, key: noise.Key) -> Any:
    """Applies each transform to its leaf of (x, y, sample_weight). They share the key."""
    remaining = iter(transforms)
    return map_present(lambda x: f(x, key) if (f := next(remaining, None)) else x, data)


def _run_block(
    model: keras.Model,
    training: bool,
    has_gaps: bool,
    transforms: tuple,
    data: Any,
    order: tf.Tensor,
    counters: tf.Tensor,
    share: float | tf.Tensor,
) -> dict[str, tf.Tensor]:
    seed, first_step, steps, fresh = tf.unstack(counters)
    strategy = model.distribute_strategy
    replicas = strategy.num_replicas_in_sync
    inspecting = isinstance(model, InspectingModel)
    shapes: dict[str, Any] = {}  # Of each value in the logs; None where a metric holds it.

    # Replicas are traced in turn, each in a thread of its own.
    current = threading.local()

    def replica_step(rows: tf.Tensor, key: noise.Key) -> tf.Tensor:
        if replicas > 1:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            key = noise.fold(key, replica)
            # A batch that cannot be shared goes whole to each replica, which gives the same mean.
            if rows.shape[0] % replicas == 0:
                rows = tf.gather(tf.reshape(rows, (replicas, -1)), replica)
            elif not training and rows.shape[0] > replicas:
                rows = rows[replica::replicas]
        current.keys = (noise.fold(key, use) for use in itertools.count(1))
        batch = map_present(lambda values: tf.gather(values, tf.maximum(rows, 0)), data)
        x, y, weights = transformed(batch, transforms, noise.fold(key, 0))
        if inspecting:
            given = 1 if weights is None else tf.reshape(tf.cast(weights, tf.float32), [-1])
            weights = tf.cast(rows != PADDING, tf.float32) * given
        step = model.train_step if training else model.test_step
        # Keras's packing drops the weights if there is no `y`.
        batch = keras.utils.pack_x_y_sample_weight(x, y) if weights is None else (x, y, weights)
        logs = step(batch)
        tracked = model.get_metrics_result()
        # As in `Model.fit`, a step that logs anything but its metrics is taken at its word.
        if not inspecting and tracked.keys() != logs.keys():
            tracked = {}
        loose = {name: tf.cast(logs[name], tf.float32) for name in logs if name not in tracked}
        shapes.update({name: loose[name].shape if name in loose else None for name in logs})
        return _packed(loose)

    def advance(index: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        key = noise.fold(noise.key(seed), first_step + tf.cast(index, tf.int64))
        with (
            patches.keyed_noise(model, lambda: next(current.keys)),
            patches.adjusted_gradients(model.optimizer, share, replicas),
        ):
            loose = strategy.run(replica_step, (order[index], key))
        return index + 1, strategy.experimental_local_results(loose)[0]

    if replicas == 1:
        tf.cond(fresh > 0, model.reset_metrics, lambda: None)
    with model.inspected(has_gaps) if inspecting else contextlib.nullcontext():
        start, stop = (0, tf.zeros(_MOST_LOGS)), tf.cast(steps, tf.int32)
        _, loose = tf.while_loop(lambda i, _: i < stop, advance, start, parallel_iterations=1)
    with strategy.scope():
        results = model.get_metrics_result()
    for name, shape in shapes.items():
        if shape is not None:
            size = math.prod(shape)
            results[name], loose = tf.reshape(loose[:size], shape), loose[size:]
    return {name: results[name] for name in shapes}


def _packed(logs: dict[str, tf.Tensor]) -> tf.Tensor:
    """Returns the replicas' mean logs in one vector, whose shape the loop knows beforehand."""
    if not logs:
        return tf.zeros(_MOST_LOGS)
    values = tf.concat([tf.reshape(value, [-1]) for value in logs.values()], 0)
    if (size := values.shape[0]) is None or size > _MOST_LOGS:
        raise InputError(
            f"A step may log up to {_MOST_LOGS} numbers of a fixed shape, which {list(logs)} "
            "exceed. Keep them in Keras metrics, and return model.get_metrics_result()."
        )
    padded = tf.pad(values, [[0, _MOST_LOGS - size]])
    return tf.distribute.get_replica_context().all_reduce("mean", padded)
