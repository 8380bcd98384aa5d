"""What a classification RBM and an up-down network share: a top RBM that models the label."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.compiled import compiled_once
from keras_dbn.errors import InputError, require_count
from keras_dbn.layers import RBMLayer, learning
from keras_dbn.layers.batch import Batch
from keras_dbn.layers.energy import EnergyLayer
from keras_dbn.models import transfer
from keras_dbn.models.joint import JointModel
from keras_dbn.models.label_units import LabelUnits, WithLabel
from keras_dbn.models.targets import Classifier, check_class_numbers, class_numbers
from keras_dbn.samplers.gibbs import Tempered, repeat
from keras_dbn.serving import Tensors
from keras_dbn.training.arguments import dense, rows_of

NO_LABEL = -1


class TopLabelled(JointModel):
    """Layers that lead up to a top RBM and down from it. That RBM may have `label_units`.

    With them, it gives each class's probability and logs the labels' cross-entropy as `loss`.
    Without, it gives the top features and logs the squared reconstruction error per unit.
    """

    def __init__(
        self,
        recognition: Sequence[RBMLayer],
        generative: Sequence[RBMLayer],
        top: RBMLayer,
        num_classes: int | None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.recognition, self.generative, self.top = list(recognition), list(generative), top
        self.num_classes, self.label_units = num_classes, None
        if num_classes is not None:
            self._log_names = ("loss", "accuracy")
            self.label_units = LabelUnits(
                num_classes, kernel_regularizer=top.kernel_regularizer, dtype=top.dtype
            )
        self._add_state()
        if top.built:
            self.build((None, *self._bottom.row_shape))

    def build(self, input_shape: tuple) -> None:
        if not self.top.built:
            self.top.build(tuple(input_shape))
        if self.label_units and not self.label_units.built:
            self.label_units.build((None, self.top.hidden.width))

    @property
    def _bottom(self) -> RBMLayer:
        return [*self.recognition, self.top][0]

    def call(self, inputs: Any) -> tf.Tensor:
        hidden = self._features(dense(inputs))
        return self.label_units(hidden) if self.label_units else hidden

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], self.num_classes or self.top.units)

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """Does what `Model.predict` does, but checks the rows, and by default takes many."""
        if hasattr(x, "__array__"):
            self._check(x, None, training=False)
            batch_size = batch_size or rows_of(x, None).inference_batch_size
        return super().predict(x, batch_size, *args, **kwargs)

    def check_labels(self, y: np.ndarray) -> None:
        """Compiled steps cannot refuse a label, so `kd.fit` asks this first."""
        if self.num_classes is None:
            return
        if y.size == len(y) and y.dtype.kind in "iuf":
            y = y[(y != NO_LABEL) & ~np.isnan(y)]
        check_class_numbers(y, self.num_classes)

    def to_classifier(self) -> keras.Sequential:
        """Returns a compiled copy of the layers that classify, to fine-tune or to export."""
        if not (self.label_units and self.built):
            raise InputError("Only a model with `num_classes` and weights can classify.")
        head = LabelUnits(self.label_units.num_classes, name="label")
        quiet, seeds = transfer.Noise(0, 0, 0), noise.layer_seeds(0)
        layers = transfer.upward([*self.recognition, self.top], quiet, seeds, head)
        model = Classifier(layers, name="classifier")
        head.set_weights(self.label_units.get_weights())
        optimizer = transfer.sgd([self.top], 0.01)
        transfer.compile_and_build(model, optimizer, "crossentropy", metrics=["accuracy"])
        return model

    def sample(
        self,
        n: int,
        *,
        label: int | None = None,
        steps: int = 1000,
        seed: int | None = None,
        means: bool = False,
    ) -> tf.Tensor:
        """Draws `n` rows, of the class `label` if that is given. See `RBMLayer.sample`."""
        n, steps = require_count("n", n), require_count("steps", steps)
        if not self.built:
            raise InputError("This model has no weights yet. Train or build it before sampling.")
        if label is not None and label not in range(self.num_classes or 0):
            raise InputError(
                f"`label` must be a class's number, below `num_classes` ({self.num_classes}), "
                f"not {label!r}."
            )
        key, number = noise.key(noise.resolve_seed(seed)), NO_LABEL if label is None else int(label)
        draw = compiled_once(self._bottom, ("draw", id(self)), self.draw)
        drawn = draw(key, n, tf.constant(steps), tf.constant(number))
        return tf.reshape(drawn["means" if means else "samples"], (n, *self._bottom.row_shape))

    def draw(self, key: noise.Key, n: Any, steps: Any, label: tf.Tensor) -> Tensors:
        """Runs chains in the top RBM, with any label clamped, and samples downward.

        Returns flat `samples`, the `means` that the top hidden state gives when it is passed down
        with no more noise, and the one-hot `labels` that the chains ended with.
        """
        top, width = self._machine(), self.top.visible.width
        path = Tempered.from_uniform(top)
        given = tf.one_hot([label], top.visible.width - width, dtype=top.dtype)
        if isinstance(top, WithLabel):  # So the label guides a chain while that is still hot.
            path.hidden_base += top.label_field(given)
        is_clamped = (tf.range(top.visible.width) >= width) & (label != NO_LABEL)

        def sweep(step: tf.Tensor, visible: tf.Tensor) -> tf.Tensor:
            beta = tf.cast(tf.minimum((step + 1) / tf.maximum(steps // 2, 1), 1), top.dtype)
            visible, _ = path.sweep(noise.fold(key, step), top.hidden_field(visible), beta)
            return tf.where(is_clamped, tf.pad(given, [[0, 0], [width, 0]]), visible)

        start = tf.pad(tf.tile(given, [n, 1]), [[0, 0], [width, 0]])
        visible = repeat(steps - 1, sweep, start)
        values = means = top.hidden.sample(noise.fold(key, -1), top.hidden_field(visible))
        for depth, rbm in enumerate([self.top, *reversed(self.generative)]):
            values = rbm.visible.sample(noise.fold(key, -2 - depth), rbm.visible_field(values))
            means = rbm.decode(means)
        return {"samples": values, "means": means, "labels": visible[:, width:]}

    def _machine(self) -> EnergyLayer:
        return WithLabel(self.top, self.label_units) if self.label_units else self.top

    def _under_top(self, values: Any) -> tf.Tensor:
        for rbm in self.recognition:
            values = rbm.call(values)
        return values

    def _features(self, values: Any) -> tf.Tensor:
        return self.top.call(self._under_top(values))

    def _label_loss(self, logits: tf.Tensor, y: Any, shares: tf.Tensor) -> tf.Tensor:
        return -tf.reduce_sum(
            shares[:, None] * self._one_hot(y, logits) * tf.nn.log_softmax(logits)
        )

    def _top_loss(
        self, key: noise.Key, inputs: tf.Tensor, y: Any, logits: Any, shares: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the top RBM's loss, and its sampler's draws without their labels.

        A label that is missing is drawn from its posterior, which on average gives the gradient of
        the inputs' own likelihood.
        """
        top, rows = self._machine(), inputs
        if self.label_units:
            given, side = self._one_hot(y, inputs), self.label_units.side
            guesses = side.sample(noise.fold(key, 0), logits - side.bias)
            labels = given + (1 - tf.reduce_sum(given, 1, keepdims=True)) * guesses
            rows = tf.concat([inputs, tf.stop_gradient(labels)], axis=1)
        weights = shares * tf.cast(tf.size(shares), shares.dtype)
        batch = Batch.of(top, rows, weights, gaps=not self.recognition)
        chains = None if top.chains is None else tf.convert_to_tensor(top.chains)
        draw = learning.draw_negative(top, batch, noise.fold(key, 1), chains)
        if chains is not None:
            top.chains.assign(draw.state)
        loss, _ = learning.loss(top, noise.fold(key, 1), batch, draw)
        return loss, draw.visible[:, : self.top.visible.width]

    def _one_hot(self, y: Any, rows: tf.Tensor) -> tf.Tensor:
        """Returns the labels, with zeros where there is none."""
        assert self.num_classes is not None
        numbers = tf.zeros_like(rows[:, 0]) + NO_LABEL
        if y is not None:
            numbers = tf.cast(class_numbers(tf.convert_to_tensor(y), self.num_classes), rows.dtype)
        return tf.cast(numbers[:, None] == np.arange(self.num_classes), rows.dtype)

    def _figures(self, rows: tf.Tensor, y: Any) -> Tensors:
        values = self._features(rows)
        if self.label_units:
            return self._label_figures(self.label_units.logits(values), y)
        for rbm in (self.top, *reversed(self.generative)):
            values = rbm.decode(values)
        return {"loss": tf.experimental.numpy.nanmean(tf.square(values - rows), axis=1)}

    def _label_figures(self, logits: tf.Tensor, y: Any) -> Tensors:
        labels = self._one_hot(y, logits)
        is_right = labels * tf.one_hot(tf.argmax(logits, 1), self.num_classes, dtype=labels.dtype)
        sums = {"loss": -labels * tf.nn.log_softmax(logits), "accuracy": is_right}
        return {name: tf.reduce_sum(sums[name], 1) / tf.reduce_sum(labels, 1) for name in sums}

    def _check_rows(self, rows: tf.Tensor, training: bool) -> None:
        if training and not self.recognition:
            learning.refuse_gaps_in_persistent_chains(self.top, np.isnan(rows).any())
