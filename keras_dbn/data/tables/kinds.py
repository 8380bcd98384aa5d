"""Decides whether each column holds numbers, dates or text, and converts it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow.compute as pc

from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.cells import Cells, matches, normalised
from keras_dbn.data.tables.dates import are_dates, parse_dates
from keras_dbn.data.tables.numbers import Numbers, plain_decimals

# With no more numbers than this, a repeated word among them is one more level, as in 1, 2, 3+.
_FEW_LEVELS = 12
_MIN_COMPACT_DATES = 5
_DATE_NAME = re.compile(r"(?i)(\b|_)(date|datetime|timestamp)(\b|_)")


def convert(
    columns: Sequence[Cells], kinds: Mapping[str, str], delimiter: str | None, options: ReadOptions
) -> tuple[dict[str, Any], list[str]]:
    """Returns each column's values, and notes. A column in `kinds` must be of that kind."""
    notes: list[str] = []
    plain, seen = {}, {}
    for column in columns:
        name, kind = column.name, kinds.get(column.name)
        may_be_plain = kind in (None, "number") and not _DATE_NAME.search(name)
        if (
            may_be_plain
            and options.decimal != ","
            and (found := plain_decimals(column)) is not None
        ):
            plain[name] = found
        elif kind != "text":
            seen[name] = Numbers(column)
    kinds = {name: kinds.get(name) or _kind(numbers, notes) for name, numbers in seen.items()}
    proven = {seen[name].proven_mark for name, kind in kinds.items() if kind == "number"}
    proven.add("." if plain else None)
    converted, marks = {}, set()
    for column in columns:
        name, kind = column.name, kinds.get(column.name, "text")
        if name in plain:
            converted[name] = plain[name]
            continue
        if kind == "text":
            converted[name] = _text(column, notes)
            continue
        numbers = seen.pop(name)
        misfits = numbers.words if kind == "number" else ~(are_dates(numbers.values) | numbers.gaps)
        if misfits.any():
            raise column.refusal(
                misfits,
                f"is not a {kind}, as the column's other values are. Correct or empty the cell, "
                "delete the line if it is a second header, or train with the column in "
                "--categorical_columns.",
            )
        if kind == "date":
            converted[name], order = parse_dates(column, numbers.values, options.day_first)
            if order and options.day_first is None:
                notes.append(f"Read the dates in {name!r} {order}; --day_first overrides this.")
        else:
            mark = options.decimal or numbers.choose_mark(proven, delimiter)
            converted[name] = numbers.parse(mark)
            marks.add(mark)
            if numbers.unit:
                notes.append(f"Read {name!r} as numbers, without their {numbers.unit!r}.")
    if "," in marks and not options.decimal:
        notes.append("Read the comma as the decimal mark; --decimal overrides this.")
    return converted, notes


def _kind(numbers: Numbers, notes: list[str]) -> str:
    cells = numbers.cells
    if numbers.gaps.all():
        return "number" if matches(numbers.values, "").all() else "text"
    dates = are_dates(numbers.values)
    if not numbers.words.any():
        if (dates | numbers.gaps).all() and dates.sum() >= _MIN_COMPACT_DATES:
            return "date"
        if numbers.are_codes():
            notes.append(f"Read {cells.name!r} as text, to keep every digit of its codes.")
            return "text"
        if _DATE_NAME.search(cells.name):
            notes.append(
                f"Read {cells.name!r} as numbers, not dates. If the rows are in order of time, "
                "give --split=ordered."
            )
        return "number"
    present = cells.count(~numbers.gaps)
    for kind, fitting in (("date", dates & numbers.words), ("number", numbers.numeric)):
        strays = present - cells.count(fitting)
        if 2 * strays >= present or (kind == "number" and numbers.are_codes()):
            continue
        # A few strays are mistakes, which `convert` reports; they do not make a column text.
        if strays <= 1 or (10 * strays <= present and fitting.sum() > _FEW_LEVELS):
            return kind
        example = cells.distinct[int((~fitting & ~numbers.gaps).argmax())].as_py()
        notes.append(
            f"Read {cells.name!r} as text: most of it is {kind}s, but {strays:,} cells such as "
            f"{example[:40]!r} are not."
        )
    return "text"


def _text(cells: Cells, notes: list[str]) -> Any:
    values = normalised(cells.distinct, "NFC")
    if len(values) <= 1000:
        spellings: dict[str, str] = {}
        keys = pc.utf8_rtrim(pc.utf8_lower(normalised(values, "NFKC")), ".").to_pylist()
        for key, value in zip(keys, values.to_pylist(), strict=True):
            if len(key) > 1 and spellings.setdefault(key, value) != value:
                notes.append(
                    f"{cells.name!r} has both {spellings[key][:40]!r} and {value[:40]!r}, which "
                    "count as different values."
                )
                break
    return pd.array(pc.if_else(pc.equal(values, ""), None, values).take(cells.codes), dtype="str")
