"""The figures of metrics.json."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.data import Examples
from keras_dbn.models import DBN
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.fitting import Outcome
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.tree_baseline import tree_outputs
from keras_dbn.pipeline.visible import encoded_rows
from keras_dbn.samplers.gibbs import gibbs
from keras_dbn.tasks import Sample, Supervised

_MOST_REBUILT_ROWS = 10_000
_MOST_REBUILT_UNITS = 4_000_000  # In all those rows of one convolutional layer.
_MOST_TRAINING_ROWS = 60_000  # With twice as many or more, evenly spaced ones are scored.
_MOST_MAPPED_ROWS = 50_000  # The features of more test rows would crowd the memory.


def answered(problem: Problem, fitted: FittedModel, y: Any, test: Examples) -> Sample:
    """Returns the test rows with the model's outputs. `y` are the labels of the problem's rows."""
    keep = [*problem.task.test_outputs]
    if test.x.shape[0] <= _MOST_MAPPED_ROWS:
        keep.append("features")
    visible = encoded_rows(test.x, problem.encoder, problem.settings.binarize, has_gaps=True)
    outputs = fitted.answers(test.x, keep=keep)
    return Sample(visible, outputs, test.y, training_y(problem, y), problem.class_weights)


def training_y(problem: Problem, y: Any) -> Any:
    return None if y is None else y[problem.train]


def model_figures(problem: Problem, outcome: Outcome, y: Any, test: Sample | None) -> dict:
    """Returns the model's own figures on each part of the data."""
    task, fitted, found = problem.task, outcome.fitted, dict[str, Any]()
    is_greedy = problem.settings.network != "dbm"  # A DBM's layers do not work by themselves.
    if is_greedy and any(name.startswith("layer") for name in outcome.histories):
        maps = [rbm.hidden.width for rbm in fitted.dbn.rbms if rbm.coupling.is_shared]
        count = min(_MOST_REBUILT_ROWS, 1 + _MOST_REBUILT_UNITS // max(maps, default=1))
        rows = problem.visible.subset(problem.train).sample(count)
        found |= reconstruction_errors(fitted.dbn, rows)
    parts = {"train": problem.labelled[:: max(1, len(problem.labelled) // _MOST_TRAINING_ROWS)]}
    if len(problem.validation):
        parts["validation"] = problem.validation
    samples = {}
    for part, rows in parts.items():
        samples[part] = Sample(problem.visible.subset(rows), {}, None)
        if isinstance(task, Supervised):
            outputs = fitted.answers(problem.x, rows, keep=[task.answer])
            samples[part] = Sample(samples[part].visible, outputs, y[rows], training_y(problem, y))
    samples |= {"test": test} if test else {}
    held_out = {part: sample.visible for part, sample in samples.items() if part != "train"}
    costly = task.held_out_measures(fitted, held_out, problem.settings)
    for part, sample in samples.items():
        found |= named(part, task.measures(fitted, sample) | costly.get(part, {}))
    folded = outcome.finetuned
    if isinstance(task, Supervised) and folded and len(folded.rows) and "validation" not in parts:
        visible, seen = problem.visible.subset(folded.rows), training_y(problem, y)
        sample = Sample(visible, {}, y[folded.rows], seen, problem.class_weights)
        found |= named("validation", task.measures_of(folded.outputs, fitted, sample))
    return found


def baseline_figures(problem: Problem, outcome: Outcome, x: Any, test: Sample) -> dict[str, Any]:
    """Returns those of the simple models and any rivals, on the test rows `x`."""
    task, measures = problem.task, {}
    for name, rival in outcome.rivals.items():
        outputs = rival.answers(x, keep=[task.answer])
        measures[name] = task.measures(rival, dataclasses.replace(test, outputs=outputs))
    known = problem.examples(np.union1d(problem.labelled, problem.validation))
    measures |= task.baselines(outcome.fitted, *known, test)
    return {
        key: value
        for name, figures in measures.items()
        for key, value in named(f"baseline_{name}", figures).items()
    }


def tree_figures(
    problem: Problem, fitted: FittedModel, x: Any, test: Sample
) -> tuple[dict[str, Any], list[str]]:
    """Returns those of boosted trees on the test rows `x`, and a note if they were cut short."""
    outputs, notes = tree_outputs(problem, x)
    if outputs is None or not isinstance(problem.task, Supervised):
        return {}, notes
    return named("baseline_trees", problem.task.measures_of(outputs, fitted, test)), notes


def named(prefix: str, figures: dict[str, Any]) -> dict[str, Any]:
    """Returns the finite figures, under their keys in metrics.json."""
    return {
        f"{prefix}_{name}": np.asarray(value, float).tolist()
        for name, value in figures.items()
        if np.isfinite(value).all()
    }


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
        for values, rebuilt in zip(
            errors.values(), (rbm.reconstruct(inputs), sampled), strict=True
        ):
            values.append(float(np.nanmean(np.square(rebuilt - inputs))))
        inputs = rbm.call(inputs)
    return errors
