"""What the estimators share."""

import copy
import math
import warnings
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted

from keras_dbn import pipeline
from keras_dbn.callbacks import PretrainCallback
from keras_dbn.columns.names import column_notes
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.export import Serving
from keras_dbn.layers import RBMLayer
from keras_dbn.models import DBN
from keras_dbn.pipeline.doubts import doubts
from keras_dbn.pipeline.encoders import named_columns
from keras_dbn.sklearn.conversion import later_inputs, training_inputs
from keras_dbn.sklearn.parameters import settings_of
from keras_dbn_settings import Settings


class _OneLayer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The features of one hidden layer, named and wrapped as `set_output` asks."""

    fitted_: pipeline.FittedModel
    _layer = -1

    def transform(self, X: Any) -> Any:
        inputs = self._inputs(X)
        return self.fitted_.transform(inputs, self._layer)

    @property
    def _n_features_out(self) -> int:
        return math.prod(self.fitted_.dbn.rbms[self._layer].hidden.pooled_shape)

    def _inputs(self, X: Any) -> Any:
        check_is_fitted(self)
        return later_inputs(self, X, self.fitted_.encoder)


# The wrapper of `set_output` knows one set of column names, so it must not wrap this `transform`.
class DBNEstimator(_OneLayer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Trains through the pipeline that the command line uses.

    Attributes:
        fitted_: The networks with their encoding, as `kd.load_run` gives them.
        history_: Each epoch's figures, by stage and then by measure.
        settings_: The arguments, with what was chosen from the data filled in.
        notes_: Sentences on those choices.
    """

    notes_: list[str]
    _jobs: tuple[str, ...] = ()  # Those that get a machine of their own.

    if TYPE_CHECKING:  # `with_arguments` writes the real one.

        def __init__(self, hidden_units: Any = None, **arguments: Any) -> None: ...

    @property
    def dbn_(self) -> DBN:
        """The pretrained stack, on encoded rows."""
        check_is_fitted(self)
        return self.fitted_.dbn

    @property
    def model_(self) -> keras.Model:
        """The fine-tuned network, on encoded rows; the stack itself if nothing is fine-tuned."""
        check_is_fitted(self)
        return self.fitted_.model or self.fitted_.dbn

    def transform(self, X: Any, layer: int = -1) -> Any:
        """Returns a hidden layer's float32 features, after any fine-tuning. The lowest is 0."""
        view = copy.copy(self)
        view._layer = layer
        return _OneLayer.transform(view, X)

    def serving(self) -> Serving:
        """Describes the export, for `kd.export_saved_model`."""
        check_is_fitted(self)
        return self.fitted_.serving()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _fit(self, X: Any, y: np.ndarray | None, task: str) -> None:
        self.__dict__.pop("fitted_", None)  # A fit that fails leaves no model of other columns.
        settings = settings_of(self.get_params(deep=False), task)
        x = training_inputs(self, X, y, settings)
        check_consistent_length(x, y)
        problem = self._problem(x, y, settings)
        self.settings_, self.notes_ = problem.settings, []
        self._note(problem.notes)
        context = pipeline.Context(lambda stage: [EpochLines(stage)] * (self.verbose > 1))
        outcome = pipeline.fit(problem, context, self._jobs)
        self._note(outcome.notes)
        self.fitted_, self.history_ = outcome.fitted, outcome.histories
        for warning in (*_on_idle_columns(problem, settings), *doubts(problem, outcome)):
            warnings.warn(warning, stacklevel=3)

    def _problem(self, x: Any, y: np.ndarray | None, settings: Settings) -> pipeline.Problem:
        return pipeline.prepare(x, y, settings)

    def _note(self, notes: list[str]) -> None:
        self.notes_ += notes
        if self.verbose and notes:
            print(*notes, sep="\n")


def _on_idle_columns(problem: pipeline.Problem, given: Settings) -> list[str]:
    if not isinstance(problem.encoder, TableEncoder):
        return []
    named = named_columns(problem.x, given)
    unasked = [name for name in problem.encoder.idle_columns if name not in named]
    sentence = "These columns are not used: {}. `notes_` says why, and how to keep them."
    return column_notes({sentence: unasked})


class EpochLines(PretrainCallback):
    """Prints each epoch's figures, under its stage's name in `history_`."""

    def __init__(self, stage: str) -> None:
        super().__init__()
        self._stage = stage

    def on_layer_begin(self, index: int, rbm: RBMLayer) -> None:
        self._stage = f"layer_{index + 1}"

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        figures = "  ".join(f"{name} {value:.4g}" for name, value in (logs or {}).items())
        print(f"{self._stage}: epoch {epoch + 1}/{self.params['epochs']}  {figures}")
