"""`folds`: the whole pipeline, run again for each fold of the rows that are not test rows."""

import dataclasses
import math
import time
from typing import Any, NamedTuple

import numpy as np

from keras_dbn import data, pipeline
from keras_dbn.data.splits import Split, cross_validation_rows
from keras_dbn.errors import InputError
from keras_dbn.pipeline import Context, FittedModel, scoring
from keras_dbn.pipeline.splitting import choose_split, splitter
from keras_dbn.runs import held_out
from keras_dbn.tasks import StackTask
from keras_dbn.tasks.alarm import DENSITY
from keras_dbn_settings import Settings


class Validated(NamedTuple):
    """The entries for metrics.json, and a warning for each fold that could not be trained."""

    metrics: dict[str, Any]
    warnings: list[str]


class CrossValidation:
    """Deals the folds, and refuses too few, before any training.

    `settings` are as the user gave them, so that each fold makes its own choices.
    """

    def __init__(
        self,
        task: StackTask,
        examples: data.Examples,
        rows: np.ndarray | None,
        settings: Settings,
        pretrained: FittedModel | None,
    ) -> None:
        settings = dataclasses.replace(settings, task=task.name, compare_scratch=False)
        self._settings, _ = choose_split(task, examples.x, examples.y, settings)
        self._data, self._pretrained = examples, pretrained
        self._rows = np.arange(examples.x.shape[0]) if rows is None else rows
        deal = splitter(task, examples.x, examples.y, self._settings, cross_validation_rows)
        self._folds: list[Split] = deal(settings.folds, rows=self._rows)
        self.note = f"Cross-validation: {self._folds[0].note}"
        if pretrained:
            self.note += " All share the stack from `pretrained`, which may have seen their inputs."

    def carry_out(self, context: Context, training_y: Any) -> Validated:
        """Trains and measures each fold, or resumes it from checkpoints of its own.

        The run's `training_y` tell which class is the rare one, so that all folds agree.
        """
        started, found, warnings = time.perf_counter(), [], []
        for number, fold in enumerate(self._folds, 1):
            try:
                problem = self._prepare(fold.kept)
            except InputError as error:
                warnings.append(f"Cross-validation leaves out fold {number}. {error}")
                continue
            # No measure needs the machines that fill gaps and draw rows.
            fitted = pipeline.fit(problem, self._context_of(number, context), [DENSITY]).fitted
            found.append(self._measures(problem, fitted, fold.held, training_y))
        cost = {"cv_folds": len(found), "cv_seconds": time.perf_counter() - started}
        return Validated(_summarised(found) | cost, warnings)

    def _prepare(self, rows: np.ndarray) -> pipeline.Problem:
        examples, settings = self._data, self._settings
        if settings.validation_rows:
            count = math.ceil(settings.validation_rows * len(rows) / len(self._rows))
            settings = dataclasses.replace(settings, validation_rows=count)
        given: dict[str, Any] = {"columns": examples.columns, "pretrained": self._pretrained}
        return pipeline.prepare(examples.x, examples.y, settings, rows=rows, **given)

    def _context_of(self, number: int, context: Context) -> Context:
        name, folder = f"fold_{number}_of_{len(self._folds)}", context.checkpoint_dir
        return dataclasses.replace(
            context,
            callbacks=lambda stage: context.callbacks(f"{name}/{stage}"),
            checkpoint_dir=folder and folder / name,
        )

    def _measures(
        self, problem: pipeline.Problem, fitted: FittedModel, rows: np.ndarray, training_y: Any
    ) -> dict:
        task = problem.task
        sample = scoring.answered(problem, fitted, None, held_out.subset(self._data, rows))
        sample = dataclasses.replace(sample, training_y=training_y)
        costly = task.held_out_measures(fitted, {"fold": sample.visible}, problem.settings)
        return scoring.named("cv", task.measures(fitted, sample) | costly.get("fold", {}))


def _summarised(folds: list[dict[str, Any]]) -> dict[str, Any]:
    """Returns each measure's mean and standard deviation, if two folds or more have it."""
    found = {}
    for key in dict.fromkeys(key for fold in folds for key in fold):
        if len(values := [fold[key] for fold in folds if key in fold]) > 1:
            found[f"{key}_mean"] = np.mean(values, axis=0).tolist()
            found[f"{key}_std"] = np.std(values, axis=0, ddof=1).tolist()
    return found
