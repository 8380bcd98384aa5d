"""How good a model's answers are."""

from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn import metrics

from keras_dbn import noise
from keras_dbn.columns import is_labelled
from keras_dbn.encoding import Classes, infer_task
from keras_dbn.models import DBN
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.samplers.gibbs import gibbs
from keras_dbn.training import Rows


def supervised(fitted: FittedModel, answers: np.ndarray, y: np.ndarray) -> dict[str, float]:
    has_label = is_labelled(y)
    answers, y = answers[has_label], y[has_label]
    if fitted.task == "regress":
        truth, answers = y.astype("float64").reshape(len(y), -1), answers.reshape(len(y), -1)
        errors = answers - truth
        squared, variance = np.nanmean(errors**2, axis=0), np.nanvar(truth, axis=0)
        r2 = np.mean(1 - squared / variance) if variance.all() else np.nan
        return {"rmse": np.sqrt(squared.mean()), "mae": np.nanmean(np.abs(errors)), "r2": r2}
    truth, guesses = fitted.targets.encode(y), answers.argmax(axis=1)
    present = [c for c in np.unique(truth) if c >= 0 and np.any(truth != c)]
    areas = [metrics.roc_auc_score(truth == c, answers[:, c]) for c in present]
    return {
        "accuracy": np.mean(truth == guesses),
        "macro_f1": metrics.f1_score(truth, guesses, average="macro", zero_division=0),
        "roc_auc": np.mean(areas) if areas else np.nan,
    }


def per_class(classes: Classes, probabilities: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    """Returns a row for each class, and then for each label that training never saw."""
    has_label = is_labelled(y)
    y, labels = y[has_label], list(classes.values)
    truth = classes.encode(y)
    if (is_new := truth < 0).any():
        new = Classes.fit(y[is_new])
        truth[is_new] = len(labels) + new.encode(y[is_new])
        labels += list(new.values)
    columns = metrics.precision_recall_fscore_support(
        truth, probabilities[has_label].argmax(axis=1), labels=range(len(labels)), zero_division=0
    )
    named = dict(zip(("precision", "recall", "f1", "rows"), columns, strict=True))
    return pd.DataFrame({"label": labels, **named})


def squared_error(rows: Rows, reconstruct: Any) -> float:
    """Returns the squared error for each row, summed over its observed units."""
    errors = (
        np.nansum(np.square(reconstruct(chunk) - chunk), dtype="float64") for chunk in rows.chunks()
    )
    return sum(errors) / len(rows)


def reconstruction_errors(dbn: DBN, inputs: tf.Tensor) -> dict[str, list[float]]:
    """Returns each layer's squared error per unit, by mean field and after one sampled step."""
    errors: dict[str, list[float]] = {
        "reconstruction_error": [],
        "sampled_reconstruction_error": [],
    }
    for rbm in dbn.rbms:
        inputs = rbm.as_rows(inputs)
        field = rbm.hidden_field(rbm.split_gaps(inputs)[0])
        sampled = gibbs(rbm, noise.key(1), rbm.hidden.sample(noise.key(0), field), 1).visible
        features = rbm.hidden.mean(field)
        for values, rebuilt in zip(errors.values(), (rbm.decode(features), sampled), strict=True):
            values.append(float(np.nanmean(np.square(rebuilt - inputs))))
        inputs = features
    return errors


def true_anomalies(y: np.ndarray | None, test_y: np.ndarray | None) -> np.ndarray | None:
    """Marks test rows whose label training never saw, or else the rarer of two labels."""
    if test_y is None or not is_labelled(test_y).any():
        return None
    reference = y if y is not None and is_labelled(y).any() else test_y
    if infer_task(reference)[0] != "classify" or reference.size > len(reference):
        return None
    classes = Classes.fit(reference)
    codes = classes.encode(test_y)
    truth = (codes < 0) & is_labelled(test_y)
    if not truth.any() and len(classes.values) == 2:
        known = classes.encode(reference)
        truth = codes == np.bincount(known[known >= 0]).argmin()
    return truth if truth.any() and len(classes.values) <= 100 else None


def alarms(outputs: dict, truth: np.ndarray | None, test_y: Any) -> dict[str, float]:
    if truth is None:
        return {"false_alarm_rate": float(outputs["is_anomaly"].mean())}
    has_label = is_labelled(test_y)
    truth, flagged = truth[has_label], outputs["is_anomaly"][has_label]
    figures = {"detection_rate": flagged[truth].mean()}
    if not truth.all():
        area = metrics.roc_auc_score(truth, outputs["anomaly_score"][has_label])
        figures = {"roc_auc": area, "false_alarm_rate": flagged[~truth].mean(), **figures}
    return figures
