"""The figures of metrics.json."""

import dataclasses
import warnings
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn import metrics
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV

from keras_dbn import noise
from keras_dbn.encoding import Classes, is_labelled
from keras_dbn.errors import InputError
from keras_dbn.evaluation import log_likelihood
from keras_dbn.evaluation.likelihood import why_no_likelihood
from keras_dbn.models import DBN
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.fitting import Outcome
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.visible import encoded_rows
from keras_dbn.samplers.gibbs import gibbs
from keras_dbn.training import Rows

_MOST_ROWS = 10_000  # Behind a training figure, a likelihood or a linear baseline.


@dataclasses.dataclass(frozen=True, eq=False)
class Scores:
    """Figures, and the test outputs that they rest on."""

    metrics: dict[str, Any]
    outputs: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    per_class: pd.DataFrame | None = None
    is_true_anomaly: np.ndarray | None = None


def score_training(problem: Problem, outcome: Outcome, x: Any, y: Any) -> dict[str, Any]:
    """Returns the figures that need no test data."""
    fitted, found = outcome.fitted, dict[str, Any]()
    if any(name.startswith("layer") for name in outcome.histories):
        rows = problem.visible.subset(problem.train).sample(_MOST_ROWS)
        found |= _reconstruction_errors(fitted.dbn, rows)
    parts = {"train": problem.labelled[:: max(1, len(problem.labelled) // (6 * _MOST_ROWS))]}
    # A network that was trained again on all rows has seen the validation rows.
    if len(problem.validation) and "finetune_all_rows" not in outcome.histories:
        parts["validation"] = problem.validation
    for part, rows in parts.items():
        if problem.targets is not None:
            figures = _supervised(fitted, _answers(fitted, x, rows), y[rows])
        else:
            figures = _unsupervised(problem, fitted, problem.visible.subset(rows), part != "train")
        found |= _named(part, figures)
    return found


def score_test(problem: Problem, outcome: Outcome, y: Any, test_x: Any, test_y: Any) -> Scores:
    """Returns the test figures, beside a trivial and a linear baseline and any rivals."""
    fitted = outcome.fitted
    visible = encoded_rows(test_x, problem.encoder, problem.settings.binarize, has_gaps=True)
    keep = ["probabilities", "label", "value", "anomaly_score", "is_anomaly"]
    outputs = fitted.outputs(test_x, keep=keep + ["features"] * (problem.targets is None))
    seen = np.union1d(problem.labelled, problem.validation)
    seen = np.sort(np.random.default_rng(0).permutation(seen)[:_MOST_ROWS])
    known = _matrix(problem.visible.subset(seen))

    if problem.targets is None:
        found = _named("test", _unsupervised(problem, fitted, visible, True))
        for name, rival in outcome.rivals.items():
            found |= _named(f"baseline_{name}", _unsupervised(problem, rival, visible, False))
        found |= _reconstruction_baselines(known, visible, fitted.dbn.rbms[-1].units)
        if fitted.alarm is None:
            return Scores(found, outputs)
        truth = _true_anomalies(None if y is None else y[problem.train], test_y)
        return Scores(found | _alarm_figures(outputs, truth, test_y), outputs, None, truth)

    if test_y is None or not is_labelled(test_y).any():
        raise InputError("The test data has no labels. Give it the target, or drop --test_dataset.")
    answers = outputs["probabilities" if fitted.task == "classify" else "value"]
    found = _named("test", _supervised(fitted, answers, test_y))
    rivals = {name: _answers(rival, test_x) for name, rival in outcome.rivals.items()}
    rivals |= _simple_answers(problem, known, problem.y[seen], visible)
    for name, guesses in rivals.items():
        found |= _named(f"baseline_{name}", _supervised(fitted, guesses, test_y))
    per_class = _per_class(fitted.targets, answers, test_y) if fitted.task == "classify" else None
    return Scores(found, outputs, per_class)


def _named(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {
        f"{prefix}_{name}": float(value) for name, value in figures.items() if np.isfinite(value)
    }


def _answers(fitted: FittedModel, x: Any, rows: Any = None) -> np.ndarray:
    return (fitted.predict_proba if fitted.task == "classify" else fitted.predict)(x, rows)


def _matrix(rows: Rows) -> np.ndarray:
    return np.concatenate([np.reshape(chunk, (len(chunk), -1)) for chunk in rows.chunks()])


def _supervised(fitted: FittedModel, answers: np.ndarray, y: np.ndarray) -> dict[str, float]:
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


def _per_class(classes: Classes, probabilities: np.ndarray, y: np.ndarray) -> pd.DataFrame:
    has_label = is_labelled(y)
    columns = metrics.precision_recall_fscore_support(
        classes.encode(y[has_label]),
        probabilities[has_label].argmax(axis=1),
        labels=np.arange(len(classes.values)),
        zero_division=0,
    )
    named = dict(zip(("precision", "recall", "f1", "rows"), columns, strict=True))
    return pd.DataFrame({"label": classes.values, **named})


def _simple_answers(problem: Problem, x: np.ndarray, y: np.ndarray, test: Rows) -> dict[str, Any]:
    """Returns the answers of a constant and of a linear model on the visible units."""
    x, chunks = np.nan_to_num(x), (np.nan_to_num(c).reshape(len(c), -1) for c in test.chunks())
    if problem.settings.task == "regress":
        ridge = RidgeCV(np.logspace(-3, 3, 7)).fit(x, np.nan_to_num(y)) if len(x) > 1 else None
        linear = np.concatenate([ridge.predict(chunk) for chunk in chunks]) if ridge else None
        answers = {"trivial": np.zeros((len(test), y.shape[1])), "linear": linear}
        return {k: problem.targets.decode(v).numpy() for k, v in answers.items() if v is not None}
    shares = np.bincount(y, minlength=len(problem.targets.values)) / len(y)
    answers = {"trivial": np.tile(shares, (len(test), 1))}
    if np.count_nonzero(shares) > 1:
        with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
            model = LogisticRegression().fit(x, y)
        answers["linear"] = np.zeros_like(answers["trivial"])
        answers["linear"][:, model.classes_] = np.concatenate(
            list(map(model.predict_proba, chunks))
        )
    return answers


def _squared_error(rows: Rows, reconstruct: Any) -> float:
    """Returns the squared error for each row, summed over its observed units."""
    errors = (
        np.nansum(np.square(reconstruct(chunk) - chunk), dtype="float64") for chunk in rows.chunks()
    )
    return sum(errors) / len(rows)


def _unsupervised(problem: Problem, fitted: FittedModel, rows: Rows, in_full: bool) -> dict:
    found = {"squared_error": _squared_error(rows, fitted.model or fitted.dbn.reconstruct)}
    steps, rbms = problem.settings.likelihood_steps, list(fitted.dbn.rbms)
    if in_full and steps and fitted.model is None and not why_no_likelihood(rbms):
        x = np.asarray(rows.sample(_MOST_ROWS))
        flat = x.reshape(len(x), -1)
        if not np.isnan(x).any() and not rbms[0].visible.complaint(flat, as_states=True):
            estimate = log_likelihood(fitted.dbn, x, steps=steps, seed=problem.settings.seed)
            found["log_likelihood"], found["log_likelihood_reverse"] = estimate[0], estimate[2]
            found["log_likelihood_standard_error"] = estimate.standard_error
    return found


def _reconstruction_baselines(known: np.ndarray, test: Rows, width: int) -> dict[str, float]:
    """Returns the errors of the mean row and, under a narrow code, of as many principal axes."""
    mean = np.nan_to_num(pd.DataFrame(known).mean().to_numpy())
    found = {
        "baseline_trivial_squared_error": _squared_error(test, lambda x: mean.reshape(x.shape[1:]))
    }
    if width < min(known.shape):
        pca = PCA(width, random_state=0).fit(np.where(np.isnan(known), mean, known))

        def project(x: tf.Tensor) -> np.ndarray:
            flat = np.reshape(x, (len(x), -1))
            codes = pca.transform(np.where(np.isnan(flat), mean, flat))
            return pca.inverse_transform(codes).reshape(x.shape)

        found["baseline_linear_squared_error"] = _squared_error(test, project)
    return {name: float(value) for name, value in found.items()}


def _true_anomalies(y: np.ndarray | None, test_y: np.ndarray | None) -> np.ndarray | None:
    """Marks test rows whose label training never saw, or else the rarer of two labels."""
    if test_y is None or not is_labelled(test_y).any():
        return None
    reference = y if y is not None and is_labelled(y).any() else test_y
    if reference.ndim > 1 and reference.shape[1] > 1:
        return None
    classes = Classes.fit(reference)
    codes = classes.encode(test_y)
    truth = (codes < 0) & is_labelled(test_y)
    if not truth.any() and len(classes.values) == 2:
        known = classes.encode(reference)
        truth = codes == np.bincount(known[known >= 0]).argmin()
    return truth if truth.any() and not truth.all() and len(classes.values) <= 100 else None


def _alarm_figures(outputs: dict, truth: np.ndarray | None, test_y: Any) -> dict[str, float]:
    if truth is None:
        return {"test_false_alarm_rate": float(outputs["is_anomaly"].mean())}
    has_label = is_labelled(test_y)
    truth, flagged = truth[has_label], outputs["is_anomaly"][has_label]
    figures = {
        "roc_auc": metrics.roc_auc_score(truth, outputs["anomaly_score"][has_label]),
        "false_alarm_rate": flagged[~truth].mean(),
        "detection_rate": flagged[truth].mean(),
    }
    return _named("test", figures)


def _reconstruction_errors(dbn: DBN, inputs: tf.Tensor) -> dict[str, list[float]]:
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
