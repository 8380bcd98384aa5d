"""The figures of metrics.json."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.encoding import is_labelled
from keras_dbn.errors import InputError
from keras_dbn.evaluation import log_likelihood
from keras_dbn.evaluation.likelihood import why_no_likelihood
from keras_dbn.pipeline import baselines, measures
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.fitting import Outcome
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.visible import encoded_rows
from keras_dbn.training import Rows

_MOST_ROWS = 10_000  # Behind a reconstruction error, a likelihood or a linear baseline.
_MOST_TRAINING_ROWS = 60_000  # With twice as many or more, evenly spaced ones are scored.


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
        found |= measures.reconstruction_errors(fitted.dbn, rows)
    parts = {"train": problem.labelled[:: max(1, len(problem.labelled) // _MOST_TRAINING_ROWS)]}
    # A network that was trained again on all rows has seen the validation rows.
    if len(problem.validation) and "finetune_all_rows" not in outcome.histories:
        parts["validation"] = problem.validation
    for part, rows in parts.items():
        if problem.targets is not None:
            figures = measures.supervised(fitted, _answers(fitted, x, rows), y[rows])
        else:
            figures = _unsupervised(problem, fitted, problem.visible.subset(rows), part != "train")
        found |= _named(part, figures)
    return found


def score_test(problem: Problem, outcome: Outcome, y: Any, test_x: Any, test_y: Any) -> Scores:
    """Returns the test figures, beside a trivial and a linear baseline and any rivals."""
    fitted = outcome.fitted
    visible = encoded_rows(test_x, problem.encoder, problem.settings.binarize, has_gaps=True)
    keep = ["probabilities", "label", "value", "anomaly_score", "is_anomaly"]
    outputs = fitted.outputs(test_x, keep=keep + ["features"] * (fitted.task == "autoencode"))
    seen = np.union1d(problem.labelled, problem.validation)
    seen = np.sort(np.random.default_rng(0).permutation(seen)[:_MOST_ROWS])
    known = baselines.as_matrix(problem.visible.subset(seen))

    if problem.targets is None:
        found = _named("test", _unsupervised(problem, fitted, visible, True))
        for name, rival in outcome.rivals.items():
            found |= _named(f"baseline_{name}", _unsupervised(problem, rival, visible, False))
        found |= baselines.reconstruction_errors(known, visible, fitted.dbn.rbms[-1].units)
        if fitted.alarm is None:
            return Scores(found, outputs)
        truth = measures.true_anomalies(None if y is None else y[problem.train], test_y)
        return Scores(
            found | _named("test", measures.alarms(outputs, truth, test_y)), outputs, None, truth
        )

    if test_y is None or not is_labelled(test_y).any():
        raise InputError("The test data has no labels. Give it the target, or drop --test_dataset.")
    answers = outputs["probabilities" if fitted.task == "classify" else "value"]
    found = _named("test", measures.supervised(fitted, answers, test_y))
    rivals = {name: _answers(rival, test_x) for name, rival in outcome.rivals.items()}
    rivals |= baselines.answers(problem, known, problem.y[seen], visible)
    for name, guesses in rivals.items():
        found |= _named(f"baseline_{name}", measures.supervised(fitted, guesses, test_y))
    per_class = (
        measures.per_class(fitted.targets, answers, test_y) if fitted.task == "classify" else None
    )
    return Scores(found, outputs, per_class)


def _named(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {
        f"{prefix}_{name}": float(value) for name, value in figures.items() if np.isfinite(value)
    }


def _answers(fitted: FittedModel, x: Any, rows: Any = None) -> np.ndarray:
    return (fitted.predict_proba if fitted.task == "classify" else fitted.predict)(x, rows)


def _unsupervised(problem: Problem, fitted: FittedModel, rows: Rows, in_full: bool) -> dict:
    found = {"squared_error": measures.squared_error(rows, fitted.model or fitted.dbn.reconstruct)}
    steps, rbms = problem.settings.likelihood_steps, list(fitted.dbn.rbms)
    if in_full and steps and fitted.model is None and not why_no_likelihood(rbms):
        x = np.asarray(rows.sample(_MOST_ROWS))
        flat = x.reshape(len(x), -1)
        if not np.isnan(x).any() and not rbms[0].visible.complaint(flat, as_states=True):
            estimate = log_likelihood(fitted.dbn, x, steps=steps, seed=problem.settings.seed)
            found["log_likelihood"], found["log_likelihood_reverse"] = estimate[0], estimate[2]
            found["log_likelihood_standard_error"] = estimate.standard_error
    return found
