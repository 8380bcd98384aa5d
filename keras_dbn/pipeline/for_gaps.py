"""Training no more than filling gaps needs."""

import dataclasses
from typing import Any

from keras_dbn.pipeline.drawing_machine import train_drawing
from keras_dbn.pipeline.extra_machines import has_columns, most_updates
from keras_dbn.pipeline.filling_machine import train_filling, train_smoothing
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.fitting import fit
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.pipeline.visible import encoded_rows
from keras_dbn.tasks.drawing import DRAWING
from keras_dbn.tasks.filling import FILLING, SMOOTHING


def fit_for_gaps(
    problem: Problem, context: Context, *, draws: bool = False, units: int | None = None
) -> FittedModel:
    """Returns a model whose stack is trained only if it has to fill the gaps itself."""
    if not has_columns(problem.encoder) or not most_updates(problem):
        return fit(problem, context, jobs=()).fitted
    idle = dataclasses.replace(
        problem.settings, pretrain_epochs=[0] * len(problem.settings.hidden_types)
    )
    fitted = fit(dataclasses.replace(problem, settings=idle), context, jobs=()).fitted
    fitted.machines[FILLING] = train_filling(problem, context, units)
    if smoothing := train_smoothing(problem, context, units):
        fitted.machines[SMOOTHING] = smoothing
    if draws:
        fitted.machines[DRAWING] = train_drawing(problem, context)
    return fitted


def with_rows(problem: Problem, x: Any) -> Problem:
    """Returns the problem with the same decisions, for the same rows with more gaps."""
    return dataclasses.replace(problem, x=x, visible=encoded_rows(x, problem.encoder, False, True))
