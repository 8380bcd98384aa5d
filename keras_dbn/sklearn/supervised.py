"""The estimators that are fine-tuned on targets."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from keras_dbn.columns.labels import as_targets, is_labelled, labelled_targets
from keras_dbn.columns.names import listed
from keras_dbn.encoding import Classes
from keras_dbn.errors import InputError
from keras_dbn.pipeline.fitted import run_traced
from keras_dbn.pipeline.visible import encode
from keras_dbn.serving import Tensors
from keras_dbn.sklearn.conversion import with_gaps
from keras_dbn.sklearn.estimator import DBNEstimator
from keras_dbn.sklearn.parameters import with_arguments
from keras_dbn.tasks import Classify, Regress, Supervised
from keras_dbn.tasks.classify import weigh_classes
from keras_dbn_settings import ONLY_FOR_CLASSIFIERS


class _Supervised(DBNEstimator):
    _task: ClassVar[Supervised]

    def _fit_targets(self, X: Any, y: Any) -> None:
        targets = None if y is None else as_targets(with_gaps(y, self._task))
        self._fit(X, targets, self._task.name)
        names = y.columns if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
        self.fitted_.target_names = tuple(name for name in names if isinstance(name, str))

    def _score(self, metric: Callable, X: Any, y: Any, weights: Any) -> float:
        predicted = self.predict(X)
        y = with_gaps(y, self._task, getattr(self, "classes_", ()))
        is_known = is_labelled(y)
        check_consistent_length(predicted, is_known, weights)
        weights = None if weights is None else np.asarray(weights)[is_known]
        return float(metric(_known(y), predicted[is_known], sample_weight=weights))


@with_arguments(without=["false_alarm_rate"])
class DBNClassifier(ClassifierMixin, _Supervised):
    """Pretrains a stack of RBMs on all rows, and fine-tunes it as a classifier.

    `X` is an array, images, a sparse matrix or a data frame, unscaled and with any gaps. An
    argument that is None is chosen from the data.
    """

    _task = Classify()
    class_weight: Any

    def fit(self, X: Any, y: Any) -> Self:
        """Trains. A row whose label is None, NaN or "" is unlabelled; -1 is a class."""
        if y is not None:
            if np.asarray(y).shape[1:] == (1,):
                column_or_1d(y, warn=True)
            check_classification_targets(labels := _known(with_gaps(y, self._task)))
            if isinstance(self.class_weight, Mapping):
                _check_class_weight(self.class_weight, Classes.fit(labels).values.tolist())
        self._fit_targets(X, y)
        # The gaps that made the labels floats or objects are no part of the classes.
        self.fitted_.targets = Classes.fit(_known(with_gaps(y, self._task)))
        self.classes_ = self.fitted_.targets.values
        if isinstance(self.class_weight, Mapping):
            weights = [self.class_weight.get(label, 1) for label in self.classes_.tolist()]
            weigh_classes(self.fitted_.model, np.array(weights, float))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Returns labels in the form that `fit` got."""
        inputs = self._inputs(X)
        return self.fitted_.predict(inputs)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Returns a column for each of `classes_`."""
        inputs = self._inputs(X)
        return self.fitted_.predict_proba(inputs)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns the accuracy on the rows that have a label."""
        return self._score(accuracy_score, X, y, sample_weight)


@with_arguments(without=["false_alarm_rate", "loss", *ONLY_FOR_CLASSIFIERS])
class DBNRegressor(RegressorMixin, _Supervised):
    """Pretrains a stack of RBMs on all rows, and fine-tunes it to predict one or more quantities.

    `X` is an array, images, a sparse matrix or a data frame, unscaled and with any gaps. An
    argument that is None is chosen from the data.
    """

    _task = Regress()

    def fit(self, X: Any, y: Any) -> Self:
        """Trains on unscaled targets. A row with None or NaN among its targets is unlabelled."""
        self._fit_targets(X, y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Returns float64 in the targets' units: a vector, or a column for each of several."""
        inputs, fitted = self._inputs(X), self.fitted_

        # In float32 a row's last digits depend on its batch, which scikit-learn does not allow.
        def in_float64(chunk: Tensors) -> Tensors:
            values = tf.cast(encode(fitted.encoder, chunk), tf.float64)
            for layer in fitted.model.layers:
                # Calling the layer itself would cast back.
                values = tf.cast(layer.call(values), tf.float64)
            return {"value": fitted.targets.decode(values)}

        return run_traced(fitted, "float64", in_float64, fitted.read(inputs))["value"]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Returns R2 on the rows that have their targets."""
        return self._score(r2_score, X, y, sample_weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _known(y: Any) -> np.ndarray:
    """Returns the labelled rows' targets, as numbers if that is all they are."""
    targets = labelled_targets(y)
    return as_targets(pd.DataFrame(targets).infer_objects()) if targets.dtype == object else targets


def _check_class_weight(weights: Mapping, classes: list) -> None:
    """As in scikit-learn, a weight may be for an absent class only if every class has one."""
    if (unknown := weights.keys() - set(classes)) and set(classes) - weights.keys():
        raise InputError(
            f"`class_weight` names {listed(list(unknown))}, but the classes are {listed(classes)}."
        )
    values = [weights.get(label, 1) for label in classes]
    if not all(isinstance(each, Real) and 0 <= float(each) < np.inf for each in values) or not any(
        values
    ):
        raise InputError(f"`class_weight` needs numbers from 0, and one above, not {weights!r}.")
