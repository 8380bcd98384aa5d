"""Training several copies of a dense network in one step, each without its own fold of the rows."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.models.margin import handicapped
from keras_dbn.models.targets import Classifier

NO_FOLD = -1
REACH = 2.5  # In standard deviations. Further out, a network's guesses run wild.
_SCALE_RATE = 4.0  # How many times faster than a weight an input's scale learns.
_AVERAGED_SHARE = 0.1  # Of the updates so far, about as many make up the running average.

Weights = list[tuple[np.ndarray, np.ndarray]]
"""Each dense layer's kernels, (members, inputs, units), and biases, (members, units)."""


class Members(keras.Model):
    """Trains `count` networks like the compiled `network`, on the targets (y, fold).

    Member m learns from the rows whose fold is not m. A row is validated by the member that left
    it out, or by all of them if it has `NO_FOLD`. Each member also learns a scale for each input,
    and answers by a running average of its weights. It sees the first `clipped` inputs only
    within `REACH`. Only the result is stored: see `averaging`.
    """

    def __init__(
        self, network: keras.Sequential, count: int, clipped: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.network, self.count, self.clipped = network, count, clipped
        self.network.trainable = False
        self.width = self._dense_layers[0].kernel.shape[0]
        shapes = {"scales": (count, self.width)}
        for layer in self._dense_layers:
            # As matrices, since more axes would mark the model as one that XLA is slow on.
            shapes[f"{layer.name}_kernel"] = (count * layer.units, layer.kernel.shape[0])
            shapes[f"{layer.name}_bias"] = (count, layer.units)
        new = {"initializer": "zeros", "autocast": False, "aggregation": "only_first_replica"}
        self.current = [self.add_weight(shape, name=name, **new) for name, shape in shapes.items()]
        self.averages = [
            self.add_weight(shape, name=f"mean_{name}", trainable=False, **new)
            for name, shape in shapes.items()
        ]
        self.anchors = [  # What each kernel is a departure from, and so what its decay leads to.
            self.add_weight(
                each.kernel.shape[::-1], name=f"anchor_{each.name}", trainable=False, **new
            )
            for each in self._dense_layers
        ]
        self.decay = self.add_weight((), name="decay", trainable=False, **new)
        self.means = [keras.metrics.Mean(name="loss")]
        if isinstance(network, Classifier):
            self.means.append(keras.metrics.Mean(name="accuracy"))
        self.built = True

    @property
    def metrics(self) -> list[keras.Metric]:
        return list(self.means)

    def start_from(
        self, weights: Weights, shared: Sequence[np.ndarray] = (), decay: float = 0.0
    ) -> None:
        """Sets the members' weights, on top of any `shared` kernels of the lowest layers.

        Each update will shrink their own kernels by `decay` times the rate.
        """
        self.decay.assign(decay)
        for at, anchor in enumerate(self.anchors):
            anchor.assign(shared[at].T if at < len(shared) else np.zeros(anchor.shape))
        given = [np.full((self.count, self.width), 1 / _SCALE_RATE)]
        for kernels, biases in weights:
            given += [kernels.transpose(0, 2, 1), biases]
        for values, *variables in zip(given, self.current, self.averages, strict=True):
            for variable in variables:
                variable.assign(values.reshape(variable.shape))

    def learned(self) -> Weights:
        """Returns the members' averaged weights, with the inputs' scales in the first kernels."""
        layers = self._by_layer(self.averages)
        return [
            (kernels.numpy().transpose(0, 2, 1), biases.numpy()[..., 0])
            for kernels, biases in layers
        ]

    def call(self, x: Any) -> tf.Tensor:
        """Returns each member's outputs before any softmax, as (rows, members, outputs)."""
        return tf.transpose(self._values(self._as_input(x), self.averages, False), (2, 0, 1))

    def held_out_values(self, x: Any, folds: Any) -> tf.Tensor:
        """Returns the mean outputs, before any softmax, of the members that validate each row."""
        shares = tf.one_hot(folds, self.count) + tf.where(folds[:, None] < 0, 1 / self.count, 0.0)
        return tf.reduce_sum(self.call(x) * shares[..., None], axis=1)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        x, (y, folds) = self._as_input(data[0]), data[1]
        is_used = tf.cast(tf.reshape(folds != tf.range(self.count)[:, None], [-1]), tf.float32)
        y = tf.concat([y] * self.count, axis=0)

        def values_of(inputs: tf.Tensor) -> tf.Tensor:
            values = self._values(inputs, self.current, training=True)
            return tf.reshape(tf.transpose(values, (0, 2, 1)), (-1, values.shape[1]))

        with tf.GradientTape() as tape:
            if margin := getattr(self.network, "margin", 0):
                values = handicapped(values_of, tf.stack([x] * self.count), y, margin)
            else:
                values = values_of(x)
            # Each member gets the gradient that it would have alone.
            loss = self.count * self._measured(y, values, is_used)
        gradients = tape.gradient(loss, self.current)
        # The optimizer's own decay is a constant, so each that is tried would be compiled anew.
        for kernel in self.current[1::2]:
            kernel.assign_sub(self.decay * self.optimizer.learning_rate * kernel)
        self.optimizer.apply(gradients, self.current)
        share = 1 / tf.maximum(1.0, _AVERAGED_SHARE * tf.cast(self.optimizer.iterations, "float32"))
        for average, weight in zip(self.averages, self.current, strict=True):
            average.assign_add(share * (weight - average))
        return self.get_metrics_result()

    def test_step(self, data: Any) -> dict[str, tf.Tensor]:
        x, (y, folds) = data
        self._measured(y, self.held_out_values(x, folds), tf.ones_like(folds, tf.float32))
        return self.get_metrics_result()

    @property
    def _dense_layers(self) -> list[keras.layers.Dense]:
        return [layer for layer in self.network.layers if isinstance(layer, keras.layers.Dense)]

    def _as_input(self, x: Any) -> tf.Tensor:
        x = tf.reshape(tf.cast(x, tf.float32), (-1, self.width))
        reach = np.where(np.arange(self.width) < self.clipped, REACH, np.inf).astype("float32")
        return tf.clip_by_value(tf.where(tf.math.is_nan(x), 0.0, x), -reach, reach)

    def _by_layer(self, weights: list) -> list[tuple[tf.Tensor, tf.Tensor]]:
        kernels = [tf.reshape(each, (self.count, -1, each.shape[1])) for each in weights[1::2]]
        kernels = [own + anchor for own, anchor in zip(kernels, self.anchors, strict=True)]
        kernels[0] *= _SCALE_RATE * weights[0][:, None]
        return [(k, bias[..., None]) for k, bias in zip(kernels, weights[2::2], strict=True)]

    def _values(self, x: tf.Tensor, weights: list, training: bool) -> tf.Tensor:
        """Runs the network's layers on rows, or on each member's own, with the members' weights.

        It gives (members, outputs, rows). In that order the first layer is one matrix product.
        """
        by_layer, values = iter(self._by_layer(weights)), tf.linalg.matrix_transpose(x)
        for layer in self.network.layers:
            if isinstance(layer, keras.layers.Dense):
                kernels, biases = next(by_layer)
                if values.shape.rank == 2:
                    kernels = tf.reshape(kernels, (-1, self.width))
                narrow = (tf.cast(each, layer.compute_dtype) for each in (kernels, values))
                values = tf.cast(tf.matmul(*narrow), tf.float32)
                values = tf.reshape(values, (self.count, layer.units, -1)) + biases
                if layer is not self.network.layers[-1]:
                    values = layer.activation(values)
            elif training and isinstance(layer, keras.layers.Dropout | keras.layers.GaussianNoise):
                values = layer.call(values, training=True)
        return values

    def _measured(self, y: tf.Tensor, values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        """Updates the metrics, and returns the weighted loss over the number of rows."""
        outputs = self.network.layers[-1].activation(values)
        loss = self.network.plain_loss(y, outputs, weights)
        total = tf.reduce_sum(weights)
        rows = tf.cast(tf.size(weights) * self.distribute_strategy.num_replicas_in_sync, tf.float32)
        self.means[0].update_state(tf.math.divide_no_nan(loss * rows, total), total)
        for accuracy in self.means[1:]:
            accuracy.update_state(tf.argmax(values, 1) == tf.cast(y, tf.int64), weights)
        return loss
