"""Fitting the encoder that the settings and the training rows call for."""

import dataclasses
import functools
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import Column, Table
from keras_dbn.columns.kinds import given_kinds
from keras_dbn.columns.names import column_notes, find_columns
from keras_dbn.encoding import Encoder, fit_encoder
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import InputError
from keras_dbn.pipeline.convolutions import may_have_filters
from keras_dbn.pipeline.trends import choose_trends
from keras_dbn.unit_types import Bernoulli
from keras_dbn_settings import Settings, Splitting

_MOST_TRIAL_ROWS = 10_000


def named_columns(table: pd.DataFrame, settings: Splitting) -> dict[str, Column]:
    """Returns the columns whose kind the settings give."""
    names = [str(name) for name in table]
    grouping = [] if settings.group_column is None else [settings.group_column]
    unused = find_columns(names, settings.ignore_columns, "ignore_columns")
    unused += find_columns(names, grouping, "group_column")
    given = given_kinds(names, settings.categorical_columns, settings.numeric_columns)
    return given | dict.fromkeys(unused, Column("unused"))


def choose_encoder(
    x: Any,
    columns: Any,
    rows: np.ndarray,
    settings: Settings,
    labelled: np.ndarray,
    y: Any,
    has_targets: bool = False,
) -> Encoder:
    """Fits to `x[rows]`. `columns` say how a table was read; `y` are any encoded targets."""
    fit = functools.partial(
        fit_encoder,
        rows=rows,
        visible_units=settings.visible_units,
        binarize=settings.binarize,
        has_targets=has_targets,
    )
    if not isinstance(x, pd.DataFrame):
        if settings.ignore_columns or settings.categorical_columns or settings.numeric_columns:
            raise InputError(
                "`ignore_columns`, `categorical_columns` and `numeric_columns` need a table, but "
                "the data is an array. Drop them, or pass a table."
            )
        return fit(x, for_filters=may_have_filters(settings, x.shape[1:], has_targets))

    named = named_columns(x, settings)
    unused = {name: column for name, column in named.items() if column.kind == "unused"}
    fit = functools.partial(fit, Table(x, columns | unused, []), given=named)
    encoder = fit()
    assert isinstance(encoder, TableEncoder)
    tried = labelled[:: 1 + len(labelled) // _MOST_TRIAL_ROWS]
    if y is not None:
        y = pd.get_dummies(y[tried]).to_numpy(float) if y.ndim == 1 else y[tried]
    trends, notes = choose_trends(encoder, x, tried, y, settings.split != "random")
    if trends.ways:
        encoder = fit(trends=trends)
    if settings.binarize and not isinstance(encoder.unit_type(), Bernoulli):
        raise InputError("`binarize` cannot draw categories of three or more values. Drop it.")
    notes += column_notes({"Left out by `ignore_columns` or `group_column`: {}.": list(unused)})
    return dataclasses.replace(encoder, notes=encoder.notes + notes)
