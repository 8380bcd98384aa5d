"""Raw rows made ready for training: split, encoded, and with every setting chosen."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import Column, is_labelled, read_columns
from keras_dbn.encoding import Classes, Encoder, Quantities, infer_task
from keras_dbn.errors import InputError
from keras_dbn.pipeline import defaults, limits
from keras_dbn.pipeline.encoders import choose_encoder, named_columns
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.splitting import SUPERVISED, choose_split, splitter
from keras_dbn.pipeline.visible import encoded_rows
from keras_dbn.training import Rows
from keras_dbn_settings import Settings


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """What the stages of training share. Row numbers refer to the data that `prepare` got.

    Attributes:
        x: All the rows, as they were read.
        visible: The same, as visible units.
        y: Their encoded targets, for a supervised task.
        train: The rows that pretraining sees.
        labelled: Those of them that fine-tuning sees.
        validation: Rows held out of both. There may be none.
        pretrained: An earlier run, whose encoder and stack are used.
    """

    settings: Settings
    encoder: Encoder
    targets: Any
    x: Any
    visible: Rows
    y: Any
    train: np.ndarray
    labelled: np.ndarray
    validation: np.ndarray
    notes: list[str]
    pretrained: FittedModel | None = None


def choose_task(y: Any, settings: Settings) -> tuple[str, list[str]]:
    """Returns the task, and a note if it was inferred."""
    if y is None and (settings.task in SUPERVISED or settings.labeled_rows):
        flag = f"`task={settings.task!r}`" if settings.task in SUPERVISED else "`labeled_rows`"
        raise InputError(f"{flag} needs labels, but there are none. For a table, give `target`.")
    if settings.task:
        return settings.task, []
    if y is None:
        return "unsupervised", ["There are no labels, so the task is unsupervised (see `target`)."]
    task, note = infer_task(y)
    return task, [note]


def prepare(
    x: Any,
    y: np.ndarray | None,
    settings: Settings,
    *,
    rows: np.ndarray | None = None,
    columns: dict[str, Column] | None = None,
    pretrained: FittedModel | None = None,
    encoder: Encoder | None = None,
) -> Problem:
    """Decides how to train on `x[rows]`, without looking at any other row.

    A table is read here, unless `columns` say how it has been. A caller that holds rows out has
    chosen how to split. A resumed run gives the `encoder` that it began with.
    """
    rows = np.arange(x.shape[0]) if rows is None else rows
    task, notes = choose_task(None if y is None else y[rows], settings)
    settings = dataclasses.replace(settings, task=task)
    if settings.labeled_rows and task not in SUPERVISED:
        raise InputError(f"`labeled_rows` is for classify and regress, not for `task={task!r}`.")
    limits.check_classes(y, settings)
    if isinstance(x, pd.DataFrame) and columns is None:
        x, columns, on_reading = read_columns(x, named_columns(x, settings))
        notes += on_reading
    if len(rows) == x.shape[0]:
        settings, on_splitting = choose_split(x, y, settings)
        notes += on_splitting

    targets, encoded, labelled = None, None, rows
    if y is not None and task in SUPERVISED:
        labelled = rows[is_labelled(y[rows])]
        if settings.labeled_rows:
            labelled = _choose_labelled(labelled, y, settings)
        targets = _classes(y, labelled) if task == "classify" else Quantities.fit(y[labelled])
        if isinstance(targets, Classes) and len(targets.values) < 2:
            raise InputError(
                f"The labels hold only one class, {targets.values[0]!r}. Two are needed."
            )
        encoded = targets.encode(y)
    if pretrained:
        encoder = pretrained.encoder
        notes.append("The stack and its scaling come from `pretrained`.")
    else:
        encoder = encoder or choose_encoder(x, columns, rows, settings, labelled, encoded)
        notes += encoder.notes

    train, validation = rows, rows[:0]
    count = defaults.validation_rows(settings, len(labelled))
    if count >= len(labelled):
        raise InputError(
            f"`validation_rows={count}` leaves none of {len(labelled)} rows to train on."
        )
    split = splitter(x, y, settings)
    if count:
        try:
            train, validation, note = split(count / len(labelled), rows=rows)
        except InputError as error:
            raise InputError(f"Validation: {error} `validation_rows=0` holds none out.") from error
        labelled = np.intersect1d(labelled, train)
        notes.append(f"Validation: {note}")

    has_gaps = encoder.has_gaps or pretrained is not None
    if pretrained:
        settings = defaults.for_stack(settings, pretrained.dbn)
    facts = defaults.Facts(len(train), len(labelled), len(validation), encoder)
    settings = defaults.complete(dataclasses.replace(settings, validation_rows=count), facts)
    limits.check_network(settings, encoder, targets, len(train))
    if not pretrained:
        defaults.check_stack(settings, encoder)
    visible = encoded_rows(x, encoder, settings.binarize, has_gaps)
    notes.append(defaults.describe(settings, encoder))
    if task in SUPERVISED and not settings.finetune_epochs:
        notes.append("With `finetune_epochs=0` the output layer is untrained: answers are random.")
    if task == "unsupervised" and not (pretrained or any(settings.pretrain_epochs)):
        notes.append("With `pretrain_epochs=0` nothing is trained: the features are random.")
    return Problem(
        settings,
        encoder,
        targets,
        x,
        visible,
        encoded,
        train,
        labelled,
        validation,
        notes,
        pretrained,
    )


def _classes(y: np.ndarray, labelled: np.ndarray) -> Classes:
    """Whole numbers that are floats only to make room for gaps are integer labels."""
    labels = y[labelled]
    if y.dtype.kind == "f" and np.isnan(y).any():
        is_whole = (labels == labels.round()) & (np.abs(labels) < 2.0**53)
        labels = labels.astype("int64") if is_whole.all() else labels
    return Classes.fit(labels)


def _choose_labelled(rows: np.ndarray, y: np.ndarray, settings: Settings) -> np.ndarray:
    """Draws `labeled_rows` of the rows: one of each class, and then in the classes' shares."""
    if settings.labeled_rows > len(rows):
        raise InputError(
            f"`labeled_rows` is {settings.labeled_rows}, but only {len(rows)} rows have a label."
        )
    rows = np.random.default_rng(settings.seed).permutation(rows)
    if settings.task == "classify":
        classes = pd.Series(Classes.fit(y[rows]).encode(y[rows]))
        by_class = classes.groupby(classes)
        if by_class.ngroups > settings.labeled_rows:
            raise InputError(f"`labeled_rows` must be at least the {by_class.ngroups} classes.")
        rows = rows[np.argsort(by_class.cumcount() / by_class.transform("size"), kind="stable")]
    return np.sort(rows[: settings.labeled_rows])
