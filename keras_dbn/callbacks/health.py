"""Stopping a run that has diverged or collapsed."""

import math
from typing import Any

import keras
import numpy as np

from keras_dbn.errors import TrainingFailed
from keras_dbn.training.steps import batches_done
from keras_dbn.unit_types.unit_type import value_range

# A new layer passes on at least a hundredth of its inputs' spread, so this is far below any start.
_COLLAPSED = 2e-4


class StopOnFailure(keras.callbacks.Callback):
    """Raises `TrainingFailed` if the model diverges, or has collapsed when training ends.

    `RBMModel.fit` and `DBNPretrainer` add it by themselves.

    Args:
        inputs: A few hundred training rows on which to look at the model's outputs.
        name: What the message calls the model.
        rate_setting: What the message calls the learning rate.
        symmetry_setting: What the message suggests when all features are copies.
    """

    def __init__(
        self,
        inputs: Any = None,
        *,
        name: str | None = None,
        rate_setting: str = "the optimizer's learning_rate",
        symmetry_setting: str = "a random kernel_initializer, or sample_positive=True",
    ) -> None:
        super().__init__()
        self.inputs, self.name = inputs, name
        self.rate_setting, self.symmetry_setting = rate_setting, symmetry_setting

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        if not math.isfinite((logs or {}).get("loss", 0)):
            self._diverged(f"its loss is {(logs or {})['loss']} in epoch {epoch + 1}")

    def on_train_end(self, logs: dict | None = None) -> None:
        if not all(np.isfinite(weight.numpy()).all() for weight in self.model.trainable_weights):
            self._diverged("its weights are no longer finite")
        if self.inputs is not None and batches_done(self.model.optimizer):
            features = np.asarray(self.model(self.inputs), "float64")
            self._check_features(features.reshape(len(features), -1))

    def _check_features(self, features: np.ndarray) -> None:
        inputs = np.nan_to_num(np.asarray(self.inputs, "float64"))
        input_spread = min(1, math.sqrt(inputs.var(axis=0).mean()))
        if input_spread < 1e-5:
            return
        spread = features.std(axis=0).max()
        if spread < _COLLAPSED * input_spread:
            self._fail(
                "collapsed: its outputs no longer depend on the input",
                f"Lower {self.rate_setting}, or the weight decay.",
            )
        differences = np.abs(features - features.mean(axis=1, keepdims=True)).max()
        if features.shape[1] > 1 and differences < 10 * _COLLAPSED * spread:
            self._fail(
                f"collapsed: its {features.shape[1]} features are all copies of one another",
                f"Use {self.symmetry_setting}.",
            )

    def _diverged(self, evidence: str) -> None:
        self._fail(f"diverged: {evidence}", f"Lower {self.rate_setting}.")

    def _fail(self, what: str, remedy: str) -> None:
        name = self.name or f"The layer '{getattr(self.model, 'rbm', self.model).name}'"
        low, high = (0, 0) if self.inputs is None else value_range(np.asarray(self.inputs))
        if max(-low, high) > 100:
            remedy = f"Its inputs range from {low:g} to {high:g}: standardise them. {remedy}"
        raise TrainingFailed(f"{name} {what}. {remedy}")
