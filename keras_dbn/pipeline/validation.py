"""The rows that judge a fine-tuned network, and what it and a linear model say of them."""

import dataclasses

import keras
import numpy as np

from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Histories
from keras_dbn.tasks import Supervised


@dataclasses.dataclass(frozen=True, eq=False)
class Finetuned:
    """A trained network.

    Attributes:
        rows: Labelled rows that were held out of it, or each out of one of its members.
        outputs: What it, or that member, gives for them.
        linear: What `linear_values` gives for them, if that was needed.
        scatter: The part of those outputs' squared error that averaging the members removes.
        uses_stack: Whether it started from the stack's weights.
        machines: Those that were trained with it, by their jobs.
    """

    model: keras.Model
    histories: Histories
    notes: list[str]
    rows: np.ndarray
    outputs: np.ndarray
    linear: np.ndarray | None = None
    scatter: np.ndarray | float = 0.0
    uses_stack: bool = True
    machines: dict[str, keras.Model] = dataclasses.field(default_factory=dict)


def network_outputs(problem: Problem, model: keras.Model, rows: np.ndarray) -> np.ndarray:
    chunks = [model(chunk) for chunk in problem.visible.subset(rows).chunks()]
    return np.concatenate([np.zeros((0, model.output_shape[1])), *chunks])


def linear_values(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Returns a linear model's values for held-out rows, each without the rows of its own fold."""
    assert isinstance(problem.task, Supervised)
    folds, parts = problem.folds[rows], []
    for fold in np.unique(folds):
        known = problem.labelled[(problem.folds[problem.labelled] != fold) | (fold < 0)]
        kernel, bias = problem.task.fit_linear(problem.targets, *problem.examples(known))
        for chunk in problem.visible.subset(rows[folds == fold]).chunks():
            parts.append(np.nan_to_num(chunk).reshape(len(chunk), -1) @ kernel + bias)
    return np.concatenate(parts)[np.argsort(np.argsort(folds, kind="stable"))]
