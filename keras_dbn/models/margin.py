"""Training a stock classifier to keep its boundaries away from the rows."""

from typing import Any

import keras
import tensorflow as tf

from keras_dbn.models.targets import class_numbers


def require_margin(model: keras.Sequential, margin: float) -> None:
    """Makes training score each row as if it lay `margin` nearer to the decision boundary.

    To first order, that lowers the log-odds of the row's class by `margin` times the length of
    their gradient in the inputs. The model must end in a softmax `Dense`. Its file stays stock.
    """
    stock, (*body, head) = model.compute_loss, model.layers

    def handicapped(x: Any, y: Any) -> tf.Tensor:
        is_right = tf.one_hot(tf.cast(class_numbers(y, head.units), tf.int64), head.units)
        values = inputs = tf.cast(x, tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            for layer in body:
                values = layer(values, training=True)
            logits = tf.cast(values, tf.float32) @ head.kernel + head.bias
            rivals = tf.reduce_logsumexp(logits - 1e9 * is_right, axis=1)
            log_odds = tf.reduce_sum(logits * is_right, axis=1) - rivals
        slopes = tf.reshape(tape.gradient(log_odds, inputs), (tf.shape(inputs)[0], -1))
        # A root has no gradient at zero.
        length = tf.sqrt(tf.reduce_sum(tf.square(slopes), axis=1, keepdims=True) + 1e-12)
        return head.activation(logits - margin * length * is_right)

    def compute_loss(
        x: Any = None, y: Any = None, y_pred: Any = None, sample_weight: Any = None, **kwargs: Any
    ) -> Any:
        if kwargs.get("training", True) and y is not None:
            y_pred = handicapped(x, y)
        return stock(x, y, y_pred, sample_weight, **kwargs)

    vars(model)["compute_loss"] = compute_loss
