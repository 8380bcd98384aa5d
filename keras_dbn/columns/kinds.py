"""Decides whether each column holds numbers, dates or text, and converts it."""

import dataclasses
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from keras_dbn.columns.cells import Cells, Stray, matches, normalised, refusal, typed
from keras_dbn.columns.column import Column, Hints
from keras_dbn.columns.labels import NAN_WORDS, gap_words_among
from keras_dbn.columns.names import find_columns, listed, refuse_repeats, words_of
from keras_dbn.columns.numerals import EXACT_BELOW, Numerals, narrowed, plain_decimals
from keras_dbn.columns.times import DATE, order_of, read_dates, read_durations
from keras_dbn.errors import InputError

# With no more numbers than this, a repeated word among them is one more level, as in 1, 2, 3+.
_FEW_LEVELS = 12
_MIN_COMPACT_DATES = 5
_SECONDS = {"s": 1, "min": 60, "h": 3600, "hours": 3600, "days": 86_400}


class Table(NamedTuple):
    """Typed values, how each column was read, and sentences on that for the user."""

    values: pd.DataFrame
    columns: dict[str, Column]
    notes: list[str]


class _Parsed(NamedTuple):
    """Numbers that needed no choice."""

    numbers: np.ndarray
    unit: str = ""
    proven_mark: str | None = None


def given_kinds(names: list[str], categorical: Any, numeric: Any) -> dict[str, Column]:
    """Returns the columns whose kind the user has said, by name or by position."""
    texts = find_columns(names, categorical, "categorical_columns")
    numbers = find_columns(names, numeric, "numeric_columns")
    if both := [name for name in texts if name in numbers]:
        raise InputError(
            f"`categorical_columns` and `numeric_columns` both name {listed(both)}. Choose one."
        )
    return dict.fromkeys(texts, Column("text")) | dict.fromkeys(numbers, Column("number"))


def read_columns(
    cells: pd.DataFrame,
    known: Mapping[str, Column],
    hints: Hints = Hints(),  # noqa: B008
    targets: Collection[str] = (),
    *,
    is_file: bool = False,
) -> Table:
    """Reads the columns that are `known` as they say, and decides what the others are.

    In a file a missing cell is a gap. In a data frame it may be a word that pandas did not keep.
    """
    refuse_repeats(map(str, cells.columns))
    notes: list[str] = []
    read: dict[str, tuple[Any, Column]] = {}
    numeric: dict[str, Numerals | _Parsed] = {}
    by_name = {str(name): typed(series) for name, series in cells.items()}
    for name, series in by_name.items():
        kind, found = _look_at(series, known.get(name), hints, notes)
        column = known.get(name, Column(kind))
        if kind == "number":
            numeric[name] = found
        elif kind == "date":
            read[name] = _dates(series, found, column, hints, notes)
        elif kind == "text":
            is_new_target = name in targets and name not in known
            read[name] = _text(series, column, is_new_target, notes)
            if column.nan_word and not is_file:
                read[name][0][series.isna().to_numpy()] = column.nan_word
        else:
            read[name] = series.array, column

    columns = {name: known.get(name, Column("number")) for name in numeric}
    marks = _decimal_marks(numeric, columns, hints)
    if not hints.decimal and any(marks[name] == "," != columns[name].decimal for name in marks):
        notes.append("Read the comma as the decimal mark; `decimal` overrides this.")
    for name, mark in marks.items():
        read[name] = _numbers(by_name[name], numeric.pop(name), columns[name], mark, notes)
    values = pd.DataFrame({name: read[name][0] for name in by_name}, copy=False)
    decided = {name: read[name][1] for name in by_name}
    return Table(values.set_axis(cells.columns, axis=1), decided, notes)


def _look_at(
    series: pd.Series, known: Column | None, hints: Hints, notes: list[str]
) -> tuple[str, Any]:
    """Returns the column's kind, and any numbers or numerals that were made on the way."""
    kind, dtype = known and known.kind, series.dtype
    if kind in ("text", "unused"):
        return kind, None
    if not kind and (dtype.kind == "b" or isinstance(dtype, pd.CategoricalDtype)):
        return "text", None
    if dtype.kind == "M" and kind != "number":
        return "date", None
    if kind != "date":
        if dtype.kind in "iuf":
            numbers = series.to_numpy(np.float64, na_value=np.nan)
            low, high = (extreme.reduce(numbers, initial=np.nan) for extreme in (np.fmin, np.fmax))
            may_be_code = dtype.kind != "f" and max(-low, high) >= EXACT_BELOW
            if kind or not (may_be_code or 16_000_000 < low <= high < 22_000_000):
                return "number", _Parsed(numbers)
        elif (seconds := read_durations(series, known.unit if known else None)) is not None:
            unit = known.unit if known and known.unit in _SECONDS else "s"
            return "number", _Parsed(seconds / _SECONDS[str(unit)], str(unit))
        elif hints.decimal != "," and (decimals := plain_decimals(series)) is not None:
            return "number", _Parsed(decimals, proven_mark=".")
    numerals = Numerals(series, known if kind == "number" else None)
    kind = kind or _kind(numerals, notes)
    if kind != "text":
        fits = numerals.numeric if kind == "number" else matches(numerals.values, DATE)
        numerals.cells.refuse(~(fits | numerals.gaps), f"is not a {kind}", Stray)
    return kind, numerals


def _kind(numerals: Numerals, notes: list[str]) -> str:
    cells, gaps, name = numerals.cells, numerals.gaps, numerals.cells.series.name
    if gaps.all():
        return "number" if matches(numerals.values, "").all() else "text"
    dates = matches(numerals.values, DATE)
    if (numerals.numeric | gaps).all():
        if (dates | gaps).all() and dates.sum() >= _MIN_COMPACT_DATES:
            return "date"
        if numerals.are_codes():
            notes.append(f"Read {name!r} as text, to keep every digit of its codes.")
            return "text"
        return "number"
    present = cells.count(~gaps)
    for kind, fitting in (("date", dates & ~numerals.numeric), ("number", numerals.numeric)):
        strays = present - cells.count(fitting)
        if 2 * strays >= present or (kind == "number" and numerals.are_codes()):
            continue
        # A few strays are mistakes, which are reported; they do not make a column text.
        if strays <= 1 or (10 * strays <= present and fitting.sum() > _FEW_LEVELS):
            return kind
        example = cells.distinct[int((~fitting & ~gaps).argmax())].as_py()
        notes.append(
            f"Read {name!r} as text: most of it is {kind}s, but {strays:,} cells such as "
            f"{example[:40]!r} are not."
        )
    return "text"


def _decimal_marks(
    numeric: dict[str, Numerals | _Parsed], columns: dict[str, Column], hints: Hints
) -> dict[str, str | None]:
    """Returns each column's mark: its own proof, else training's, else the other columns'."""
    proofs = {name: found.proven_mark for name, found in numeric.items() if found.proven_mark}
    proven = set(proofs.values())
    shared = next(iter(proven)) if len(proven) == 1 else None
    # Training's marks say nothing about a file that proves to come from another country.
    is_foreign = any(columns[name].decimal not in (None, mark) for name, mark in proofs.items())
    marks = {}
    for name, found in numeric.items():
        trained = None if is_foreign and shared else columns[name].decimal
        marks[name] = hints.decimal or found.proven_mark or trained or shared
        if not marks[name] and isinstance(found, Numerals):
            marks[name] = found.usual_mark(hints.delimiter, is_disputed=len(proven) > 1)
    return marks


def _numbers(
    series: pd.Series, found: Numerals | _Parsed, column: Column, mark: str | None, notes: list[str]
) -> tuple[np.ndarray, Column]:
    numbers = found.parse(mark or ".") if isinstance(found, Numerals) else found.numbers
    name, unit = series.name, found.unit
    if np.isinf(numbers).any():
        raise refusal(series, np.isinf(numbers), "is infinite. Give a number, or leave it empty.")
    largest, trained = float(np.fmax.reduce(np.abs(numbers), initial=0)), column.largest or 0
    if unit and column.unit and unit != column.unit:
        raise InputError(
            f"Column {name!r} holds durations, but training's unit was {column.unit!r}."
        )
    # A few rows may all be small by chance.
    fractions = max(1, trained / 30) if len(numbers) >= _FEW_LEVELS else 1
    if column.unit == "%" and not unit and 0 < largest <= fractions < trained:
        raise InputError(
            f"Column {name!r} was in '%' in training, but here none of it is above {largest:g}, as "
            "with fractions. Multiply fractions by 100, or write small percentages with '%'."
        )
    if unit == "%" and column.unit == "" and (trained <= 1 or largest > 10 * trained):
        numbers = numbers / 100
    elif unit and not column.unit:
        notes.append(f"Read {name!r} as numbers, without their unit {unit!r}.")
    if column.unit is None and {"date", "datetime", "timestamp"}.intersection(words_of(name)):
        notes.append(
            f"Read {name!r} as numbers, not dates. If the rows are in order of time, give "
            "`split='ordered'`."
        )
    decided = dataclasses.replace(column, decimal=mark, unit=unit, largest=largest)
    return narrowed(numbers), decided


def _dates(
    series: pd.Series, found: Numerals | None, column: Column, hints: Hints, notes: list[str]
) -> tuple[np.ndarray, Column]:
    if found is None:
        times = pd.DatetimeIndex(series)
        if times.tz and column.zone == "utc":
            times = times.tz_convert("UTC")
        return times.tz_localize(None).as_unit("us").to_numpy(), column
    values, decided = read_dates(found.cells, column, hints.day_first)
    if hints.day_first is None and (order := order_of(decided)) != order_of(column):
        notes.append(f"Read the dates in {series.name!r} {order}; `day_first` overrides this.")
    return values, decided


def _text(
    series: pd.Series, column: Column, is_new_target: bool, notes: list[str]
) -> tuple[Any, Column]:
    cells = Cells(series)
    values = normalised(cells.distinct, "NFC")
    few = values.to_pylist() if len(values) <= 1000 else []
    if is_new_target:
        column = dataclasses.replace(column, gap_words=gap_words_among(few))
    if unlabelled := sorted(set(few).intersection(column.gap_words)):
        notes.append(f"Rows with {unlabelled[0]!r} in {series.name!r} have no label.")
    spellings: dict[str, str] = {}
    for value in few:
        key = value.casefold().rstrip(".")
        if len(key) > 1 and spellings.setdefault(key, value) != value:
            notes.append(f"{series.name!r} has both {spellings[key][:40]!r} and {value[:40]!r}.")
            break
    is_gap = matches(values, "|".join(map(re.escape, ["", *column.gap_words])))
    text = pd.array(pc.if_else(is_gap, None, values).take(cells.codes), dtype="str")
    lost = values.filter(matches(values, "|".join(map(re.escape, NAN_WORDS)))).to_pylist()
    nan_word = lost[0] if len(lost) == 1 and not is_gap.any() else None
    return text, dataclasses.replace(column, nan_word=nan_word)
