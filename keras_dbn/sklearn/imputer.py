"""The estimator that fills gaps."""

import dataclasses
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from keras_dbn import pipeline
from keras_dbn.export import Serving
from keras_dbn.pipeline.for_gaps import fit_for_gaps
from keras_dbn.sklearn.conversion import later_inputs, training_inputs
from keras_dbn.sklearn.estimator import EpochLines
from keras_dbn.sklearn.parameters import settings_of, with_arguments
from keras_dbn.tasks import Unsupervised
from keras_dbn_settings import ALL_SETTINGS

_ARGUMENTS = {"hidden_units", "pretrain_epochs", "batch_size"}
_ARGUMENTS |= {"ignore_columns", "categorical_columns", "numeric_columns"}


@with_arguments(without=ALL_SETTINGS - _ARGUMENTS)
class DBNImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fills gaps from the other cells of their rows, in place of `IterativeImputer`.

    `X` is an array, images, a sparse matrix or a data frame with text and dates, unscaled. It comes
    back in its own form and types. A table's machines have one layer, as wide as the first of
    `hidden_units`, and get no more updates than `pretrain_epochs` and `batch_size` come to.

    Attributes:
        fitted_: The machines with their encoding.
        notes_: Sentences on how the columns were read.
    """

    if TYPE_CHECKING:  # `with_arguments` writes the real one.

        def __init__(self, hidden_units: Any = None, **arguments: Any) -> None: ...

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains on `X` alone, gaps and all."""
        self.__dict__.pop("fitted_", None)
        given = self.get_params(deep=False) | {"validation_rows": 0, "split": "random"}
        settings = settings_of(given, Unsupervised.name)
        problem = pipeline.prepare(training_inputs(self, X, None, settings), None, settings)
        self.notes_ = problem.encoder.notes
        if self.verbose:
            print(*self.notes_, sep="\n")
        context = pipeline.Context(lambda stage: [EpochLines(stage)] * (self.verbose > 1))
        units = settings.hidden_units and settings.hidden_units[0]
        self.fitted_ = fit_for_gaps(problem, context, units=units)
        return self

    def transform(self, X: Any) -> Any:
        """Returns `X` with its gaps filled. Those of a column that had no values stay."""
        check_is_fitted(self)
        filled = self.fitted_.impute(later_inputs(self, X, self.fitted_.encoder))
        if not isinstance(filled, pd.DataFrame):
            return filled
        if isinstance(X, pd.DataFrame):
            return filled.set_axis(X.columns, axis=1)
        return filled if hasattr(X, "to_pandas") else filled.to_numpy()

    def serving(self) -> Serving:
        """Describes an export that has only the signature `impute`."""
        check_is_fitted(self)
        whole = self.fitted_.serving()
        return dataclasses.replace(whole, signatures={"impute": whole.signatures["impute"]})

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fitted_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
