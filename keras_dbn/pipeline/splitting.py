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
from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.data.splits import fold_rows
from keras_dbn.errors import InputError
from keras_dbn.models.members import NO_FOLD
from keras_dbn.pipeline.defaults import SMALL_DATA
from keras_dbn.tasks import StackTask, Supervised, Unsupervised
from keras_dbn_settings import Settings, Splitting

FOLDS = 5  # At least, so that two members do not each lose half of the rows.


def choose_split(task: StackTask, x: Any, y: Any, settings: Settings) -> tuple[Settings, list[str]]:
    """Fills in the groups or the order that the data shows, where the settings name none."""
    if isinstance(x, Windows):
        return _for_windows(x, settings), []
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


def _for_windows(x: Windows, settings: Settings) -> Settings:
    for name in ("group_column", "ignore_columns", "categorical_columns", "numeric_columns"):
        if getattr(settings, name):
            raise InputError(
                f"`{name}` is not for recordings: `variable` picks their columns, and each file "
                "is a group. Drop it."
            )
    return dataclasses.replace(settings, window=x.layout.window, hop=x.layout.hop)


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


def hold_out_validation(
    task: StackTask, x: Any, y: Any, settings: Settings, rows: np.ndarray, labelled: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """Returns `train`, `validation`, `folds` and `judges` for a `Problem`, and notes."""
    count, train, validation, notes = settings.validation_rows, rows, rows[:0], []
    if count and settings.labeled_rows:
        raise InputError("`labeled_rows` spends no labels on validation. Drop `validation_rows`.")
    if count and count >= len(labelled):
        raise InputError(
            f"`validation_rows={count}` leaves none of {len(labelled)} rows to train on."
        )
    if count:
        try:
            train, validation, note = splitter(task, x, y, settings)(
                count / len(labelled), rows=rows
            )
        except InputError as error:
            raise InputError(f"Validation: {error} `validation_rows=0` holds none out.") from error
        labelled = np.intersect1d(labelled, train)
        notes.append(f"Validation: {note}")
    numbers, judges = np.full(x.shape[0], NO_FOLD), validation
    if settings.members > 1 and count != 0 and len(labelled) >= 2 * FOLDS:
        folds = splitter(task, x, y, settings, fold_rows)(
            max(settings.members, FOLDS), rows=labelled
        )
        if (dealt := folds.numbers.max() + 1) > 1:
            numbers[labelled] = dealt - 1 - folds.numbers[labelled]  # The latest is the first.
            numbers[numbers >= settings.members] = NO_FOLD
            if not count:  # Between two stretches, a member would only have to interpolate.
                judges = np.flatnonzero(numbers == 0 if folds.is_ordered else numbers != NO_FOLD)
            notes.append(
                f"The training rows are dealt into {dealt} "
                f"{'stretches of time' if folds.is_ordered else 'folds'}, with any groups whole, "
                f"and each of {min(dealt, settings.members)} networks (`members`) leaves one out."
            )
    return train, validation, numbers, judges, notes
