"""Choosing the rows that an anomaly threshold is set on."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.encoding import Encoder
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.pipeline import joint_stages, networks
from keras_dbn.pipeline.density_machine import train_density
from keras_dbn.pipeline.extra_machines import values_of
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.splitting import splitter
from keras_dbn.pipeline.stages import Context
from keras_dbn.pipeline.visible import encode, input_chunks
from keras_dbn.tasks.alarm import DENSITY, Alarm, calibrate, row_errors

_NEW_CATEGORY = "\x01new"


def threshold_for(
    problem: Problem, fitted: FittedModel, context: Context
) -> tuple[Alarm, list[str]]:
    """Sets the threshold on rows that the model has not learned from, if there are any.

    Rows that drift go on to places that the next few have not seen. So without validation rows,
    a second model learns the first third of ordered rows, and the last third is put to it.
    """
    settings, learned, held, notes = problem.settings, problem.train, problem.validation, []
    is_trained = DENSITY in fitted.machines or (
        any(settings.pretrain_epochs) and not problem.pretrained
    )
    if settings.split == "ordered" and is_trained and not len(held) and len(learned) >= 40:
        split = splitter(problem.task, problem.x, None, settings)
        learned, held = split(2 / 3, rows=learned).kept, split(1 / 3, rows=learned).held
        fitted = _refitted(fitted, dataclasses.replace(problem, train=learned), context)
        notes = [
            f"The anomaly threshold comes from the latest {len(held):,} rows, as scored by a "
            "second model that learned only from the first third."
        ]
    encoder = _holding_trends(problem, learned)
    chunks = _as_new_rows(problem.x, encoder, held if len(held) else learned, learned)
    errors = np.concatenate([row_errors(fitted, encode(encoder, inputs)) for inputs in chunks])
    novelty = np.concatenate([encoder.novelty(inputs) for inputs in chunks])
    alarm, more = calibrate(errors, novelty, settings.false_alarm_rate, len(held))
    return alarm, notes + more


def _refitted(fitted: FittedModel, problem: Problem, context: Context) -> FittedModel:
    """Returns a model in which the machine that scores has learned the problem's rows alone."""
    if DENSITY in fitted.machines:
        return dataclasses.replace(fitted, machines={DENSITY: train_density(problem, context)})
    folder = context.checkpoint_dir and context.checkpoint_dir / "threshold"
    quiet = Context(checkpoint_dir=folder, strategy=context.strategy)
    dbn, _ = joint_stages.pretrain_stack(problem, quiet)
    return dataclasses.replace(fitted, dbn=networks.copy_dbn(dbn, "float32"))


def _holding_trends(problem: Problem, learned: np.ndarray) -> Encoder:
    """Returns an encoder that holds a time where `learned` end, as new rows' times are held."""
    encoder = problem.encoder
    if not (isinstance(encoder, TableEncoder) and encoder.bounds):
        return encoder
    values = pd.DataFrame(values_of(problem.x, encoder, learned), columns=encoder.value_names)
    times = values[list(encoder.bounds)].dropna(axis=1, how="all")
    bounds = {
        name: times[name].clip(*encoder.bounds[name]).agg(["min", "max"]).tolist() for name in times
    }
    return dataclasses.replace(encoder, bounds=encoder.bounds | bounds)


def _as_new_rows(x: Any, encoder: Encoder, rows: np.ndarray, train: np.ndarray) -> list[dict]:
    """Returns the inputs of `rows`, in which a category that `train` lacks is an unknown one.

    The encoder knows the validation rows' categories, but new normal rows bring their own.
    """
    chunks = list(input_chunks(x, encoder, rows))
    if isinstance(encoder, TableEncoder) and encoder.categories:
        known = {encoder.keys[name]: {""} for name in encoder.categories}
        for inputs in input_chunks(x, encoder, train):
            for key, texts in known.items():
                texts.update(inputs[key])
        for inputs in chunks:
            for key, texts in known.items():
                inputs[key] = np.where(
                    pd.Index(inputs[key]).isin(texts), inputs[key], _NEW_CATEGORY
                )
    return chunks
