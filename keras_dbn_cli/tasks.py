"""Choosing the task that the flags describe, and saying which of them it does not use."""

import dataclasses
import os
from collections.abc import Iterable
from typing import Any

from absl.flags import FlagValues

from keras_dbn import data
from keras_dbn.errors import InputError
from keras_dbn.runs.job import Task
from keras_dbn.runs.network_task import NetworkTask
from keras_dbn.runs.ratings_task import RatingsTask
from keras_dbn.runs.record import Choices
from keras_dbn_cli import flags
from keras_dbn_settings import ONLY_FOR_CLASSIFIERS, Settings

_ONLY_FOR_RECOMMENDERS = {"like_threshold", "top"}
_FOR_RECOMMENDERS = _ONLY_FOR_RECOMMENDERS | {
    *("task", "seed", "split", "test_fraction", "hidden_units", "batch_size", "gibbs_steps"),
    *("pretrain_epochs", "pretrain_rate", "pretrain_momentum", "weight_decay"),
}
_FOR_FINE_TUNING = {name for name in flags.SETTINGS if name.startswith("finetune_")} | {
    *("dropout", "input_dropout", "input_noise", "loss", "patience", "compare_scratch")
}
_ONLY_FOR_UNSUPERVISED = {"false_alarm_rate", "likelihood_steps"}
_UNUSED = {
    "classify": _ONLY_FOR_RECOMMENDERS | _ONLY_FOR_UNSUPERVISED,
    "regress": _ONLY_FOR_RECOMMENDERS | _ONLY_FOR_UNSUPERVISED | ONLY_FOR_CLASSIFIERS | {"loss"},
    "autoencode": _ONLY_FOR_RECOMMENDERS | _ONLY_FOR_UNSUPERVISED | ONLY_FOR_CLASSIFIERS,
    "unsupervised": _ONLY_FOR_RECOMMENDERS | ONLY_FOR_CLASSIFIERS | _FOR_FINE_TUNING,
    "recommend": flags.SETTINGS.keys() - _FOR_RECOMMENDERS,
}


def read_task(
    values: FlagValues, settings: Settings, reading: dict[str, Any], choices: Choices | None = None
) -> Task:
    """Reads the data. With no `--task` or `--target`, a ratings file gets a recommender."""
    options = data.ReadOptions(
        **reading,
        categorical_columns=settings.categorical_columns,
        numeric_columns=settings.numeric_columns,
    )
    columns: dict[str, Any] = {name: values[name].value for name in flags.RATING_COLUMNS}
    if settings.task is None and values.target is None:
        is_file = os.path.isfile(values.dataset)
        if any(columns.values()) or (is_file and data.looks_like_ratings(values.dataset)):
            settings = dataclasses.replace(settings, task="recommend")
    sources = (values.dataset, values.test_dataset)
    if settings.task == "recommend":
        if stray := _given(values, ["target", "pretrained", "labeled_rows"]):
            raise InputError(f"{stray[0]} is not for --task=recommend.")
        return RatingsTask(settings, options, *sources, **columns)
    if stray := _given(values, columns):
        raise InputError(f"{stray[0]} is for --task=recommend.")
    return NetworkTask(settings, options, *sources, values.target, values.pretrained, choices)


def notes_on_unused(values: FlagValues, task: str) -> list[str]:
    unused = " ".join(_given(values, sorted(_UNUSED[task])))
    return [f"Ignored, because --task={task} has no use for them: {unused}."] if unused else []


def _given(values: FlagValues, names: Iterable[str]) -> list[str]:
    return [f"--{name}" for name in names if values[name].value != values[name].default]
