"""The classification RBM."""

from typing import Any

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError, require_count
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import RBMLayer
from keras_dbn.models.joint import require_binary_layers
from keras_dbn.models.labelled import TopLabelled
from keras_dbn.objectives import Likelihood
from keras_dbn.serving import Tensors


@keras.saving.register_keras_serializable(package="keras_dbn")
class ClassificationRBM(TopLabelled):
    """An RBM over inputs and a label (Larochelle and Bengio, 2008), which gives p(label | inputs).

        loss = -log p(label | inputs) - generative_weight * log p(inputs, label)

    The first term is exact, and the second comes from the RBM's sampler. A row whose label is -1
    or NaN has only the second, as log p(inputs). The weights are in `top` and `label_units`.

    Args:
        units: The number of hidden units, which are Bernoulli ones.
        num_classes: Labels are whole numbers below this, or one-hot rows.
        generative_weight: 0 trains a classifier alone, whose samples mean nothing.
        input_dropout: The share of the inputs that the first term does not see in training.
        kwargs: `RBMLayer`'s arguments.

    Example:
        >>> model = ClassificationRBM(16, 2)
        >>> model.compile()
        >>> history = model.fit(np.eye(4), np.array([0, 0, 1, -1]), epochs=3, verbose=0)
    """

    def __init__(
        self,
        units: int,
        num_classes: int,
        *,
        generative_weight: float = 0.01,
        input_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        rbm = RBMLayer(units, **kwargs)
        require_binary_layers("ClassificationRBM", [rbm])
        if not isinstance(rbm.objective, Likelihood):
            raise InputError("ClassificationRBM learns by the likelihood, so drop `objective`.")
        if not 0 <= generative_weight < float("inf"):
            raise InputError(f"`generative_weight` must be at least 0, not {generative_weight!r}.")
        if not 0 <= input_dropout < 1:
            raise InputError(f"`input_dropout` must be from 0 and below 1, not {input_dropout!r}.")
        num_classes = require_count("num_classes", num_classes, minimum=2)
        super().__init__([], [], rbm, num_classes, name=kwargs.get("name"), trainable=rbm.trainable)
        self.generative_weight, self.input_dropout = generative_weight, input_dropout

    def _loss(
        self, key: noise.Key, rows: tf.Tensor, y: Any, shares: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        assert self.label_units is not None
        logits = seen = self.label_units.logits(self._features(rows))
        if rate := self.input_dropout:
            kept = noise.uniform_like(noise.fold(key, 1), rows) >= rate
            visible = tf.where(kept, self.top.split_gaps(rows)[0] / (1 - rate), 0)
            seen = self.label_units.logits(self.top.hidden.mean(self.top.hidden_field(visible)))
        loss = self._label_loss(seen, y, shares)
        if self.generative_weight:
            generative, _ = self._top_loss(noise.fold(key, 0), rows, y, logits, shares)
            loss += self.generative_weight * generative
        return loss, self._label_figures(seen, y)

    def get_config(self) -> dict[str, Any]:
        own = ("num_classes", "generative_weight", "input_dropout", "name")
        return with_format(self.top.get_config() | {name: getattr(self, name) for name in own})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "ClassificationRBM":
        config = without_format(config, f"The stored {cls.__name__}")
        return cls(**{name: keras.saving.deserialize_keras_object(config[name]) for name in config})
