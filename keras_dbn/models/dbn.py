"""The deep belief network."""

import itertools
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_dbn.errors import InputError, require_count
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import RBMLayer
from keras_dbn.models import targets, transfer
from keras_dbn.models.margin import require_margin
from keras_dbn.models.stack import Stack
from keras_dbn.noise import layer_seeds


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
        inputs' own units. An epoch then takes about twice as long.
        """
        num_classes = require_count("num_classes", num_classes, minimum=2)
        if not 0 <= margin < np.inf or (margin and output_activation != "softmax"):
            raise InputError(
                f"`margin` must be at least 0 and needs softmax outputs, but it is {margin!r} and "
                f"they are {output_activation!r}."
            )
        head = transfer.head(num_classes, output_activation, output_initializer, seed)
        noise = transfer.Noise(dropout, input_dropout, input_noise)
        model = transfer.upward(self.rbms, noise, layer_seeds(seed), "classifier", head)
        loss = loss or "sparse_categorical_crossentropy"
        optimizer = optimizer or transfer.sgd(self.rbms, 0.1)
        transfer.compile_and_build(model, optimizer, loss, metrics=["accuracy"])
        targets.accept_either_label_form(model, num_classes)
        if margin:
            require_margin(model, margin)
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
        if not np.all(np.isfinite(target_scale) & np.greater(target_scale, 0)):
            raise InputError(f"`target_scale` must be finite and above 0, not {target_scale!r}.")
        head = transfer.head(num_outputs, "linear", None, seed)
        if np.any(target_mean) or np.any(np.not_equal(target_scale, 1)):
            scale, mean = (np.ravel(values).tolist() for values in (target_scale, target_mean))
            # As one layer, so that the last layer's input is still the features.
            rescale = keras.layers.Rescaling(scale, mean, dtype="float32")
            head = keras.Sequential([head, rescale], name="output")
        noise = transfer.Noise(dropout, input_dropout, input_noise)
        model = transfer.upward(self.rbms, noise, layer_seeds(seed), "regressor", head)
        # The curvature of a squared error grows with the number of features under it.
        rate = min(0.02, 2 / self.rbms[-1].units)
        # As a loss weight, the scale of a squared error is kept in the model's file.
        is_squared = loss in ("mse", "mean_squared_error")
        variance = float(np.mean(np.square(target_scale))) if is_squared else 1.0
        optimizer = optimizer or transfer.sgd(self.rbms, rate)
        transfer.compile_and_build(model, optimizer, loss, loss_weights=1 / variance)
        targets.ignore_missing_targets(model, np.ravel(target_scale) / np.sqrt(variance))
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
        encoder = transfer.upward(self.rbms, noise, seeds, "encoder")
        decoder = transfer.downward(self.rbms, seeds)
        layers = [keras.Input(encoder.input_shape[1:]), encoder, decoder]
        model = keras.Sequential(layers, name="autoencoder")
        unbounded = self.rbms[0].visible.unbounded
        loss = loss or ("mean_squared_error" if unbounded else "binary_crossentropy")
        transfer.compile_and_build(model, optimizer or transfer.sgd(self.rbms, 0.1), loss)
        targets.ignore_missing_targets(model)
        return model

    def get_config(self) -> dict[str, Any]:
        rbms = [keras.saving.serialize_keras_object(rbm) for rbm in self.rbms]
        return with_format({"rbms": rbms, "name": self.name, "trainable": self.trainable})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "DBN":
        config = without_format(config, f"The stored {cls.__name__}")
        return cls(**{**config, "rbms": keras.saving.deserialize_keras_object(config["rbms"])})


def _check_joint(below: RBMLayer, above: RBMLayer) -> None:
    """Tries the upper RBM's domain on what the lower one can pass up."""
    width = below.hidden.width if below.built else below.units
    if above.built and above.visible.width != width:
        raise InputError(
            f"'{above.name}' was built for {above.visible.width} inputs, but '{below.name}' has "
            f"{width} units. Put a new RBM on top of it."
        )
    fields = np.random.default_rng(0).normal(scale=5, size=(32, width)).astype("float32")
    if complaint := above.visible.complaint(np.asarray(below.hidden.activate(fields))):
        raise InputError(
            f"'{above.name}' has {type(above.visible).__name__} visible units, which cannot take "
            f"what the {type(below.hidden).__name__} units of '{below.name}' pass up: it "
            f"{complaint.split(', but')[0]}. Give it Gaussian visible units, or matching ones."
        )
