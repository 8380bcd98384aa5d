"""Letting one stock model take more kinds of target. Its class and its file stay stock."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError


def ignore_missing_targets(model: keras.Model, divisor: Any = 1.0) -> None:
    """Gives a NaN target no gradient. The loss sees each output and target over its `divisor`."""

    def fill(y: tf.Tensor, predicted: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        y = tf.reshape(tf.cast(y, predicted.dtype), tf.shape(predicted))
        y = tf.where(tf.math.is_nan(y), tf.stop_gradient(predicted), y)
        # A cross-entropy finds the logits only on the model's own output.
        return (y, predicted) if np.all(divisor == 1) else (y / divisor, predicted / divisor)

    _put_before_loss(model, fill)


def accept_either_label_form(model: keras.Model, num_classes: int) -> None:
    """Gives a Keras loss class numbers or one-hot rows, whichever it needs, from either.

    A loss of the user's own gets the labels as they are, as do metrics from a later `compile`.
    """

    def convert(y: tf.Tensor, predicted: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        loss = keras.losses.get(tf.nest.flatten(model.loss)[0])
        if not loss.__module__.startswith("keras."):
            return y, predicted
        if "sparse" in getattr(loss, "__name__", type(loss).__name__).lower():
            return class_numbers(y, num_classes), predicted
        if not _is_one_hot(y, num_classes):
            y = tf.one_hot(tf.cast(class_numbers(y, num_classes), tf.int32), num_classes)
        return y, predicted

    # Keras picks the kind of accuracy once, from the first labels that it sees.
    stock, tracker = model.compute_metrics, model.metrics[0]

    def compute_metrics(x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        _require_targets(model, y)
        is_ours = model.metrics[0] is tracker
        return stock(x, class_numbers(y, num_classes) if is_ours else y, y_pred, sample_weight)

    def check_labels(y: np.ndarray) -> None:
        """Compiled steps cannot refuse a label, so `kd.fit` asks this first."""
        if _is_one_hot(y, num_classes):
            return
        if y.size != len(y):
            found = f"each has the shape {y.shape[1:]}"
        elif not (known := np.isin(y, np.arange(num_classes))).all():
            found = f"one is {y[~known].tolist()[0]!r}"
        else:
            return
        raise InputError(
            f"Labels must be whole numbers from 0 to {num_classes - 1}, or one-hot rows, but "
            f"{found}. Number them with np.unique(y, return_inverse=True), or use DBNClassifier."
        )

    _put_before_loss(model, convert)
    vars(model).update(compute_metrics=compute_metrics, check_labels=check_labels)


def class_numbers(y: Any, num_classes: int) -> Any:
    """Returns a vector of class numbers, from such numbers or from one-hot rows."""
    return (
        keras.ops.argmax(y, axis=1) if _is_one_hot(y, num_classes) else keras.ops.reshape(y, [-1])
    )


def _is_one_hot(y: Any, num_classes: int) -> bool:
    return len(y.shape) == 2 and y.shape[1] == num_classes


def _require_targets(model: keras.Model, y: Any) -> None:
    if y is None:
        raise InputError(f"The {model.name} needs targets: call fit(x, y).")


def _put_before_loss(model: keras.Model, prepare: Callable) -> None:
    stock = model.compute_loss

    def compute_loss(
        x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, **kwargs: Any
    ) -> Any:
        _require_targets(model, y)
        return stock(x, *prepare(tf.convert_to_tensor(y), y_pred), sample_weight, **kwargs)

    vars(model)["compute_loss"] = compute_loss
