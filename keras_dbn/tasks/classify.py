"""Predicting a class."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import pandas as pd
import scipy.special
import tensorflow as tf
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier

from keras_dbn import figures
from keras_dbn.columns import is_labelled
from keras_dbn.columns.names import listed
from keras_dbn.encoding import Classes
from keras_dbn.errors import InputError
from keras_dbn.export import model_outputs
from keras_dbn.models import DBN
from keras_dbn.serving import Signature, Tensors
from keras_dbn.tasks.class_drawing import class_charts, class_signatures
from keras_dbn.tasks.linear import logistic_regression
from keras_dbn.tasks.task import Fitted, Measures, Sample
from keras_dbn.tasks.with_targets import Supervised
from keras_dbn_settings import Anomalies, Finetuning, Recommending, names_in

MOST_CLASSES = 10_000
_ABSENT = -30.0  # The value of a class that a linear model has not seen.
_LEAST_PROBABILITY = np.finfo(float).eps  # As in scikit-learn's log loss.
_AREAS = {"roc_auc": metrics.roc_auc_score, "pr_auc": metrics.average_precision_score}


class Classify(Supervised):
    name = "classify"
    title = "Classification"
    baseline_titles = {
        "trees": "Boosted trees",
        "linear": "Logistic regression",
        "trivial": "Always the commonest class",
    }
    unused_settings = names_in(Anomalies, Recommending)
    answer = "probabilities"
    test_outputs = ("label", "probabilities")
    sgd_rate = 0.3
    has_classes = True
    image_optimizer = "sgd"

    def check_labels(self, y: np.ndarray) -> None:
        count = y.shape[1] if y.ndim == 2 and y.shape[1] > 1 else pd.Series(y.ravel()).nunique()
        if count > MOST_CLASSES:
            raise InputError(
                f"The target has {count:,} classes in {len(y):,} rows, and the limit is "
                f"{MOST_CLASSES:,} classes. If it is an id, choose another target. If it is a "
                "quantity, use `task='regress'` or DBNRegressor. Otherwise merge the rare classes."
            )

    def check_test_labels(self, targets: Classes, y: np.ndarray) -> None:
        if (targets.encode(y) < 0).all():
            ours, theirs = (each.values.tolist() for each in (targets, Classes.fit(y)))
            raise InputError(
                f"No test row has a label that training has. Training has {listed(ours)}, and the "
                f"test rows have {listed(theirs)}. Spell them alike or, if the rows are sorted by "
                "their label, give `split='random'`."
            )

    def fit_targets(self, y: np.ndarray, rows: np.ndarray) -> Classes:
        labels = y[rows]
        # Whole numbers that are floats only to make room for gaps are integer labels.
        if y.dtype.kind == "f" and np.isnan(y).any():
            is_whole = (labels == labels.round()) & (np.abs(labels) < 2.0**53)
            labels = labels.astype("int64") if is_whole.all() else labels
        classes = Classes.fit(labels)
        if len(classes.values) < 2:
            raise InputError(
                f"The labels hold only one class, {classes.values[0]!r}. Two are needed."
            )
        return classes

    def all_widths(self, widths: list[int], targets: Classes) -> list[int]:
        return [*widths, len(targets.values)]

    def network(self, dbn: DBN, targets: Any, settings: Finetuning, **options: Any) -> keras.Model:
        if settings.output_activation == "sigmoid":
            # Glorot's range for sigmoid units: 4 * sqrt(6 / (fan_in + fan_out)).
            start = keras.initializers.VarianceScaling(16, "fan_avg", "uniform", options["seed"])
            options |= {"output_initializer": start, "loss": "binary_crossentropy"}
        if settings.loss == "squared_error":
            options["loss"] = "mean_squared_error"
        if smoothing := settings.label_smoothing:
            options["loss"] = keras.losses.CategoricalCrossentropy(label_smoothing=smoothing)
        if options["optimizer"]:  # Only training needs the margin, so a run's file stays stock.
            options["margin"] = settings.margin
        activation = settings.output_activation
        return dbn.to_classifier(len(targets.values), output_activation=activation, **options)

    def outputs(self, fitted: Fitted, inputs: Tensors, visible: tf.Tensor) -> Tensors:
        outputs = model_outputs(fitted.model, visible, fitted.targets.values)
        # Sigmoid outputs need not add up to 1.
        outputs["probabilities"] /= tf.reduce_sum(outputs["probabilities"], 1, keepdims=True)
        return outputs

    def signatures(self, fitted: Fitted) -> dict[str, Signature]:
        return class_signatures(fitted)

    def image_charts(self, fitted: Fitted, visible: tf.Tensor) -> Iterator[figures.Chart]:
        yield from super().image_charts(fitted, visible)
        yield from class_charts(fitted)

    def schema(self, fitted: Fitted) -> dict[str, Any]:
        schema = super().schema(fitted)
        return schema | {"classes": schema["targets"]["config"]["values"]}

    def prediction(self, fitted: Fitted, answers: np.ndarray) -> np.ndarray:
        return fitted.targets.decode(answers.argmax(axis=1))

    def as_matrix(self, targets: Classes, y: np.ndarray) -> np.ndarray:
        return (y[:, None] == np.arange(len(targets.values))).astype(np.float32)

    def linear(self, targets: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        seen = np.unique(y)
        weights = np.zeros((x.shape[1] + 1, len(targets.values)), np.float32)
        weights[-1] = np.where(np.isin(np.arange(weights.shape[1]), seen), 0, _ABSENT)
        if len(seen) > 1:
            model = logistic_regression(x, y)
            found = np.vstack([model.coef_.T, model.intercept_])
            # Of two classes, scikit-learn scores only the second.
            weights[:, seen] = found * [-0.5, 0.5] if len(seen) == 2 else found
        return weights[:-1], weights[-1]

    def activated(self, values: np.ndarray) -> np.ndarray:
        return scipy.special.softmax(values, axis=1)

    def loss(self, values: np.ndarray, y: np.ndarray) -> float:
        return -float(scipy.special.log_softmax(values, axis=1)[np.arange(len(y)), y].mean())

    def _measures(self, targets: Classes, answers: np.ndarray, y: np.ndarray) -> Measures:
        (_, truth), guesses = _with_new_labels(targets, y), answers.argmax(axis=1)
        return {
            "accuracy": metrics.accuracy_score(truth, guesses),
            "balanced_accuracy": pd.Series(truth == guesses).groupby(truth).mean().mean(),
            "macro_f1": metrics.f1_score(truth, guesses, average="macro", zero_division=0),
            "log_loss": self.error(targets, answers, targets.encode(y)),
        }

    def measures(self, fitted: Fitted, sample: Sample) -> Measures:
        found = super().measures(fitted, sample)
        has_label = is_labelled(sample.y)
        truth, answers = fitted.targets.encode(sample.y)[has_label], sample.outputs[self.answer]
        answers, ranked = answers[has_label], _ranked_classes(fitted.targets, truth, sample)
        for name, area in _AREAS.items() if ranked else ():
            found[name] = np.mean([area(truth == each, answers[:, each]) for each in ranked])
        return found

    def error(self, targets: Classes, answers: np.ndarray, y: np.ndarray) -> float:
        """Returns the log loss. A label that training never saw would make any model's infinite."""
        given = answers[y >= 0, y[y >= 0]].astype(float)
        return -np.log(given.clip(_LEAST_PROBABILITY)).mean() if len(given) else np.nan

    def error_title(self, targets: Classes) -> str:
        return "log loss"

    def trees(self, targets: Classes, x: np.ndarray, y: np.ndarray, **options: Any) -> Callable:
        seen, sizes = np.unique(y, return_counts=True)
        # Early stopping splits each class, which it cannot do to a single row.
        stopping = "auto" if sizes.min() > 1 else False
        model = HistGradientBoostingClassifier(early_stopping=stopping, **options).fit(x, y)
        columns = self.as_matrix(targets, seen)
        return lambda rows: model.predict_proba(rows)[:, : len(seen)] @ columns

    def trees_per_round(self, targets: Classes) -> int:
        return 1 if len(targets.values) == 2 else len(targets.values)

    def per_class(self, fitted: Fitted, test: Sample) -> pd.DataFrame:
        """Returns a row for each class, and then for each label that training never saw."""
        test = test.subset(np.flatnonzero(is_labelled(test.y)))
        labels, truth = _with_new_labels(fitted.targets, test.y)
        columns = metrics.precision_recall_fscore_support(
            truth, test.outputs[self.answer].argmax(1), labels=range(len(labels)), zero_division=0
        )
        named = dict(zip(("precision", "recall", "f1", "rows"), columns, strict=True))
        return pd.DataFrame({"label": labels, **named})

    def charts(self, fitted: Fitted, test: Sample) -> Iterator[figures.Chart]:
        test = test.subset(np.flatnonzero(is_labelled(test.y)))
        answers, truth = test.outputs[self.answer], fitted.targets.encode(test.y)
        yield from figures.confusion_charts(test.y, self.prediction(fitted, answers))
        ranked = _ranked_classes(fitted.targets, truth, test)
        yield from figures.probability_charts(truth, answers, fitted.targets.values, ranked)
        yield from super().charts(fitted, test)

    def _colouring(self, fitted: Fitted, y: Any) -> dict[str, Any]:
        return {"classes": y}


def _with_new_labels(targets: Classes, y: np.ndarray) -> tuple[list, np.ndarray]:
    """Returns the classes and then the labels that training never saw, and each row's position."""
    labels, truth = list(targets.values), targets.encode(y)
    if (is_new := truth < 0).any():
        new = Classes.fit(y[is_new])
        truth[is_new] = len(labels) + new.encode(y[is_new])
        labels += list(new.values)
    return labels, truth


def _ranked_classes(targets: Classes, truth: np.ndarray, sample: Sample) -> list[int]:
    """Returns the classes to set against the rest: of two, only the one that is rarer in training.

    Some rows must have the class, and some not.
    """
    classes = np.arange(len(targets.values))
    if len(classes) == 2:
        known = truth if sample.training_y is None else targets.encode(sample.training_y)
        classes = classes[:1] if np.sum(known == 0) < np.sum(known == 1) else classes[1:]
    return np.intersect1d(classes, truth).tolist() if len(np.unique(truth)) > 1 else []


def weigh_classes(network: keras.Sequential, weights: np.ndarray) -> None:
    """Multiplies each class's odds by its weight, as training on weighted rows aims to."""
    bias = network.layers[-1].bias
    bias.assign_add(np.log(np.maximum(weights / weights.max(), 1e-30)).astype("float32"))
