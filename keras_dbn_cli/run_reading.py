"""Reading the run that the flags describe, and saying which of them it does not use."""

import dataclasses
import os
from collections.abc import Iterable
from typing import Any

from absl.flags import FlagValues

from keras_dbn import data
from keras_dbn.errors import InputError
from keras_dbn.runs.job import Run
from keras_dbn.runs.network_run import NetworkRun
from keras_dbn.runs.ratings_run import RatingsRun
from keras_dbn.runs.record import Record
from keras_dbn.runs.series_run import SeriesRun
from keras_dbn.tasks import TASKS, Forecast, Recommend, Task
from keras_dbn_cli import flags
from keras_dbn_settings import Forecasting, Settings, names_in


def read_run(
    values: FlagValues, settings: Settings, reading: dict[str, Any], record: Record | None = None
) -> Run:
    """Reads the data. With no `--task` or `--target`, a ratings file gets a recommender."""
    asked, settings = settings, record.choices.settings if record and record.choices else settings
    options = data.ReadOptions(
        **reading,
        categorical_columns=settings.categorical_columns,
        numeric_columns=settings.numeric_columns,
        window=settings.window,
        hop=settings.hop,
        variable=settings.variable,
    )
    columns: dict[str, Any] = {name: values[name].value for name in flags.RATING_COLUMNS}
    if settings.task is None and settings.horizon:
        settings = dataclasses.replace(settings, task=Forecast.name)
    if settings.task is None and values.target is None and not settings.window:
        is_file = os.path.isfile(values.dataset)
        if any(columns.values()) or (is_file and data.looks_like_ratings(values.dataset)):
            settings = dataclasses.replace(settings, task=Recommend.name)
    sources = (values.dataset, values.test_dataset)
    if isinstance(TASKS.get(settings.task), Forecast):
        if stray := _given(values, ["pretrained", "window", "network", *columns]):
            raise InputError(f"{stray[0]} is not for --task=forecast.")
        return SeriesRun(settings, options, *sources, values.target)
    if stray := _given(values, sorted(names_in(Forecasting))):
        raise InputError(f"{stray[0]} is for --task=forecast.")
    if isinstance(TASKS.get(settings.task), Recommend):
        if stray := _given(values, ["target", "pretrained", "labeled_rows", "window", "network"]):
            raise InputError(f"{stray[0]} is not for --task=recommend.")
        return RatingsRun(settings, options, *sources, **columns)
    if stray := _given(values, columns):
        raise InputError(f"{stray[0]} is for --task=recommend.")
    return NetworkRun(asked, options, *sources, values.target, values.pretrained, record)


def notes_on_unused(values: FlagValues, task: Task) -> list[str]:
    unused = " ".join(_given(values, sorted(task.unused_settings)))
    return [f"Ignored, because --task={task.name} has no use for them: {unused}."] if unused else []


def _given(values: FlagValues, names: Iterable[str]) -> list[str]:
    return [f"--{name}" for name in names if values[name].value != values[name].default]
