"""A Keras model that trains one RBM."""

import contextlib
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import training
from keras_dbn.callbacks import StopOnFailure
from keras_dbn.errors import InputError
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import ConditionalRBM, RBMLayer, learning
from keras_dbn.layers.batch import Batch
from keras_dbn.models.monitor import Monitor
from keras_dbn.models.stack import Stack
from keras_dbn.training.arguments import dense, rows_of
from keras_dbn.training.steps import InspectingModel

SHARED_RATE = 0.003  # Adam's, for a convolution.


def default_learning_rate(rbm: RBMLayer) -> float:
    """Returns a rate for SGD with momentum 0.9 that suits the RBM's units."""
    rate = min(rbm.visible.learning_rate, rbm.hidden.learning_rate)
    width = rbm.units if rbm.coupling.is_shared else rbm.hidden_width or rbm.units
    if rbm.sampler.state_shape(width) is not None:
        rate = min(rate, 0.005)  # Persistent chains must keep up with the weights.
    # Nothing saturates an unbounded visible mean, and its curvature grows with the hidden width.
    return rate * min(1, 400 / width) if rbm.visible.unbounded else rate


def default_optimizer(rbm: RBMLayer, learning_rate: Any = None, momentum: float = 0.9) -> Any:
    """Returns SGD with momentum. For unbounded units it clips the gradients that outliers cause."""
    positions = rbm.hidden.width / rbm.hidden.base().width if rbm.built else 1.0
    return keras.optimizers.SGD(
        default_learning_rate(rbm) if learning_rate is None else learning_rate,
        momentum=momentum,
        clipvalue=positions if rbm.visible.unbounded or rbm.hidden.unbounded else None,
        # Keras would number the name, and TensorFlow keeps a kernel for every variable name.
        name="sgd",
    )


@keras.saving.register_keras_serializable(package="keras_dbn")
class RBMModel(Stack, InspectingModel):
    """Trains an RBM by its objective, with any Keras optimizer.

    The logged `loss` is the mean-field reconstruction error: squared, per observed unit. Discrete
    units also log `pseudo_log_likelihood`. In training, both are estimated from the first 512
    rows of the epoch and every 16th batch after them.

    Example:
        >>> model = RBMModel(RBMLayer(16))
        >>> model.compile()
        >>> history = model.fit(np.eye(8), epochs=3, verbose=0)
    """

    _has_gaps: bool | None = None  # Known only while `kd.fit` traces a step.

    def __init__(self, rbm: RBMLayer, **kwargs: Any) -> None:
        if not isinstance(rbm, RBMLayer):
            raise InputError(f"RBMModel takes an RBM layer, not {rbm!r}.")
        super().__init__([rbm], **kwargs)

    def _add_state(self) -> None:
        self._monitor = Monitor(self.rbm)

    @property
    def rbm(self) -> RBMLayer:
        return self.rbms[0]

    @property
    def metrics(self) -> list[keras.Metric]:
        return [self._monitor] if self.compiled else []

    def compile(self, optimizer: Any = None, **kwargs: Any) -> None:
        """Configures training. Without an optimizer, it is SGD at a rate that suits the units.

        A convolution gets Adam, since its gradient is a sum over any number of positions.
        """
        for name in ("loss", "loss_weights", "metrics", "weighted_metrics"):
            if kwargs.get(name) is not None:
                raise InputError(f"An RBM has its own objective and metrics, so drop `{name}`.")
        with self.distribute_strategy.scope():
            if optimizer is None and self.rbm.coupling.is_shared:
                optimizer = keras.optimizers.Adam(SHARED_RATE, name="adam")
            super().compile(
                default_optimizer(self.rbm) if optimizer is None else optimizer, **kwargs
            )
        self.allows_xla = bool(kwargs.get("jit_compile", "auto"))

    def get_compile_config(self) -> dict[str, Any]:
        # Keras saves what "auto" came to, which on a CPU would read as a refusal of XLA.
        config = super().get_compile_config()
        return config and config | {"jit_compile": "auto" if self.allows_xla else False}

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
        """Trains through `kd.fit`, and raises `TrainingFailed` on divergence or collapse."""
        callbacks = tf.nest.flatten(callbacks or [])
        if is_conditional := isinstance(self.rbm, ConditionalRBM):
            with self.distribute_strategy.scope():
                x = self.rbm.as_rows(x).numpy()
            if kwargs.get("validation_data") is not None:
                kwargs["validation_data"] = self.rbm.as_rows(kwargs["validation_data"]).numpy()
        if not any(isinstance(callback, StopOnFailure) for callback in callbacks):
            # Hidden units that fade are no failure where the context explains the data.
            inputs = None if is_conditional else rows_of(x, batch_size).sample(256)
            callbacks.insert(0, StopOnFailure(inputs))
        return training.fit(self, x, y, batch_size, epochs, verbose, callbacks, *args, **kwargs)

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        batch_size: int | None = None,
        verbose: int | str = "auto",
        sample_weight: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        """Returns the reconstruction error and the other figures, as `Model.evaluate` does."""
        x, batch_size = self._prepared(x, batch_size, args or kwargs.get("steps"))
        # Labels mean nothing to an RBM, but Keras drops the weights if there is no `y`.
        y = sample_weight
        return super().evaluate(x, y, batch_size, verbose, sample_weight, *args, **kwargs)

    def reconstruct(self, inputs: Any) -> tf.Tensor:
        return self.rbm.reconstruct(inputs)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        rows, weights = self._unpack(data)
        rbm, rows = self.rbm.machine_for(rows)
        replicas = self.distribute_strategy.num_replicas_in_sync
        learning.refuse_gaps_in_persistent_chains(rbm, self._has_gaps)
        # An optimizer that rescales each weight's step would put the biases out of step.
        centered = rbm.centered and isinstance(self.optimizer, keras.optimizers.SGD)

        def gradients_of(rows: tf.Tensor, weights: Any, key: tf.Tensor, chains: Any) -> tuple:
            batch = Batch.of(rbm, rows, weights, self._has_gaps is not False)
            draw = learning.draw_negative(rbm, batch, key, chains)
            # The replicas' gradients are summed.
            scale = self.optimizer.scale_loss(tf.constant(1 / replicas, rbm.dtype))
            gradients = learning.gradients(rbm, key, batch, draw, scale, centered)
            return gradients, batch, draw.state, dict(draw.logs)

        if (
            replicas > 1 and not rbm.coupling.is_shared
        ):  # Then the loop around this step is a plain graph.
            gradients_of = tf.function(gradients_of, jit_compile=True, autograph=False)
        gradients, batch, chains, logs = gradients_of(rows, weights, *learning.replica_state(rbm))
        scores = self._monitor.record(rbm, batch, logs)
        # Unless the update waits for the monitor, XLA copies the kernel in every step. It drops
        # control dependencies, so the wait is a zero that is computed from the scores.
        wait = tf.cast(0 * scores.weight, rbm.dtype)
        learning.advance(rbm, chains)
        self.optimizer.apply([gradient + wait for gradient in gradients], rbm.trainable_weights)
        return self._monitor.result()

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        rows, weights = self._unpack(data)
        rbm, rows = self.rbm.machine_for(rows)
        self._monitor.record(rbm, Batch.of(rbm, rows, weights, self._has_gaps is not False))
        results = self._monitor.result().items()
        return {name: value for name, value in results if name not in self.rbm.sampler.log_names}

    def inspect(self, x: np.ndarray, training: bool) -> bool:
        self.rbm.check(x)
        has_gaps = bool(np.isnan(x.max()))
        if training:
            learning.refuse_gaps_in_persistent_chains(self.rbm, has_gaps)
        return has_gaps

    @contextlib.contextmanager
    def inspected(self, has_gaps: bool) -> Iterator[None]:
        self._has_gaps = has_gaps
        try:
            yield
        finally:
            self._has_gaps = None

    def shuffle_seed(self) -> int:
        seed, _ = self.rbm.noise_state.numpy()
        return int(seed)

    def get_config(self) -> dict[str, Any]:
        rbm = keras.saving.serialize_keras_object(self.rbm)
        return with_format({"rbm": rbm, "name": self.name, "trainable": self.trainable})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "RBMModel":
        config = without_format(config, f"The stored {cls.__name__}")
        return cls(**{**config, "rbm": keras.saving.deserialize_keras_object(config["rbm"])})

    def _unpack(self, data: Any) -> tuple[tf.Tensor, Any]:
        x, _, weights = keras.utils.unpack_x_y_sample_weight(data)
        rows = self.rbm.as_rows(dense(x))
        if self._has_gaps is None and not self.jit_compile and tf.is_symbolic_tensor(rows):
            # Keras's own loop has not shown us the data, so each batch is checked as it comes.
            with tf.control_dependencies([tf.numpy_function(self.rbm.check, [rows], [])]):
                rows = tf.identity(rows)
        return rows, weights
