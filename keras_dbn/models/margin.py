"""Training a classifier to keep its boundaries away from the rows."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

from keras_dbn.formats import with_format, without_format
from keras_dbn.models.targets import Classifier, class_numbers


@keras.saving.register_keras_serializable(package="keras_dbn")
class MarginClassifier(Classifier):
    """Scores each training row as if it lay `margin` nearer to the decision boundary.

    To first order, that lowers the log-odds of the row's class by `margin` times the length of
    their gradient in the inputs. The last layer must be a softmax `Dense`.
    """

    def __init__(self, layers: Any = None, *, margin: float = 0.0, **kwargs: Any) -> None:
        super().__init__(layers, **kwargs)
        self.margin = float(margin)

    def compute_loss(
        self,
        x: Any = None,
        y: Any = None,
        y_pred: Any = None,
        sample_weight: Any = None,
        training: bool = True,
    ) -> Any:
        if training and y is not None:
            y_pred = self._handicapped(x, y)
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def _handicapped(self, x: Any, y: Any) -> tf.Tensor:
        *body, head = self.layers

        def logits_of(values: tf.Tensor) -> tf.Tensor:
            for layer in body:
                values = layer(values, training=True)
            return tf.cast(values, tf.float32) @ head.kernel + head.bias

        return head.activation(handicapped(logits_of, tf.cast(x, tf.float32), y, self.margin))

    def get_config(self) -> dict[str, Any]:
        return with_format(super().get_config() | {"margin": self.margin})

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "MarginClassifier":
        model = super().from_config(without_format(config, "The stored classifier"), custom_objects)
        model.margin = config["margin"]
        return model


def handicapped(logits_of: Callable, inputs: tf.Tensor, y: Any, margin: float) -> tf.Tensor:
    """Returns the logits of the inputs, with those of the right classes lowered."""
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        logits = logits_of(inputs)
        classes = logits.shape[1]
        is_right = tf.one_hot(tf.cast(class_numbers(y, classes), tf.int64), classes)
        rivals = tf.reduce_logsumexp(logits - 1e9 * is_right, axis=1)
        log_odds = tf.reduce_sum(logits * is_right, axis=1) - rivals
    slopes = tf.reshape(tape.gradient(log_odds, inputs), (tf.shape(logits)[0], -1))
    # A root has no gradient at zero.
    length = tf.sqrt(tf.reduce_sum(tf.square(slopes), axis=1, keepdims=True) + 1e-12)
    return logits - margin * length * is_right
