"""The deep belief network."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError, require_count
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import RBMLayer, gaps, generation
from keras_dbn.models import transfer
from keras_dbn.models.margin import MarginClassifier
from keras_dbn.models.stack import Stack
from keras_dbn.models.target_scale import in_own_units
from keras_dbn.models.targets import Classifier, Network, Regressor
from keras_dbn.noise import Key, layer_seeds


@keras.saving.register_keras_serializable(package="keras_dbn")
class DBN(Stack):
    """A stack of RBMs, listed from the bottom up. `DBNPretrainer` trains it.

    Each `to_...` method copies the weights into a new, compiled `keras.Sequential` of stock layers,
    whose hidden activations equal the DBN's until it is trained. Their shared arguments:

    - `dropout`, `input_dropout`: the rates after each hidden layer, and on the inputs.
    - `input_noise`: the standard deviation of Gaussian noise added to the inputs in training.
    - `optimizer`: SGD with momentum 0.9 by default.
    - `loss`: by default the one that suits the output.
    - `seed`: fixes the new layer's initial weights, and the dropout and noise of `Model.fit`.
    """

    def __init__(self, rbms: Sequence[RBMLayer], **kwargs: Any) -> None:
        if not isinstance(rbms, Sequence) or {isinstance(r, RBMLayer) for r in rbms} != {True}:
            raise InputError(f"DBN takes a list of one or more RBM layers, not {rbms!r}.")
        if len(set(map(id, rbms))) < len(rbms):
            raise InputError("The same RBM is in the list twice. Make a new one for each layer.")
        for below, above in itertools.pairwise(rbms):
            _check_joint(below, above)
        super().__init__(list(rbms), **kwargs)

    def build(self, input_shape: tuple) -> None:
        unchecked = [pair for pair in itertools.pairwise(self.rbms) if not _is_known(*pair)]
        super().build(input_shape)
        with tf.init_scope():
            for below, above in unchecked:
                _check_joint(below, above)

    def fit(self, *args: Any, **kwargs: Any) -> None:
        raise InputError(
            "A DBN is trained a layer at a time: use DBNPretrainer(dbn).fit(x), and then fit the "
            "model from dbn.to_classifier(), to_regressor() or to_autoencoder()."
        )

    def to_classifier(
        self,
        num_classes: int,
        *,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        input_noise: float = 0.0,
        margin: float = 0.0,
        output_activation: str = "softmax",
        output_initializer: Any = None,
        optimizer: Any = None,
        loss: Any = None,
        seed: int | None = None,
    ) -> keras.Sequential:
        """Returns a classifier for labels from 0 to `num_classes - 1`, or one-hot labels.

        With a `margin`, training asks that each row lie so far from the decision boundary, in the
        inputs' own units. An epoch then takes about twice as long, and the model's file needs
        this package.
        """
        num_classes = require_count("num_classes", num_classes, minimum=2)
        if not 0 <= margin < np.inf or (margin and output_activation != "softmax"):
            raise InputError(
                f"`margin` must be at least 0 and needs softmax outputs, but it is {margin!r} and "
                f"they are {output_activation!r}."
            )
        head = transfer.head(num_classes, output_activation, output_initializer, seed)
        noise = transfer.Noise(dropout, input_dropout, input_noise)
        layers = self._upward(noise, layer_seeds(seed), head)
        if margin:
            model = MarginClassifier(layers, margin=margin, name="classifier")
        else:
            model = Classifier(layers, name="classifier")
        optimizer = optimizer or transfer.sgd(self.rbms, 0.1)
        # Under this name Keras suits the loss to the labels, also in a model that was reloaded.
        transfer.compile_and_build(model, optimizer, loss or "crossentropy", metrics=["accuracy"])
        return model

    def to_regressor(
        self,
        num_outputs: int = 1,
        *,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        input_noise: float = 0.0,
        target_mean: Any = 0.0,
        target_scale: Any = 1.0,
        optimizer: Any = None,
        loss: Any = "mean_squared_error",
        seed: int | None = None,
    ) -> keras.Sequential:
        """Returns a regressor, in which a NaN target is left out of the loss.

        For targets that are not standardised, give their mean and standard deviation: the model
        then learns on that scale, and answers in the targets' own units.
        """
        head = transfer.head(num_outputs, "linear", None, seed)
        head, loss, loss_weight = in_own_units(head, target_mean, target_scale, loss)
        noise = transfer.Noise(dropout, input_dropout, input_noise)
        layers = self._upward(noise, layer_seeds(seed), head)
        model = Regressor(layers, name="regressor")
        model.target_scale = np.ravel(target_scale)
        # The curvature of a squared error grows with the number of features under it.
        features = math.prod(self.rbms[-1].hidden.pooled_shape)
        optimizer = optimizer or transfer.sgd(self.rbms, min(0.02, 2 / features))
        transfer.compile_and_build(model, optimizer, loss, loss_weights=loss_weight)
        return model

    def to_autoencoder(
        self,
        *,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
        input_noise: float = 0.0,
        optimizer: Any = None,
        loss: Any = None,
        seed: int | None = None,
    ) -> keras.Sequential:
        """Unrolls the stack into Sequentials, `get_layer("encoder")` and `get_layer("decoder")`.

        Train it with the inputs as targets; a NaN target is left out of the loss. The code layer is
        linear if the top units are Gaussian.
        """
        noise, seeds = transfer.Noise(dropout, input_dropout, input_noise), layer_seeds(seed)
        encoder = keras.Sequential(self._upward(noise, seeds), name="encoder")
        decoder = self._downward(seeds)
        model = Network(
            [keras.Input(encoder.input_shape[1:]), encoder, decoder], name="autoencoder"
        )
        unbounded = self.rbms[0].visible.unbounded
        loss = loss or ("mean_squared_error" if unbounded else "binary_crossentropy")
        transfer.compile_and_build(model, optimizer or transfer.sgd(self.rbms, 0.1), loss)
        return model

    def draw(self, key: Key, n: Any, steps: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns flat samples and their means, in ops that an export can hold."""
        return generation.draw(list(self.rbms), key, n, steps)

    def draw_gaps(self, key: Key, rows: tf.Tensor, steps: Any) -> tf.Tensor:
        """Returns flat rows with their gaps drawn, likewise."""
        return gaps.draw_gaps(list(self.rbms), key, rows, steps)

    def feature_layers(self, depth: int) -> list[Any]:
        """Returns what leads from the visible units to a hidden layer's features."""
        return list(self.rbms[:depth])

    def with_rbms(self, rbms: Sequence[RBMLayer]) -> "DBN":
        """Returns a model like this one, of other RBMs."""
        return DBN(rbms, name=self.name)

    def _upward(self, disturbance: transfer.Noise, seeds: transfer.Seeds, *head: Any) -> list[Any]:
        return transfer.upward(self.rbms, disturbance, seeds, *head)

    def _downward(self, seeds: transfer.Seeds) -> keras.Sequential:
        return transfer.downward(self.rbms, seeds)

    def get_config(self) -> dict[str, Any]:
        rbms = [keras.saving.serialize_keras_object(rbm) for rbm in self.rbms]
        return with_format({"rbms": rbms, "name": self.name, "trainable": self.trainable})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "DBN":
        config = without_format(config, f"The stored {cls.__name__}")
        return cls(**{**config, "rbms": keras.saving.deserialize_keras_object(config["rbms"])})


def _is_known(below: RBMLayer, above: RBMLayer) -> bool:
    """Returns whether both sides of a joint have their layout, without the shape of the rows."""
    return below.hidden_width is not None and (above.built or not above.coupling.is_shared)


def _check_joint(below: RBMLayer, above: RBMLayer) -> None:
    """Tries the upper RBM's domain on what the lower one can pass up, once its width is known."""
    if not _is_known(below, above):
        return
    width = math.prod(below.hidden.pooled_shape) if below.built else below.units
    if above.built and above.visible.width != width:
        raise InputError(
            f"'{above.name}' was built for {above.visible.width} inputs, but '{below.name}' has "
            f"{width} units. Put a new RBM on top of it."
        )
    fields = np.random.default_rng(0).normal(scale=5, size=(32, below.hidden_width or 0))
    features = below.hidden.pooled(below.hidden.activate(fields.astype("float32")))
    if complaint := above.visible.complaint(np.asarray(features)):
        raise InputError(
            f"'{above.name}' has {type(above.visible.base()).__name__} visible units, which cannot "
            f"take what the {type(below.hidden.base()).__name__} units of '{below.name}' pass "
            f"up: it {complaint.split(', but')[0]}. Give it Gaussian visible units, or matching "
            "ones."
        )
