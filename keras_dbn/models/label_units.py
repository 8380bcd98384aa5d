"""A label among an RBM's visible units."""

from typing import Any

import keras
import tensorflow as tf

from keras_dbn.errors import require_count
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import RBMLayer
from keras_dbn.layers.energy import EnergyLayer
from keras_dbn.unit_types import Categorical, Mixed, UnitType

_SHARED = ("hidden", "coupling", "objective", "sampler", "sparsity_target", "sparsity_weight")


@keras.saving.register_keras_serializable(package="keras_dbn")
class LabelUnits(keras.layers.Layer):
    """A one-hot label that is coupled to Bernoulli hidden units.

    Called on the means that those have without it, it gives the exact posterior:

        p(y | x) ~ exp(bias[y]) * prod_j (1 - hidden[j] + hidden[j] * exp(kernel[y, j]))
    """

    def __init__(self, num_classes: int, *, kernel_regularizer: Any = None, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        self.num_classes = require_count("num_classes", num_classes, minimum=2)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.activation = keras.activations.softmax
        self.side = Categorical([self.num_classes])

    def build(self, input_shape: tuple) -> None:
        shape = (self.num_classes, input_shape[-1])
        self.kernel = self.add_weight(
            shape, "zeros", name="kernel", regularizer=self.kernel_regularizer
        )
        self.side.attach(self.num_classes, self.dtype, {"initializer": "zeros"})

    @property
    def bias(self) -> Any:
        return self.side.bias

    def logits(self, hidden: tf.Tensor) -> tf.Tensor:
        """Returns the log of the product above, for a batch that fits in memory once per class."""
        return _log_product(hidden[:, None], tf.exp(self.kernel)) + self.bias

    def call(self, hidden: tf.Tensor) -> tf.Tensor:
        # A class at a time, because any number of rows may come.
        by_class = tf.map_fn(lambda odds: _log_product(hidden, odds), tf.exp(self.kernel))
        return self.activation(tf.transpose(by_class) + self.bias)

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], self.num_classes)

    def get_config(self) -> dict[str, Any]:
        return with_format(super().get_config() | {"num_classes": self.num_classes})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "LabelUnits":
        return cls(**without_format(config, "The stored classifier"))


def _log_product(hidden: tf.Tensor, odds: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.math.log(1 - hidden + hidden * odds), axis=-1)


class WithLabel(EnergyLayer):
    """A view of an RBM and a label as one RBM, whose visible units end in the label's."""

    def __init__(self, rbm: RBMLayer, label: LabelUnits) -> None:
        super().__init__(dtype=rbm.dtype_policy, name=rbm.name)
        self._rbm, self._label = rbm, label
        self.visible = _SideBySide(rbm.visible, label.side)
        for name in (*_SHARED, "chains"):
            setattr(self, name, getattr(rbm, name))
        self.built = True

    def hidden_field(self, visible: tf.Tensor) -> tf.Tensor:
        inputs, label = tf.split(visible, self.visible.widths.tolist(), axis=1)
        return self._rbm.hidden_field(inputs) + self.label_field(label)

    def label_field(self, label: tf.Tensor) -> tf.Tensor:
        return tf.matmul(label, self._label.kernel)

    def visible_field(self, hidden: tf.Tensor) -> tf.Tensor:
        to_label = tf.matmul(hidden, self._label.kernel, transpose_b=True)
        return tf.concat([self._rbm.visible_field(hidden), to_label], axis=1)


class _SideBySide(Mixed):
    """Sides that keep their own weights."""

    def __init__(self, *sides: UnitType) -> None:
        super().__init__([(side, side.width) for side in sides], dtype=sides[0].dtype, name="both")
        self.width = int(self.widths.sum())

    @property
    def bias(self) -> tf.Tensor:
        return tf.concat([tf.convert_to_tensor(part.bias) for part in self.parts], axis=0)
