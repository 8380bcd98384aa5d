"""The figures of metrics.json."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import is_labelled
from keras_dbn.data import Examples
from keras_dbn.evaluation.likelihood import log_likelihoods, why_no_likelihood
from keras_dbn.pipeline import baselines, measures
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.fitting import Outcome
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.visible import encoded_rows
from keras_dbn.training import Rows

_MOST_ROWS = 10_000  # Behind a reconstruction error or a likelihood.
_MOST_TRAINING_ROWS = 60_000  # With twice as many or more, evenly spaced ones are scored.
_MOST_MAPPED_ROWS = 50_000  # The features of more test rows would crowd the memory.


@dataclasses.dataclass(frozen=True, eq=False)
class Scores:
    """Figures, and the test outputs that they rest on."""

    metrics: dict[str, Any]
    outputs: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    per_class: pd.DataFrame | None = None
    is_true_anomaly: np.ndarray | None = None


def score(problem: Problem, outcome: Outcome, data: Examples, test: Examples | None) -> Scores:
    """Returns the figures on `data`, from which `problem` was prepared, and on any test rows."""
    fitted, found = outcome.fitted, dict[str, Any]()
    if any(name.startswith("layer") for name in outcome.histories):
        rows = problem.visible.subset(problem.train).sample(_MOST_ROWS)
        found |= measures.reconstruction_errors(fitted.dbn, rows)
    parts = {"train": problem.labelled[:: max(1, len(problem.labelled) // _MOST_TRAINING_ROWS)]}
    # A network that was trained again on all rows has seen the validation rows.
    if len(problem.validation) and "finetune_all_rows" not in outcome.histories:
        parts["validation"] = problem.validation
    visible = {part: problem.visible.subset(rows) for part, rows in parts.items()}
    if test is not None:
        binarize = problem.settings.binarize
        visible["test"] = encoded_rows(test.x, problem.encoder, binarize, has_gaps=True)

    if problem.targets is None:
        for part, rows in visible.items():
            found |= _named(part, _squared_error(fitted, rows))
        found |= _likelihoods(problem, fitted, {p: v for p, v in visible.items() if p != "train"})
    else:
        y: Any = data.y
        for part, rows in parts.items():
            answers = _answers(fitted, data.x, rows)
            found |= _named(part, measures.supervised(fitted, answers, y[rows]))
    if test is None:
        return Scores(found)
    scores = _on_test(problem, outcome, data.y, test, visible["test"])
    return dataclasses.replace(scores, metrics=found | scores.metrics)


def _on_test(problem: Problem, outcome: Outcome, y: Any, test: Any, visible: Rows) -> Scores:
    """Returns the figures of the test rows' answers, and those of the baselines and any rivals."""
    fitted, found = outcome.fitted, dict[str, float]()
    keep = ["probabilities", "label", "value", "anomaly_score", "is_anomaly"]
    if fitted.task == "autoencode" or len(visible) <= _MOST_MAPPED_ROWS:
        keep.append("features")
    outputs = fitted.answers(test.x, keep=keep)
    seen = np.union1d(problem.labelled, problem.validation)
    seen = baselines.affordable(seen, problem.encoder.width)
    known = baselines.as_matrix(problem.visible.subset(seen))

    if problem.targets is None:
        for name, rival in outcome.rivals.items():
            found |= _named(f"baseline_{name}", _squared_error(rival, visible))
        found |= baselines.reconstruction_errors(known, visible, fitted.dbn.rbms[-1].units)
        if fitted.alarm is None:
            return Scores(found, outputs)
        truth = measures.true_anomalies(None if y is None else y[problem.train], test.y)
        found |= _named("test", measures.alarms(outputs, truth, test.y))
        return Scores(found, outputs, is_true_anomaly=truth)

    answers = outputs["probabilities" if fitted.task == "classify" else "value"]
    found = _named("test", measures.supervised(fitted, answers, test.y))
    rivals = {name: _answers(rival, test.x) for name, rival in outcome.rivals.items()}
    rivals |= baselines.answers(problem.targets, known, problem.y[seen], visible)
    for name, guesses in rivals.items():
        found |= _named(f"baseline_{name}", measures.supervised(fitted, guesses, test.y))
    per_class = (
        measures.per_class(fitted.targets, answers, test.y) if fitted.task == "classify" else None
    )
    return Scores(found, outputs, per_class)


def on_some_test_rows(
    problem: Problem, fitted: FittedModel, test: Examples, scores: Scores, rows: np.ndarray
) -> dict[str, float]:
    """Returns the model's own test figures again, on only these rows."""
    y: Any = None if test.y is None else test.y[rows]
    outputs = {name: values[rows] for name, values in scores.outputs.items()}
    if problem.targets is not None:
        answers = outputs["probabilities" if fitted.task == "classify" else "value"]
        found = measures.supervised(fitted, answers, y) if is_labelled(y).any() else {}
    else:
        visible = encoded_rows(test.x, problem.encoder, problem.settings.binarize, has_gaps=True)
        found = _squared_error(fitted, visible.subset(rows))
        if fitted.alarm is not None:
            truth: Any = scores.is_true_anomaly
            has_truth = truth is not None and truth[rows].any()
            found |= measures.alarms(outputs, truth[rows] if has_truth else None, y)
    return {name: float(value) for name, value in found.items() if np.isfinite(value)}


def _named(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {
        f"{prefix}_{name}": float(value) for name, value in figures.items() if np.isfinite(value)
    }


def _answers(fitted: FittedModel, x: Any, rows: Any = None) -> np.ndarray:
    name = "probabilities" if fitted.task == "classify" else "value"
    return fitted.answers(x, rows, keep=[name])[name]


def _squared_error(fitted: FittedModel, rows: Rows) -> dict[str, float]:
    return {"squared_error": measures.squared_error(rows, fitted.model or fitted.dbn.reconstruct)}


def _likelihoods(problem: Problem, fitted: FittedModel, parts: dict[str, Rows]) -> dict[str, float]:
    """Returns the likelihood of each part whose rows are states of an unsupervised model."""
    steps, rbms = problem.settings.likelihood_steps, list(fitted.dbn.rbms)
    if not steps or fitted.model is not None or why_no_likelihood(rbms):
        return {}
    states = {}
    for part, rows in parts.items():
        x = np.asarray(rows.sample(_MOST_ROWS))
        flat = x.reshape(len(x), -1)
        if not np.isnan(x).any() and not rbms[0].visible.complaint(flat, as_states=True):
            states[part] = x
    if not states:
        return {}
    estimates = log_likelihoods(fitted.dbn, list(states.values()), steps, problem.settings.seed)
    found: dict[str, float] = {}
    for part, (value, error, reverse) in zip(states, estimates, strict=True):
        figures = {"log_likelihood": value, "log_likelihood_reverse": reverse}
        found |= _named(part, figures | {"log_likelihood_standard_error": error})
    return found
