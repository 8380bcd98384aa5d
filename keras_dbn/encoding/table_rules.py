"""Choosing what becomes of each column of a table."""

import collections
import dataclasses
from collections.abc import Collection

import numpy as np
import pandas as pd

from keras_dbn.columns import Column, Table, ids
from keras_dbn.columns.names import column_notes
from keras_dbn.encoding.categories import POOL_NAME, Categories
from keras_dbn.encoding.dates import Calendar, as_iso
from keras_dbn.encoding.numbers import Numbers
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import InputError

MOST_COLUMNS = 5_000
MOST_UNITS = 20_000
_EMPTY = "Empty columns, left out: {}."
_IDS = "Ids, left out: {}. `categorical_columns` keeps one as categories."
_ROW_NUMBERS = "Row numbers, left out: {}. `numeric_columns` keeps one."


@dataclasses.dataclass(frozen=True)
class Trends:
    """What becomes of the times' trends past the training rows.

    Attributes:
        ways: For one that is not carried on: "hold" it where training ends, or "drop" it.
        parts: The weights that add up to a time whose trend is carried on, if it is in parts.
    """

    ways: dict[str, str] = dataclasses.field(default_factory=dict)
    parts: dict[str, float] = dataclasses.field(default_factory=dict)


def fit_table(
    table: Table,
    rows: np.ndarray,
    visible_units: str | None,
    given: Collection[str],
    trends: Trends,
    has_targets: bool,
) -> TableEncoder:
    """Fits an encoder to some rows. The columns whose kind was `given` are not taken for ids."""
    header = [str(name) for name in table.values]
    used = [name for name in header if table.columns[name].kind != "unused"]
    if len(used) > MOST_COLUMNS:
        raise InputError(
            f"The table has {len(used):,} columns, and the limit is {MOST_COLUMNS:,}. Leave some "
            "out with `ignore_columns`, or pass numbers as an array (.npy or .npz)."
        )
    values = table.values.set_axis(header, axis=1)[used].iloc[rows]
    columns, calendars, categories = dict[str, Column](), {}, {}
    numeric, dated, said = {}, {}, collections.defaultdict[str, list](list)
    for name in used:
        series, column = values[name], table.columns[name]
        may_be_id = name not in given
        # A frame made from an array has numbers for names, and is treated as its array.
        if column.kind == "number" and may_be_id and name in table.values:
            if ids.is_named_id(series) and len(used) > 1:
                column = Column("text")
            elif ids.is_row_number(series, len(table.values), is_first=name == header[0]):
                said[_ROW_NUMBERS].append(name)
                continue
        if series.isna().all():
            said[_EMPTY].append(name)
            continue
        if column.kind == "number":
            numeric[name] = series.to_numpy(np.float64)[:, None]
        elif column.kind == "date":
            calendars[name] = Calendar.fit(dates := as_iso(series))
            dated[name] = calendars[name].features(dates).numpy()
        elif found := Categories.fit(series, may_be_id, has_targets):
            categories[name] = found
        else:
            said[_IDS].append(name)
            continue
        columns[name] = column

    features, bounds = numeric | dated, {}
    if trends.parts:
        features[", ".join(trends.parts)] = sum(
            numeric[name] * days for name, days in trends.parts.items()
        )
    for name in features.keys() & trends.ways.keys():
        first, last = np.nanmin(features[name][:, 0]), np.nanmax(features[name][:, 0])
        bounds[name] = [float(first if trends.ways[name] == "hold" else last), float(last)]
        trend = features[name][:, :1].clip(bounds[name][0], last)
        features[name] = np.hstack([trend, features[name][:, 1:]])
    matrix = (each for part in features.values() for each in part.T)
    numbers = Numbers.fit(matrix, visible_units, len(numeric) if has_targets else 0)
    told = {at: name for at, name in enumerate(numeric) if trends.ways.get(name) != "drop"}
    ticked = {name for name, each in categories.items() if "" in each.names}
    encoder = TableEncoder(
        header=header,
        columns=columns,
        numbers=numbers,
        calendars=calendars,
        categories=categories,
        bounds=bounds,
        time_parts=trends.parts,
        notes=numbers.notes(told) + _notes(categories, calendars) + column_notes(said),
        has_gaps=bool(values[list(columns.keys() - ticked)].isna().any(axis=None)),
        is_binary=not numbers.ranged.positions,
    )
    if not encoder.width and said[_ROW_NUMBERS]:  # They are all that there is to learn from.
        return fit_table(
            table, rows, visible_units, [*given, *said[_ROW_NUMBERS]], trends, has_targets
        )
    if encoder.width > MOST_UNITS:
        raise InputError(
            f"The table needs {encoder.width:,} visible units, and the limit is {MOST_UNITS:,}. "
            "Leave out the columns with the most categories with `ignore_columns`."
        )
    return encoder


def _notes(categories: dict[str, Categories], calendars: Collection[str]) -> list[str]:
    counts = pd.Series({name: each.count for name, each in categories.items()}, dtype=int)
    return column_notes(
        {
            "Columns with two categories, as Bernoulli units: {}.": [*counts.index[counts == 2]],
            "Columns of categories, as one-hot groups: {}. `categorical_columns` adds others.": [
                *counts.index[counts > 2]
            ],
            f"Rare categories are stored only as {POOL_NAME} in: {{}}.": [
                name for name, each in categories.items() if POOL_NAME in each.names
            ],
            "Dates, as a trend and calendar features: {}.": list(calendars),
            "Columns with one category, left out: {}.": [*counts.index[counts == 1]],
        }
    )
