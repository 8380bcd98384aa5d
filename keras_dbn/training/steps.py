"""Running a model's own step over a block of batches, in one call."""

import abc
import contextlib
import functools
import itertools
import threading
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.compiled import compiled_once, store_of
from keras_dbn.training.feeds import PADDING, Block, Feed, map_present
from keras_dbn.training.tracing import keyed_dropout, layers_of, scaled_gradients

_MOST_LOGS = 16  # Of those that a custom step returns besides its metrics.


class Cooperative(abc.ABC):
    """A model that lets the loop check its inputs, and for which a row of weight 0 is absent."""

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

    def __init__(self, model: keras.Model, feed: Feed, training: bool) -> None:
        self._model, self._feed, self._training = model, feed, training
        self._pads = isinstance(model, Cooperative)
        self._replicas = model.distribute_strategy.num_replicas_in_sync
        # Validation runs too seldom to repay compiling; across replicas the optimizer cannot be.
        self._xla = training and self._replicas == 1
        self._xla &= all(layer.supports_jit for layer in layers_of(model))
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
            name = (self._training, block.has_gaps, share, self._transforms)
            function = functools.partial(_run_block, model, *name)
            if not model.run_eagerly:
                function = compiled_once(model, name, function, self._xla)  # type: ignore[assignment]
            counters = np.int64([seed, step + done, steps, fresh and not done])
            logs = function(block.data, tf.constant(order), tf.constant(counters))
            done += steps
        logs = {name: value.numpy() for name, value in logs.items()}
        return done, {name: value if value.ndim else float(value) for name, value in logs.items()}

    def _parts(self, block: Block) -> Iterator[tuple[np.ndarray, int, float]]:
        """Yields the order, the number of steps, and the share of a full batch in each step."""
        size = block.order.shape[1]
        whole, rest = divmod(block.count, size)
        if self._pads:
            yield block.order, whole + bool(rest), 1
            return
        if whole:
            yield block.order, whole, 1
        if rest:  # Padding would enter a stock model's metrics and batch statistics.
            yield block.order[whole : whole + 1, :rest], 1, rest / size


def transformed(data: Any, transforms: tuple, key: noise.Key) -> Any:
    """Applies each transform to its leaf of (x, y, sample_weight). They share the key."""
    remaining = iter(transforms)
    return map_present(lambda x: f(x, key) if (f := next(remaining, None)) else x, data)


def _run_block(
    model: keras.Model,
    training: bool,
    has_gaps: bool,
    share: float,
    transforms: tuple,
    data: Any,
    order: tf.Tensor,
    counters: tf.Tensor,
) -> dict[str, tf.Tensor]:
    seed, first_step, steps, fresh = tf.unstack(counters)
    strategy = model.distribute_strategy
    replicas = strategy.num_replicas_in_sync
    returned: dict[str, bool] = {}  # Each name in the logs, and whether a metric holds its value.

    # Replicas are traced in turn, each in a thread of its own.
    current = threading.local()

    def replica_step(rows: tf.Tensor, key: noise.Key) -> tf.Tensor:
        if replicas > 1:
            replica = tf.distribute.get_replica_context().replica_id_in_sync_group
            key = noise.fold(key, replica)
            # Where a batch does not divide, each replica takes all of it and the mean is the same.
            if rows.shape[0] % replicas == 0:
                rows = tf.gather(tf.reshape(rows, (replicas, -1)), replica)
        current.keys = (noise.fold(key, use) for use in itertools.count(1))
        batch = map_present(lambda values: tf.gather(values, tf.maximum(rows, 0)), data)
        x, y, weights = transformed(batch, transforms, noise.fold(key, 0))
        if isinstance(model, Cooperative):
            present = tf.cast(rows != PADDING, tf.float32)
            weights = present if weights is None else present * tf.cast(weights, tf.float32)
        step = model.train_step if training else model.test_step
        logs = step(keras.utils.pack_x_y_sample_weight(x, y, weights))
        tracked = model.get_metrics_result()
        returned.update({name: name in tracked for name in logs})
        loose = [tf.cast(logs[name], tf.float32) for name in logs if name not in tracked]
        return tf.pad(loose, [[0, _MOST_LOGS - len(loose)]]) if loose else tf.zeros(_MOST_LOGS)

    def advance(index: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        key = noise.fold(noise.key(seed), first_step + tf.cast(index, tf.int64))
        loose = strategy.run(replica_step, (order[index], key))
        return index + 1, strategy.experimental_local_results(loose)[0]

    if replicas == 1:
        tf.cond(fresh > 0, model.reset_metrics, lambda: None)
    with contextlib.ExitStack() as stack:
        stack.enter_context(keyed_dropout(model, lambda: next(current.keys)))
        stack.enter_context(scaled_gradients(model.optimizer, share))
        if isinstance(model, Cooperative):
            stack.enter_context(model.inspected(has_gaps))
        start, stop = (0, tf.zeros(_MOST_LOGS)), tf.cast(steps, tf.int32)
        _, loose = tf.while_loop(lambda i, _: i < stop, advance, start, parallel_iterations=1)
    with strategy.scope():
        results, values = model.get_metrics_result(), iter(tf.unstack(loose))
    return {name: results[name] if tracked else next(values) for name, tracked in returned.items()}
