"""Choosing what becomes of each column of a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from keras_dbn.encoding import cells, ids
from keras_dbn.encoding.categories import Categories, is_blank
from keras_dbn.encoding.dates import Calendar
from keras_dbn.encoding.keys import keys_for
from keras_dbn.encoding.notes import column_notes, listed
from keras_dbn.encoding.numbers import Numbers
from keras_dbn.encoding.table import Column, TableEncoder, refuse_repeats
from keras_dbn.errors import InputError
from keras_dbn.text import plain

MOST_COLUMNS = 5_000
MOST_UNITS = 20_000


def fit_table(
    table: pd.DataFrame,
    rows: np.ndarray,
    visible_units: str | None,
    ignore_columns: Sequence[object],
    categorical_columns: Sequence[object],
    numeric_columns: Sequence[object],
) -> TableEncoder:
    """Fits an encoder to the rows of `table` at the positions `rows`."""
    header = [str(name) for name in table.columns]
    ignored = _named("--ignore_columns", ignore_columns, header)
    categorical = _named("--categorical_columns", categorical_columns, header)
    numeric = _named("--numeric_columns", numeric_columns, header)
    if both := sorted(categorical & numeric):
        raise InputError(
            f"--categorical_columns and --numeric_columns both name {listed(both)}. Choose one."
        )
    refuse_repeats(name for name in header if name not in ignored)
    if (count := len(header) - len(ignored)) > MOST_COLUMNS:
        raise InputError(
            f"The table has {count:,} columns, and the limit is {MOST_COLUMNS:,}. Leave some out "
            "with --ignore_columns, or pass numbers as an array (.npy or .npz)."
        )

    kinds = dict.fromkeys(categorical, "text") | dict.fromkeys(numeric, "number")
    choices = _Choices(header, ignored, kinds)
    for position, key in enumerate(keys_for(header)):
        if header[position] not in ignored:
            choices.add(table.iloc[:, position].iloc[rows], key, is_first=position == 0)
    numbers = Numbers.fit([*choices.numeric.values(), *choices.date_features], visible_units)
    encoder = TableEncoder(
        header=header,
        columns=choices.columns,
        numbers=numbers,
        calendars=choices.calendars,
        categories=choices.categories,
        notes=numbers.notes(list(choices.numeric)) + choices.notes(),
        has_gaps=choices.has_gaps,
        is_binary=not numbers.ranged.positions,
    )
    if encoder.width > MOST_UNITS:
        raise InputError(
            f"The table needs {encoder.width:,} visible units, and the limit is {MOST_UNITS:,}. "
            "Leave out the columns with the most categories with --ignore_columns."
        )
    return encoder


class _Choices:
    """Collects what is learned from each column, and why a column was left out."""

    def __init__(self, header: list[str], ignored: set[str], kinds: dict[str, str]) -> None:
        self.ignored = [name for name in header if name in ignored]
        self.given_kinds = kinds
        self.is_alone = len(header) - len(self.ignored) == 1
        self.columns: list[Column] = []
        self.numeric: dict[str, np.ndarray] = {}
        self.date_features: list[np.ndarray] = []
        self.calendars: dict[str, Calendar] = {}
        self.categories: dict[str, Categories] = {}
        self.empty: list[str] = []
        self.ids: list[str] = []
        self.row_numbers: list[str] = []
        self.kept_counters: list[str] = []
        self.has_gaps = False

    def add(self, column: pd.Series, key: str, is_first: bool) -> None:
        name = str(column.name)
        given = self.given_kinds.get(name)
        kind = given or ("text" if ids.is_named_id(name) else cells.kind_of(column))
        values = cells.CONVERTERS[kind](column)
        is_gap = np.isnan(values) if kind == "number" else is_blank(values)
        if is_gap.all():
            self.empty.append(name)
            return

        if kind == "number":
            if not given and ids.counts_rows(values):
                # A frame made from an array has numbers for names, and is treated as its array.
                if isinstance(column.name, str) and ids.is_row_number(
                    name, values, is_first=is_first, is_alone=self.is_alone
                ):
                    self.row_numbers.append(name)
                    return
                self.kept_counters.append(name)
            self.numeric[name] = values
        elif kind == "date":
            self.calendars[key] = Calendar.fit(values)
            self.date_features += list(self.calendars[key].features(values).numpy().T)
        elif categories := Categories.fit(column, may_be_id=not given):
            self.categories[key] = categories
        else:
            self.ids.append(name)
            return
        label = plain(column.name)
        self.columns.append(Column(label if str(label) == name else name, key, kind))
        self.has_gaps |= bool(is_gap.any())

    def notes(self) -> list[str]:
        names = {column.key: str(column.name) for column in self.columns}
        text = {names[key]: categories for key, categories in self.categories.items()}
        return column_notes(
            (
                "Columns with two categories, as Bernoulli units: {}.",
                [name for name in text if text[name].count == 2],
            ),
            (
                "Columns of categories, as one-hot groups: {}. --categorical_columns adds others.",
                [name for name in text if text[name].count > 2],
            ),
            (
                "Rare categories share a unit in: {}.",
                [name for name in text if text[name].has_pool],
            ),
            (
                "Dates, as a trend and calendar features: {}.",
                [names[key] for key in self.calendars],
            ),
            (
                "Columns with one category, left out: {}.",
                [name for name in text if text[name].count == 1],
            ),
            ("Empty columns, left out: {}.", self.empty),
            ("Ids, left out: {}. --categorical_columns keeps one as categories.", self.ids),
            ("Row numbers, left out: {}. --numeric_columns keeps one.", self.row_numbers),
            (
                "Kept, though they could be row numbers: {}. --ignore_columns leaves them out.",
                self.kept_counters,
            ),
            ("Left out by --ignore_columns or --group_column: {}.", self.ignored),
        )


def _named(flag: str, names: Sequence[object], header: list[str]) -> set[str]:
    chosen = {names} if isinstance(names, str) else {str(name) for name in names}
    if unknown := sorted(chosen.difference(header)):
        raise InputError(
            f"{flag} names {listed(unknown)}, but the table's columns are {listed(header)}."
        )
    return chosen
