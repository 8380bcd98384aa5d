"""Raw rows made ready for training: split, encoded, and with every setting chosen."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import Column, Table, is_labelled, read_columns
from keras_dbn.data.splits import fold_rows
from keras_dbn.encoding import Classes, Encoder, holds_classes
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import InputError
from keras_dbn.pipeline import convolutions, defaults, family, limits
from keras_dbn.pipeline.encoders import choose_encoder, named_columns
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.format_1_defaults import with_format_1_defaults
from keras_dbn.pipeline.label_columns import label_table
from keras_dbn.pipeline.many_categories import with_effects
from keras_dbn.pipeline.splitting import FOLDS, choose_split, hold_out_validation, splitter
from keras_dbn.pipeline.visible import as_matrix, encoded_rows
from keras_dbn.tasks import (
    STACK_TASKS,
    Classify,
    Regress,
    Sizes,
    StackTask,
    Supervised,
    Unsupervised,
)
from keras_dbn.tasks.linear import affordable
from keras_dbn.training import Rows
from keras_dbn_settings import Settings, Splitting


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
        folds: For each row, the member that leaves it out, or `NO_FOLD`.
        judges: The rows that validate: `validation` or else rows in folds, the latest if in order.
        pretrained: An earlier run, whose encoder and stack are used.
        labels: Those of a task that has no targets, with how the whole table's columns were read.
    """

    task: StackTask
    settings: Settings
    encoder: Encoder
    targets: Any
    x: Any
    visible: Rows
    y: Any
    train: np.ndarray
    labelled: np.ndarray
    validation: np.ndarray
    folds: np.ndarray
    judges: np.ndarray
    notes: list[str]
    pretrained: FittedModel | None = None
    labels: Table | None = None

    @property
    def class_weights(self) -> np.ndarray | None:
        """What each class's odds are multiplied by, if `class_weight` asks for that."""
        if self.settings.class_weight != "balanced" or not isinstance(self.task, Classify):
            return None
        return 1 / np.bincount(self.y[self.labelled], minlength=len(self.targets.values)).clip(1)

    def examples(self, rows: np.ndarray) -> tuple[np.ndarray, Any]:
        """Returns as many of these rows as a linear model can afford, and their encoded targets."""
        rows = affordable(rows, self.encoder.width)
        x = as_matrix(self.visible.subset(rows))
        x[:, self.encoder.is_ordinal] = 0  # A linear model is linear in the numbers themselves.
        return x, None if self.y is None else self.y[rows]

    def judging(self, most: int) -> np.ndarray:
        """Returns up to `most` of the `judges`."""
        return np.sort(np.random.default_rng(0).permutation(self.judges)[:most])


def choose_task(y: Any, settings: Settings) -> tuple[StackTask, list[str]]:
    """Returns the task, and a note if it was inferred."""
    notes = []
    if settings.task:
        task = STACK_TASKS[settings.task]
    elif y is None:
        task = Unsupervised()
        notes = ["There are no labels, so the task is unsupervised (see `target`)."]
    else:
        are_classes, note = holds_classes(y)
        task, notes = Classify() if are_classes else Regress(), [note]
    if y is None and (isinstance(task, Supervised) or settings.labeled_rows):
        asked = f"`task={task.name!r}`" if isinstance(task, Supervised) else "`labeled_rows`"
        raise InputError(f"{asked} needs labels, but there are none. For a table, give `target`.")
    if isinstance(task, Supervised):
        task.check_labels(y)
    elif settings.labeled_rows:
        raise InputError(
            f"`labeled_rows` is for classify and regress, not for `task={task.name!r}`."
        )
    return task, notes


def prepare(
    x: Any,
    y: np.ndarray | None,
    settings: Settings,
    *,
    rows: np.ndarray | None = None,
    columns: dict[str, Column] | None = None,
    target_names: Sequence[str] = (),
    pretrained: FittedModel | None = None,
    encoder: Encoder | None = None,
    began_in_format_1: bool = False,
) -> Problem:
    """Decides how to train on `x[rows]`, without looking at any other row.

    A table is read here, unless `columns` say how it has been. A caller that holds rows out has
    chosen how to split. A resumed run gives the `encoder` that it began with.
    """
    rows = np.arange(x.shape[0]) if rows is None else rows
    task, notes = choose_task(None if y is None else y[rows], settings)
    settings = dataclasses.replace(settings, task=task.name)
    if isinstance(x, pd.DataFrame) and columns is None:
        x, columns, on_reading = read_columns(x, named_columns(x, settings))
        notes += on_reading
    if len(rows) == x.shape[0]:
        settings, on_splitting = choose_split(task, x, y, settings)
        notes += on_splitting

    encoded: Any = None
    targets, labelled = None, rows
    if y is not None and isinstance(task, Supervised):
        labelled = rows[is_labelled(y[rows])]
        if settings.labeled_rows:
            labelled = _choose_labelled(task, labelled, y, settings)
        targets = task.fit_targets(y, labelled)
        encoded = targets.encode(y)
    is_settled = bool(pretrained or encoder or began_in_format_1)  # The units cannot change.
    if pretrained:
        encoder, settings = pretrained.encoder, defaults.for_stack(settings, pretrained.dbn)
        notes.append("The stack and its scaling come from `pretrained`.")
    else:
        encoder = encoder or choose_encoder(
            x, columns, rows, settings, labelled, encoded, encoded is not None and not is_settled
        )
        notes += encoder.notes
    if not began_in_format_1:
        settings = convolutions.with_filters(task, settings, encoder)

    family.check_choice(task, settings, pretrained)
    is_alone = began_in_format_1 or settings.network != "dbn"
    settings = defaults.with_members(task, settings, encoder, is_alone)
    if settings.members == 1:  # Several members have their folds instead.
        count = defaults.validation_rows(settings, len(labelled))
        settings = settings.with_defaults(validation_rows=count)
    train, validation, folds, judges, on_validation = hold_out_validation(
        task, x, y, settings, rows, labelled
    )
    labelled, effects = np.intersect1d(labelled, train), None
    notes += on_validation
    if encoded is not None and isinstance(encoder, TableEncoder):
        deal = functools.partial(splitter(task, x, y, settings, fold_rows), FOLDS, rows=labelled)
        encoder, effects, on_effects = with_effects(
            encoder,
            x.iloc[labelled],
            encoded[labelled],
            lambda: deal().numbers[labelled],
            is_settled,
        )
        notes += on_effects

    has_gaps = encoder.has_gaps or pretrained is not None
    batch_size = defaults.batch_size(settings, len(train), len(labelled))
    outputs = 1 if encoded is None else task.all_widths([], targets)[-1]
    sizes = Sizes(
        len(train), len(labelled), len(judges), batch_size, encoder, settings.members, outputs
    )
    settings = family.with_own_defaults(task, settings, sizes)
    if began_in_format_1:
        settings = with_format_1_defaults(task, settings, sizes)
    settings = defaults.complete(task, settings, sizes)
    filter_weights, maps, width = convolutions.sizes_of(settings, encoder)
    widths = task.all_widths([width, *settings.hidden_units], targets)
    limits.check_network(settings, widths, len(train), filter_weights, maps)
    if not pretrained:
        defaults.check_stack(settings, encoder)
    visible = encoded_rows(x, encoder, settings.binarize, has_gaps)
    if effects is not None:
        visible.source[labelled, -effects.shape[1] :] = effects
    notes.append(defaults.describe(settings, encoder))
    notes += task.notes(settings, pretrained is not None)
    return Problem(
        task,
        settings,
        encoder,
        targets,
        x,
        visible,
        encoded,
        train,
        labelled,
        validation,
        folds,
        judges,
        notes,
        pretrained,
        label_table(y, x, columns, target_names) if targets is None else None,
    )


def _choose_labelled(
    task: Supervised, rows: np.ndarray, y: np.ndarray, settings: Splitting
) -> np.ndarray:
    """Draws `labeled_rows` of the rows: one of each class, and then in the classes' shares."""
    if settings.labeled_rows > len(rows):
        raise InputError(
            f"`labeled_rows` is {settings.labeled_rows}, but only {len(rows)} rows have a label."
        )
    rows = np.random.default_rng(settings.seed).permutation(rows)
    if task.has_classes:
        classes = pd.Series(Classes.fit(y[rows]).encode(y[rows]))
        by_class = classes.groupby(classes)
        if by_class.ngroups > settings.labeled_rows:
            raise InputError(f"`labeled_rows` must be at least the {by_class.ngroups} classes.")
        rows = rows[np.argsort(by_class.cumcount() / by_class.transform("size"), kind="stable")]
    return np.sort(rows[: settings.labeled_rows])
