"""Stopping a run that has diverged or collapsed."""

import logging
import math
from typing import Any, NoReturn

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.errors import TrainingFailed
from keras_dbn.training.steps import batches_done
from keras_dbn.unit_types.unit_type import value_range

# A new layer passes on at least a hundredth of its inputs' spread, so this is far below any start.
_COLLAPSED = 2e-4

_log = logging.getLogger(__name__)


class StopOnFailure(keras.callbacks.Callback):
    """Raises `TrainingFailed` if the model diverges, or has collapsed when training ends.

    `RBMModel.fit` and `DBNPretrainer` add it by themselves. An RBM whose weights fade away on data
    with no correlations has found the right model, and gets only a warning.

    Args:
        inputs: A few hundred training rows on which to look at the model's outputs.
        name: What the message calls the model.
        rate_setting: What the message calls the learning rate.
        symmetry_setting: What the message suggests when all features are copies.
        may_fade: Whether weights that fade to zero are acceptable.
    """

    def __init__(
        self,
        inputs: Any = None,
        *,
        name: str | None = None,
        rate_setting: str = "the optimizer's learning_rate",
        symmetry_setting: str = "a random kernel_initializer, or sample_positive=True",
        may_fade: bool = False,
    ) -> None:
        super().__init__()
        self.inputs, self.name, self.may_fade = inputs, name, may_fade
        self.data: Any = None  # For an upper layer, the rows from which `inputs` come.
        self.rate_setting, self.symmetry_setting = rate_setting, symmetry_setting

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        if not math.isfinite(loss := (logs or {}).get("loss", 0)):
            self._diverged(f"its loss is {loss} in epoch {epoch + 1}")

    def on_train_end(self, logs: dict | None = None) -> None:
        if not all(np.isfinite(weight.numpy()).all() for weight in self.model.trainable_weights):
            self._diverged("its weights are no longer finite")
        if self.inputs is not None and batches_done(self.model.optimizer):
            self._check_features(_as_matrix(self.model(self.inputs)))

    def _check_features(self, features: np.ndarray) -> None:
        inputs = _as_matrix(self.inputs)
        input_spread = min(1, math.sqrt(inputs.var(axis=0).mean()))
        if input_spread < 1e-5:
            return
        floor, spread = _COLLAPSED * input_spread, features.std(axis=0).max()
        differences = np.abs(features - features.mean(axis=1, keepdims=True)).max()
        rbm = getattr(self.model, "rbm", None)
        fields = None
        if rbm is not None:  # A row for each position, if there are several.
            fields = rbm.hidden_field(tf.cast(inputs, rbm.dtype)).numpy()
            fields = fields.reshape(-1, rbm.hidden.base().width)
        are_copies = spread >= floor and differences < 10 * _COLLAPSED * spread
        are_copies |= fields is not None and fields.shape[1] > 1 and _are_alike(fields)
        if are_copies and features.shape[1] > 1:
            self._fail(
                f"collapsed: its {features.shape[1]} features are all copies of one another",
                f"Use {self.symmetry_setting}.",
            )
        if spread >= floor:
            return
        what = "collapsed: its outputs no longer depend on the input"
        if fields is None or fields.std(axis=0).max() > 20 * floor:
            self._fail(what, f"Lower {self.rate_setting}, or the weight decay.")
        if self.may_fade:
            return
        if _is_correlated(inputs if self.data is None else _as_matrix(self.data)):
            self._fail(
                f"{what}, because its weights have faded to zero",
                f"Lower the weight decay. If there is none, its inputs vary too little (by "
                f"{input_spread:.2g}): use Gaussian units on standardised data, or fewer layers.",
            )
        _log.warning(f"{self._name()} found nothing to learn: the data looks like noise.")

    def _name(self) -> str:
        layer = self.model.rbm if hasattr(self.model, "rbm") else self.model
        return self.name or f"The layer '{layer.name}'"

    def _diverged(self, evidence: str) -> None:
        self._fail(f"diverged: {evidence}", f"Lower {self.rate_setting}.")

    def _fail(self, what: str, remedy: str) -> NoReturn:
        low, high = (0, 0) if self.inputs is None else value_range(np.asarray(self.inputs))
        if max(-low, high) > 100:
            remedy = f"Its inputs range from {low:g} to {high:g}: standardise them. {remedy}"
        raise TrainingFailed(f"{self._name()} {what}. {remedy}")


def _as_matrix(rows: Any) -> np.ndarray:
    return np.nan_to_num(np.asarray(rows, "float64")).reshape(len(rows), -1)


def _are_alike(columns: np.ndarray) -> bool:
    return np.allclose(columns, columns[:, :1], rtol=1e-6, atol=0)


def _is_correlated(rows: np.ndarray) -> bool:
    """Returns whether the columns' first principal component is clearly above that of noise."""
    varying = rows[:, rows.std(axis=0) > 0]
    standardised = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    # Independent columns give a largest singular value of about sqrt(rows) + sqrt(columns).
    return bool(np.linalg.norm(standardised, 2) > 1.15 * np.sqrt(varying.shape).sum())
