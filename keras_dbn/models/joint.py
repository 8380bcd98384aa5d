"""What the models share that train several layers, or a label, in one update."""

import json
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_dbn import noise, training
from keras_dbn.callbacks import StopOnFailure
from keras_dbn.errors import InputError
from keras_dbn.layers import RBMLayer, learning
from keras_dbn.serving import Tensors
from keras_dbn.training.arguments import dense, rows_of
from keras_dbn.unit_types import Bernoulli

RATE = 0.001


class JointModel(keras.Model):
    """A model whose update is the gradient of `_loss`. The lowest RBM keeps its noise."""

    _log_names: tuple[str, ...] = ("loss",)

    @property
    def _bottom(self) -> RBMLayer:
        raise NotImplementedError

    def _loss(
        self, key: noise.Key, rows: tf.Tensor, y: Any, shares: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        """Advances any chains, and returns the loss and each row's figures for the logs."""
        raise NotImplementedError

    def _figures(self, rows: tf.Tensor, y: Any) -> Tensors:
        """Returns those figures alone. NaN leaves a row out of one."""
        raise NotImplementedError

    def _apply(self, gradients: list[tf.Tensor]) -> None:
        self.optimizer.apply(gradients, self.trainable_weights)

    def _add_state(self) -> None:
        self._logs = [keras.metrics.Mean(name=name) for name in self._log_names]

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self._logs) if self.compiled else []

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        """Configures training. Without an optimizer, it is Adam at a rate of 0.001."""
        kind = type(self).__name__
        for name in ("loss", "loss_weights", "metrics", "weighted_metrics"):
            if kwargs.get(name) is not None:
                raise InputError(f"{kind} has its own objective and metrics, so drop `{name}`.")
        if self.distribute_strategy.num_replicas_in_sync > 1:
            raise InputError(f"{kind} trains on one device. Make it outside the strategy's scope.")
        super().compile(optimizer or keras.optimizers.Adam(RATE, name="adam"), **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built:
            self.optimizer.build(self.trainable_variables)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        epochs: int = 1,
        verbose: int | str = "auto",
        callbacks: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> keras.callbacks.History:
        """Trains through `kd.fit`, and raises `TrainingFailed` on divergence."""
        self._check(x, batch_size, training=True)
        callbacks = tf.nest.flatten(callbacks or [])
        if not any(isinstance(callback, StopOnFailure) for callback in callbacks):
            callbacks.insert(0, StopOnFailure(name=type(self).__name__))
        kwargs.setdefault("seed", int(self._bottom.noise_state.numpy()[0]))
        return training.fit(self, x, y, batch_size, epochs, verbose, callbacks, *args, **kwargs)

    def train_step(self, data: Any) -> Tensors:
        rows, y, weights = self._unpack(data)
        key, _ = learning.replica_state(self._bottom)
        with tf.GradientTape() as tape:
            loss, figures = self._loss(
                key, rows, y, weights / tf.cast(tf.size(weights), rows.dtype)
            )
            loss = self.optimizer.scale_loss(loss + sum(self.losses))
        variables = [weight.value for weight in self.trainable_weights]
        self._apply(tape.gradient(loss, variables, unconnected_gradients="zero"))
        learning.advance(self._bottom, None)
        return self._logged(figures, weights)

    def test_step(self, data: Any) -> Tensors:
        rows, y, weights = self._unpack(data)
        return self._logged(self._figures(rows, y), weights)

    def _check(self, x: Any, batch_size: int | None, training: bool) -> None:
        """Builds the model and refuses bad rows, as a graph cannot. Of a data set it sees a few."""
        rows = rows_of(x, batch_size)
        if not self.built:
            self.build((None, *rows.sample(1).shape[1:]))
        for chunk in [rows.sample(256)] if rows.is_dataset else rows.chunks():
            self._check_rows(self._bottom.as_rows(chunk), training)

    def _check_rows(self, rows: tf.Tensor, training: bool) -> None:
        """Refuses rows that lie in the visible units' domain, but that the model cannot take."""

    def _unpack(self, data: Any) -> tuple[tf.Tensor, Any, tf.Tensor]:
        x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
        rows = self._bottom.as_rows(dense(x))
        weights = tf.ones_like(rows[:, 0]) if weights is None else tf.cast(weights, rows.dtype)
        return rows, y, tf.reshape(weights, [-1])

    def _logged(self, figures: Tensors, weights: tf.Tensor) -> Tensors:
        for metric in self._logs:
            values = figures[metric.name]
            counts = ~tf.math.is_nan(values)
            metric.update_state(tf.where(counts, values, 0), tf.where(counts, weights, 0))
        return self.get_metrics_result()


def require_binary_layers(kind: str, rbms: Sequence[RBMLayer]) -> None:
    """Refuses a stack that is not dense, or has other units than Bernoulli ones above its data."""
    for depth, rbm in enumerate(rbms):
        if not rbm.kernel_is_matrix or rbm.overrides("free_energy"):
            raise InputError(f"{kind} needs dense RBMs of the usual energy, unlike '{rbm.name}'.")
        for side in (rbm.hidden, rbm.visible)[: 2 if depth else 1]:
            if type(side) is not Bernoulli:
                raise InputError(
                    f"{kind} needs Bernoulli units in every hidden layer, but '{rbm.name}' has "
                    f"{type(side).__name__} ones."
                )


def remade(rbm: RBMLayer, **changes: Any) -> RBMLayer:
    """Returns an RBM with a copy of a built one's weights, and with some other arguments."""
    serialized = {name: keras.saving.serialize_keras_object(changes[name]) for name in changes}
    config = json.loads(json.dumps(rbm.get_config() | serialized), object_hook=_unshared)
    copy = RBMLayer.from_config(config)
    copy.build((None, *rbm.row_shape))
    for ours, theirs in zip(_parameters(copy), _parameters(rbm), strict=True):
        ours.assign(theirs)
    return copy


def _unshared(config: dict[str, Any]) -> dict[str, Any]:
    """While a file is loaded, Keras would hand two copies the same pieces."""
    return {name: value for name, value in config.items() if name != "shared_object_id"}


def _parameters(rbm: RBMLayer) -> list[keras.Variable]:
    return [rbm.kernel, *rbm.visible.weights, *rbm.hidden.weights]
