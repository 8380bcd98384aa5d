"""Sequential models that take more kinds of target than Keras's, and are stored as Keras's."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.models.target_scale import require_precision
from keras_dbn.models.transfer import compile_and_build


def _stored_as_sequential(cls: Any) -> Any:
    """Renames a class, so that its files open without this package.

    Keras writes a class's own name and module, with no hook to choose others. Overriding `save`
    would miss `keras.saving.save_model`, and a model that is nested in another.
    """
    cls.__module__, cls.__name__ = "keras", "Sequential"
    return cls


@_stored_as_sequential
class Network(keras.Sequential):
    """A model that gives a NaN target no gradient."""

    def prepared(self, y: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        """Returns the targets that the loss sees."""
        y = tf.reshape(tf.cast(y, predicted.dtype), tf.shape(predicted))
        return tf.where(tf.math.is_nan(y), tf.stop_gradient(predicted), y)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        return self.plain_loss(_given(y), y_pred, sample_weight)

    def plain_loss(self, y: tf.Tensor, predicted: tf.Tensor, weights: Any) -> tf.Tensor:
        """Returns the compiled loss of these outputs."""
        return super().compute_loss(None, self.prepared(y, predicted), predicted, weights)

    def __reduce__(self) -> tuple:
        # Keras's loader is a class method, and pickle cannot find a renamed class.
        load, arguments = super().__reduce__()
        return getattr(keras.Sequential, load.__name__), arguments


@_stored_as_sequential
class Regressor(Network):
    """Refuses targets that its float32 outputs cannot tell apart."""

    target_scale: Any = 1.0

    def check_labels(self, y: Any) -> None:
        """Compiled steps cannot refuse a target, so `kd.fit` asks this first."""
        sizes = np.abs(np.asarray(y, float)).reshape(-1, self.output_shape[-1])
        require_precision(np.fmin.reduce(sizes, initial=np.nan), self.target_scale)

    def fit(self, x: Any = None, y: Any = None, *args: Any, **kwargs: Any) -> Any:
        if y is not None:
            self.check_labels(y)
        return super().fit(x, y, *args, **kwargs)


@_stored_as_sequential
class Classifier(Network):
    """Gives a Keras loss class numbers or one-hot rows, whichever it needs, from either.

    A loss of the user's own gets the labels as they are, as do metrics other than the accuracy.
    """

    def prepared(self, y: tf.Tensor, predicted: tf.Tensor) -> tf.Tensor:
        loss, classes = tf.nest.flatten(self.loss)[0], predicted.shape[-1]
        if loss == "crossentropy":
            return class_numbers(y, classes)
        loss = keras.losses.get(loss)
        if not loss.__module__.startswith("keras."):
            return y
        if "sparse" in getattr(loss, "__name__", type(loss).__name__).lower():
            return class_numbers(y, classes)
        if _is_one_hot(y, classes):
            return y
        return tf.one_hot(tf.cast(class_numbers(y, classes), tf.int32), classes)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        super().compile(*args, **kwargs)
        self._measures_accuracy = kwargs.get("metrics") == ["accuracy"]

    def compile_from_config(self, config: dict[str, Any]) -> None:
        compile_and_build(self, **keras.saving.deserialize_keras_object(config))

    def compute_metrics(self, x: Any, y: Any, y_pred: Any, sample_weight: Any = None) -> Any:
        # Keras picks the kind of accuracy once, from the first labels that it sees.
        if self._measures_accuracy:
            y = class_numbers(_given(y), y_pred.shape[-1])
        return super().compute_metrics(x, y, y_pred, sample_weight)

    def check_labels(self, y: np.ndarray) -> None:
        """Compiled steps cannot refuse a label, so `kd.fit` asks this first."""
        check_class_numbers(y, self.output_shape[-1])


def check_class_numbers(y: np.ndarray, classes: int) -> None:
    """Refuses labels that `class_numbers` cannot read."""
    if _is_one_hot(y, classes):
        return
    if y.size != len(y):
        found = f"each has the shape {y.shape[1:]}"
    elif not (known := np.isin(y, np.arange(classes))).all():
        found = f"one is {y[~known].tolist()[0]!r}"
    else:
        return
    raise InputError(
        f"Labels must be whole numbers from 0 to {classes - 1}, or one-hot rows, but "
        f"{found}. Number them with np.unique(y, return_inverse=True), or use DBNClassifier."
    )


def class_numbers(y: Any, classes: int) -> Any:
    """Returns a vector of class numbers, from such numbers or from one-hot rows."""
    return keras.ops.argmax(y, axis=1) if _is_one_hot(y, classes) else keras.ops.reshape(y, [-1])


def _given(y: Any) -> tf.Tensor:
    if y is None:
        raise InputError("This model needs targets: call fit(x, y).")
    return tf.convert_to_tensor(y)


def _is_one_hot(y: Any, classes: int) -> bool:
    return len(y.shape) == 2 and y.shape[1] == classes
