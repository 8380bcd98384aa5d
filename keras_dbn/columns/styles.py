"""Writing new values into a column as its other cells are written."""

import datetime
import decimal
import functools
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from keras_dbn.columns.cells import Percent
from keras_dbn.columns.column import Column
from keras_dbn.text import text_of

Writer = Callable[[Any], Any]
_EXAMPLES = 200
_NUMERAL = re.compile(r"[-+]?(?P<before>[^-+\d.,(]*)[-+]?(?P<digits>[\d.,' ]*\d)(?P<after>[^\d)]*)")
_SHORT_YEARS = ("%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%d-%m-%y", "%d-%b-%y")


def with_fills(cells: pd.Series, values: pd.Series, fills: pd.Series, column: Column) -> pd.Series:
    """Returns `cells`, which were read as `values`, with `fills` where those are gaps."""
    is_known = values.notna().to_numpy()
    is_new = ~is_known & fills.notna().to_numpy()
    if not is_new.any():
        return cells
    result = cells.to_numpy(object, copy=True)
    examples = dict(zip(values[is_known], result[is_known], strict=True))
    write = _writer(dict(list(examples.items())[:_EXAMPLES]), column, cells.dtype)
    result[is_new] = [examples[new] if new in examples else write(new) for new in fills[is_new]]
    filled = pd.Series(result, cells.index, object, cells.name)
    if isinstance(cells.dtype, pd.CategoricalDtype):
        names = pd.Index([*cells.cat.categories, *result[is_new]]).unique()
        return filled.astype(pd.CategoricalDtype(names, cells.cat.ordered))
    # A column of nothing but gaps may have any type.
    return (
        filled.astype(cells.dtype) if examples and _fits(filled, cells) else filled.infer_objects()
    )


def _fits(filled: pd.Series, cells: pd.Series) -> bool:
    if cells.dtype.kind not in "biuf":
        return True
    present = filled.dropna()
    are_numbers = not any(isinstance(cell, str) for cell in present)
    return are_numbers and (cells.dtype.kind == "f" or not np.any(present % 1))


def _writer(examples: dict[Any, Any], column: Column, dtype: Any) -> Writer:
    """Takes some cells by the values that they were read as."""
    texts = {value: cell.strip() for value, cell in examples.items() if isinstance(cell, str)}
    first = next(iter(examples.values()), None)
    if len(texts) * 2 > len(examples) or isinstance(dtype, pd.StringDtype):
        if column.kind == "text":
            return text_of
        return _date_writer(texts) if column.kind == "date" else _number_writer(texts, column)
    if isinstance(first, bool | np.bool_):
        return lambda name: text_of(name).lower() in ("true", "1", "yes")
    if isinstance(first, Percent):
        return lambda number: Percent(number / column.full_percent)
    if isinstance(first, decimal.Decimal):
        return lambda number: decimal.Decimal(text_of(number))
    if isinstance(first, datetime.time):
        return lambda seconds: pd.Timestamp(round(seconds), unit="s").time()
    if isinstance(first, datetime.timedelta):
        return lambda seconds: pd.Timedelta(seconds=seconds)
    if isinstance(first, datetime.datetime):
        zone = first.tzinfo and ("UTC" if column.zone == "utc" else first.tzinfo)
        return lambda time: time.tz_localize(zone, True, "shift_forward")
    if isinstance(first, datetime.date):
        return pd.Timestamp.date
    if column.kind == "date" and first is not None:
        return lambda time: int(time.strftime("%Y%m%d"))
    if column.kind == "text" and first is not None:
        return lambda name: pd.to_numeric(name) if _NUMERAL.fullmatch(str(name)) else name
    return lambda value: value


def _number_writer(texts: dict[float, str], column: Column) -> Writer:
    if texts and all(":" in text for text in texts.values()) and column.unit == "s":
        return _duration_writer(texts)
    # A later table may have another mark than training's, or percentages for its fractions.
    marks = ",." if column.decimal == "," else ".,"
    writers = [_numeral_writer(texts, mark, scale) for scale in (1, 100) for mark in marks]
    return _likest(writers, texts)


def _numeral_writer(texts: dict[float, str], mark: str, scale: int) -> Writer:
    parts = [found for text in texts.values() if (found := _NUMERAL.fullmatch(text))]
    before, after = (_commonest([part[side] for part in parts]) for side in ("before", "after"))
    digits = [part["digits"].partition(mark) for part in parts]
    fewest = min((len(fraction) for _, _, fraction in digits), default=0)
    spacer = _commonest([re.sub(r"\d", "", whole)[:1] for whole, _, _ in digits if len(whole) > 3])

    def write(number: float) -> str:
        size = float(decimal.Decimal(repr(abs(float(number)))) * scale)
        whole, _, fraction = np.format_float_positional(size).partition(".")
        fraction, whole = fraction.ljust(fewest, "0"), f"{int(whole):,}".replace(",", spacer)
        return f"{'-' * bool(number < 0)}{before}{whole}{mark * bool(fraction)}{fraction}{after}"

    return write


def _duration_writer(texts: dict[float, str]) -> Writer:
    writers: list[Writer] = [lambda seconds: str(pd.Timedelta(seconds=seconds))]
    writers += [functools.partial(_clock, width, end) for width in (1, 2) for end in ("", ":00")]
    return _likest(writers, texts)


def _clock(hour_digits: int, left_out: str, seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds)), 60)
    text = f"{'-' * bool(seconds < 0)}{minutes // 60:0{hour_digits}}:{minutes % 60:02}:{rest:02}"
    return text.removesuffix(left_out)


def _date_writer(texts: dict[pd.Timestamp, str]) -> Writer:
    with warnings.catch_warnings(action="ignore"):
        latest = [texts[time] for time in sorted(texts, key=lambda time: time.day)[-1:]]
        guesses = [guess_datetime_format(text, first) for text in latest for first in (True, False)]
    writers: list[Writer] = [lambda time: str(time).removesuffix(" 00:00:00")]
    for form in filter(None, (*guesses, *_SHORT_YEARS)):
        writers.append(lambda time, form=form: time.strftime(form))  # type: ignore[misc]
        writers.append(lambda time, form=form: _unpadded(time.strftime(form)))  # type: ignore[misc]
    return _likest(writers, texts)


def _likest(writers: list[Writer], texts: dict[Any, str]) -> Writer:
    """Returns the first of those that give most of the examples back."""
    return max(writers, key=lambda write: sum(write(each) == text for each, text in texts.items()))


def _unpadded(date: str) -> str:
    return re.sub(r"(?<![\d:])0(?=\d)", "", date)


def _commonest(texts: list[str]) -> str:
    return max(sorted(set(texts)), key=texts.count, default="")
