"""Finding the common classes that a classifier has stopped answering."""

import numpy as np

from keras_dbn.columns.names import listed
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.validation import network_outputs
from keras_dbn.tasks import Classify

_MOST_ROWS = 5000
_FEWEST_ROWS = 20
_COMMON = 0.25  # Of an even share of the rows.
_HARDLY_EVER = 0.05  # Of the number of rows that have the class.


def unanswered_classes(problem: Problem, fitted: FittedModel) -> list[str]:
    """Returns a sentence if there are any among the training rows."""
    if not isinstance(problem.task, Classify):
        return []
    rows = np.sort(np.random.default_rng(0).permutation(problem.labelled)[:_MOST_ROWS])
    classes, answers = problem.targets.values, network_outputs(problem, fitted.model, rows)
    true, given = (
        np.bincount(each, minlength=len(classes)) for each in (problem.y[rows], answers.argmax(1))
    )
    is_lost = (true >= max(_FEWEST_ROWS, _COMMON * true.mean())) & (given < _HARDLY_EVER * true)
    if not is_lost.any():
        return []
    remedy = "Train longer, or give `class_weight='balanced'` if that answer matters."
    if problem.settings.output_activation == "sigmoid":
        remedy = "A sigmoid output can die: try another `seed`, or `output_activation='softmax'`."
    return [
        f"The model {'hardly ever' if given[is_lost].any() else 'never'} answers "
        f"{listed(classes[is_lost].tolist())}, which {true[is_lost].sum():,} of {len(rows):,} "
        f"training rows are. {remedy}"
    ]
