"""The up-down algorithm."""

from typing import Any

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import RBMLayer
from keras_dbn.models.dbm import DBM
from keras_dbn.models.dbn import DBN
from keras_dbn.models.joint import remade, require_binary_layers
from keras_dbn.models.labelled import TopLabelled
from keras_dbn.objectives import Likelihood
from keras_dbn.samplers import ContrastiveDivergence
from keras_dbn.serving import Tensors
from keras_dbn.unit_types import Bernoulli


@keras.saving.register_keras_serializable(package="keras_dbn")
class UpDown(TopLabelled):
    """Fine-tunes a copy of a DBN by contrastive wake-sleep (Hinton, Osindero and Teh, 2006).

    Each RBM under the `top` one becomes two: a `recognition` layer that is run upward, and a
    `generative` one that is run downward. States drawn up from the data teach the generative
    layers and start the top RBM's sampler. States drawn down from its samples teach the
    recognition layers. No gradient passes from one layer to another.

    Args:
        dbn: A built stack of dense RBMs with Bernoulli hidden units. It is not changed.
        num_classes: With it, the top RBM also models a label: a whole number below this, a one-hot
            row, or -1 or NaN for none. `predict` then gives that RBM's p(label | the means under
            it), and otherwise the top features.
        discriminative_weight: How much the top RBM, and no other layer, also learns to raise that
            probability, as a classification RBM does. The paper has none of that.

    Example:
        >>> dbn, x = DBN([RBMLayer(16), RBMLayer(32)]), np.eye(8)
        >>> histories = DBNPretrainer(dbn).fit(x, verbose=0)
        >>> model = UpDown(dbn, 2)
        >>> model.compile()
        >>> history = model.fit(x, np.arange(8) % 2, epochs=3, verbose=0)
    """

    def __init__(
        self,
        dbn: DBN,
        num_classes: int | None = None,
        *,
        discriminative_weight: float = 0.0,
        **kwargs: Any,
    ) -> None:
        if not isinstance(dbn, DBN) or isinstance(dbn, DBM):
            raise InputError(f"UpDown takes a DBN, not {dbn!r}.")
        if not dbn.built:
            raise InputError(
                "This DBN has no weights yet. Pretrain it, or call dbn.build(x.shape)."
            )
        require_binary_layers("UpDown", dbn.rbms)
        if not 0 <= discriminative_weight < float("inf"):
            raise InputError(
                f"`discriminative_weight` must be at least 0, not {discriminative_weight!r}."
            )
        *lower, top = dbn.rbms
        super().__init__(
            [_directed(rbm, rbm.name) for rbm in lower],
            [_directed(rbm, f"{rbm.name}_down") for rbm in lower],
            remade(top, objective=Likelihood()),
            num_classes,
            **kwargs,
        )
        self.discriminative_weight = discriminative_weight

    def _loss(
        self, key: noise.Key, rows: tf.Tensor, y: Any, shares: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        pairs = list(enumerate(zip(self.recognition, self.generative, strict=True)))
        loss, wake = 0.0, rows
        for depth, (up, down) in pairs:
            field = up.hidden_field(up.split_gaps(wake)[0])
            above = tf.stop_gradient(up.hidden.sample(noise.fold(key, 3 * depth), field))
            field = down.visible_field(above)
            if not depth:  # A gap that is drawn from the model adds nothing on average.
                drawn = tf.stop_gradient(down.visible.sample(noise.fold(key, 1), field))
                wake = tf.where(down.visible.missing(wake), drawn, wake)
            loss -= tf.reduce_sum(shares * down.visible.log_probability(wake, field))
            wake = above

        logits = self.label_units.logits(self.top.call(wake)) if self.label_units else None
        top_loss, dream = self._top_loss(noise.fold(key, -1), wake, y, logits, shares)

        for depth, (up, down) in reversed(pairs):
            field = down.visible_field(dream)
            below = down.visible.sample(noise.fold(key, 3 * depth + 2), field)
            if not depth and type(down.visible) is Bernoulli:
                # As in the paper, grey levels are dreamed as probabilities, and so look like data.
                is_grey = tf.reduce_any((rows > 0) & (rows < 1))
                below = tf.where(is_grey, down.visible.mean(field), below)
            below = tf.stop_gradient(below)
            fit = up.hidden.log_probability(dream, up.hidden_field(below))
            # Persistent chains belong to no row.
            loss -= tf.reduce_sum(
                shares * (fit if self.top.chains is None else tf.reduce_mean(fit))
            )
            dream = below
        if not self.label_units:
            return loss + top_loss, self._figures(rows, y)
        means = tf.stop_gradient(self._under_top(rows))
        logits = self.label_units.logits(self.top.call(means))
        if self.discriminative_weight:
            loss += self.discriminative_weight * self._label_loss(logits, y, shares)
        return loss + top_loss, self._label_figures(logits, y)

    def get_config(self) -> dict[str, Any]:
        rbms = [keras.saving.serialize_keras_object(rbm) for rbm in (*self.recognition, self.top)]
        names = ("num_classes", "discriminative_weight", "name", "trainable")
        own = {name: getattr(self, name) for name in names}
        return with_format({"rbms": rbms, "row_shape": list(self._bottom.row_shape), **own})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "UpDown":
        config = without_format(config, f"The stored {cls.__name__}")
        dbn = DBN(keras.saving.deserialize_keras_object(config.pop("rbms")))
        row_shape = config.pop("row_shape")
        if not dbn.built:  # In a file, Keras builds a model's layers only after the model is made.
            dbn.build((None, *row_shape))
        return cls(dbn, **config)


def _directed(rbm: RBMLayer, name: str) -> RBMLayer:
    """Returns a copy that keeps no chains."""
    return remade(rbm, sampler=ContrastiveDivergence(), name=name)
