"""Running a model's own step over a block of batches, in one call."""

import abc
import contextlib
import functools
import itertools
import math
import threading
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.compiled import compiled_once, store_of
from keras_dbn.errors import InputError
from keras_dbn.training.executables import shared_call
from keras_dbn.training.executor import ops_in_turn
from keras_dbn.training.feeds import PADDING, Block, Feed, map_present
from keras_dbn.training.patches import (
    adjusted_gradients,
    keyed_noise,
    layers_of,
    no_idle_reduction,
)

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


class Steps:
    """A model's `train_step` or `test_step`, compiled for the blocks of one feed."""

    def __init__(self, model: keras.Model, feed: Feed, training: bool, xla: bool = False) -> None:
        self._model, self._feed, self._training = model, feed, training
        self._pads = isinstance(model, InspectingModel)
        self._replicas = model.distribute_strategy.num_replicas_in_sync
        # Across replicas, the optimizer cannot be compiled.
        self._xla = xla and self._replicas == 1
        self._xla &= all(layer.supports_jit for layer in layers_of(model))
        self._calls: dict[tuple, Any] = {}
        self._transforms = tuple(column.transform for column in feed.columns)

        # `compile` makes new metrics, and with them the old functions are out of date.
        store = store_of(model)
        current = (model.optimizer, *model.metrics, *model.trainable_weights)
        if list(map(id, store.get("compiled_for", ()))) != list(map(id, current)):
            store.clear()
            store["compiled_for"] = current

    def run(self, block: Block, seed: int, step: int, fresh: bool) -> tuple[int, dict[str, Any]]:
        """Runs a block from the overall `step` on, and returns its number of steps and the logs.

        With `fresh`, the metrics are reset first.
        """
        model = self._model
        if fresh and self._replicas > 1:
            model.reset_metrics()
        done, logs = 0, {}
        for order, steps, share in self._parts(block):
            counters = np.array([seed, step + done, steps, fresh and not done], "int64")
            with contextlib.nullcontext() if self._xla or self._replicas > 1 else ops_in_turn():
                logs = self._call(block, tf.constant(order), tf.constant(counters), share)
            done += steps
        logs = {name: value.numpy() for name, value in logs.items()}
        return done, {name: value if value.ndim else float(value) for name, value in logs.items()}

    def _call(self, block: Block, order: tf.Tensor, counters: tf.Tensor, share: Any) -> dict:
        name = (self._training, block.has_gaps, self._transforms)
        function: Any = functools.partial(_run_block, self._model, *name)
        if self._model.run_eagerly or tf.config.functions_run_eagerly():
            return function(block.data, order, counters, share)
        function = compiled_once(self._model, (*name, self._xla), function, self._xla)
        if self._xla:
            # Looking a trace up costs as much as ten small steps.
            leaves = [leaf for leaf in tf.nest.flatten(block.data) if leaf is not None]
            form = (block.has_gaps, share, *(tuple(each.shape) for each in (order, *leaves)))
            if form not in self._calls:
                self._calls[form] = shared_call(function, block.data, order, counters, share)
            return self._calls[form](block.data, order, counters, share)
        if self._training and not self._pads and self._replicas == 1:
            share = tf.constant(share, tf.float32)
            has_short_batch = block.length % block.order.shape[1]
            if has_short_batch and not function.experimental_get_tracing_count():
                # Tracing is most of a short fit, and one graph can serve batches of every size.
                data = map_present(_of_any_length, block.data)
                any_order = tf.TensorSpec([None, None], order.dtype)
                function.get_concrete_function(data, any_order, counters, share)
        return function(block.data, order, counters, share)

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
    cooperative = isinstance(model, InspectingModel)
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
        if cooperative:
            given = 1 if weights is None else tf.reshape(tf.cast(weights, tf.float32), [-1])
            weights = tf.cast(rows != PADDING, tf.float32) * given
        step = model.train_step if training else model.test_step
        # Keras's packing drops the weights if there is no `y`.
        batch = keras.utils.pack_x_y_sample_weight(x, y) if weights is None else (x, y, weights)
        with no_idle_reduction(replicas):
            logs = step(batch)
        tracked = model.get_metrics_result()
        # As in `Model.fit`, a step that logs anything but its metrics is taken at its word.
        if not cooperative and tracked.keys() != logs.keys():
            tracked = {}
        loose = {name: tf.cast(logs[name], tf.float32) for name in logs if name not in tracked}
        shapes.update({name: loose[name].shape if name in loose else None for name in logs})
        return _packed(loose)

    def advance(index: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        key = noise.fold(noise.key(seed), first_step + tf.cast(index, tf.int64))
        loose = strategy.run(replica_step, (order[index], key))
        return index + 1, strategy.experimental_local_results(loose)[0]

    if replicas == 1:
        tf.cond(fresh > 0, model.reset_metrics, lambda: None)
    with contextlib.ExitStack() as stack:
        stack.enter_context(keyed_noise(model, lambda: next(current.keys)))
        stack.enter_context(adjusted_gradients(model.optimizer, share, replicas))
        if isinstance(model, InspectingModel):
            stack.enter_context(model.inspected(has_gaps))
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
