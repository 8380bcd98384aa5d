"""The jobs that get a machine of their own, because no one machine does them all well."""

from collections.abc import Callable, Collection

import keras

from keras_dbn.pipeline.density_machine import train_density
from keras_dbn.pipeline.drawing_machine import train_drawing
from keras_dbn.pipeline.extra_machines import has_columns, most_updates
from keras_dbn.pipeline.filling_machine import train_filling, train_smoothing
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.tasks.alarm import DENSITY
from keras_dbn.tasks.drawing import DRAWING
from keras_dbn.tasks.filling import FILLING, SMOOTHING

JOBS: dict[str, Callable[[Problem, Context], keras.Model | None]] = {
    DENSITY: train_density,
    FILLING: train_filling,
    SMOOTHING: train_smoothing,
    DRAWING: train_drawing,
}


def machines_for(
    jobs: Collection[str], problem: Problem, context: Context
) -> dict[str, keras.Model]:
    """Trains a machine for each job. A DBM, or a stack on images or wide rows, does them all."""
    is_dbm = problem.settings.network == "dbm"
    if is_dbm or not has_columns(problem.encoder) or not most_updates(problem):
        return {}
    machines = {job: JOBS[job](problem, context) for job in jobs}
    return {job: machine for job, machine in machines.items() if machine is not None}
