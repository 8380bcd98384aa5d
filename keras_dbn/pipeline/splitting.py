"""How a task's rows are held out."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import is_labelled
from keras_dbn.columns.ids import grouping_id
from keras_dbn.columns.names import find_columns
from keras_dbn.data import order, split_rows
from keras_dbn.data.splits import fold_rows
from keras_dbn.errors import InputError
from keras_dbn.models.members import NO_FOLD
from keras_dbn.pipeline.defaults import FEWEST_VALIDATED_ROWS, SMALL_DATA
from keras_dbn.tasks import StackTask, Supervised, Unsupervised
from keras_dbn_settings import Settings, Splitting

DEFAULT_MEMBERS = 5


def choose_split(task: StackTask, x: Any, y: Any, settings: Settings) -> tuple[Settings, list[str]]:
    """Fills in the groups or the order that the data shows, where the settings name none."""
    if settings.group_column is not None:
        return settings, []
    if isinstance(task, Unsupervised) and settings.split != "random":
        _, times = order.time_order(x)
        is_said = settings.split == "ordered" or (times is not None and times.max() >= 10)
        if is_said or order.drifts(x):
            if x.shape[0] < SMALL_DATA:  # A second model then sets the threshold: see `threshold`.
                settings = settings.with_defaults(validation_rows=0)
            note = "Neighbouring rows are alike, so they are taken to be in order (see `split`)."
            return dataclasses.replace(settings, split="ordered"), [] if is_said else [note]
    if not isinstance(task, Supervised) or not isinstance(x, pd.DataFrame):
        return settings, []
    rows = np.flatnonzero(is_labelled(y))
    targets = task.fit_targets(y, rows).encode(y[rows])
    table = x.rename(columns=str)
    inputs = [*settings.categorical_columns, *settings.numeric_columns]
    table = table.drop(columns=find_columns(list(table), inputs, "categorical_columns"))
    if (name := grouping_id(table.iloc[rows], targets, task.has_classes)) is None:
        return settings, []
    return dataclasses.replace(settings, group_column=name), [
        f"The target hardly changes within each {name!r}, so that column groups the splits. "
        "`categorical_columns` makes it a category instead."
    ]


def splitter(
    task: StackTask, x: Any, y: Any, settings: Splitting, divide: Callable = split_rows
) -> Callable:
    """Returns `split_rows` or `fold_rows` for this data. Only a supervised task's labels count."""
    groups: np.ndarray | None = None
    if isinstance(x, pd.DataFrame):
        x = x.rename(columns=str)
        if settings.group_column is not None:
            (name,) = find_columns(list(x), [settings.group_column], "group_column")
            groups = x[name].to_numpy()
        # Rows that differ only where the model does not look are copies.
        ignored = find_columns(list(x), settings.ignore_columns, "ignore_columns")
        times = order.time_order(x)[0] if ignored else {}
        x = x.drop(columns=[name for name in ignored if name not in times])
    elif settings.group_column is not None:
        raise InputError(f"`group_column` names {settings.group_column!r}, but there is no table.")
    return functools.partial(
        divide,
        x,
        y if isinstance(task, Supervised) else None,
        how=settings.split,
        groups=groups,
        stratify=isinstance(task, Supervised) and task.has_classes,
        seed=settings.seed,
    )


def members_folds(
    task: StackTask, x: Any, y: Any, settings: Settings, labelled: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """Returns, for each row, the member that leaves it out, and a note."""
    numbers, asked = np.full(x.shape[0], NO_FOLD), settings.validation_rows
    if len(labelled) < FEWEST_VALIDATED_ROWS or asked == 0 or (asked and settings.members == 1):
        return numbers, []
    count = max(settings.members, DEFAULT_MEMBERS)
    folds = splitter(task, x, y, settings, fold_rows)(count, rows=labelled)
    if (last := folds.numbers.max()) < 1:
        return numbers, []
    numbers[labelled] = last - folds.numbers[labelled]  # A lone member leaves out the latest.
    numbers[numbers >= settings.members] = NO_FOLD
    how = "stretches of time" if folds.is_ordered else "random folds"
    return numbers, [
        f"Validation: The rows are dealt into {last + 1} {how}, keeping any groups and copies "
        f"whole, and each of {min(last + 1, settings.members)} networks (`members`) leaves one out."
    ]
