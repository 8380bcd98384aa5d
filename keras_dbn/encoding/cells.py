"""A table's cells, converted on the host to the numbers and strings that the graph takes."""

import numpy as np
import pandas as pd
from pandas.api import types

from keras_dbn.encoding.dates import ISO_DATE
from keras_dbn.errors import InputError
from keras_dbn.text import text_of

GAP_WORDS = ["", "?", "na", "n/a", "nan", "null"]


def kind_of(column: pd.Series) -> str:
    """Returns "number", "text" or "date". Strings of digits alone are codes, and so text."""
    if types.is_datetime64_any_dtype(column):
        return "date"
    if isinstance(column.dtype, pd.CategoricalDtype) or types.is_bool_dtype(column):
        return "text"
    if types.is_any_real_numeric_dtype(column) or types.is_timedelta64_dtype(column):
        return "number"
    distinct = column.drop_duplicates() if isinstance(column.dtype, pd.StringDtype) else column
    text = _stripped(distinct).drop_duplicates()
    if _are_dates(text).all():
        return "date"
    numbers, is_word = _parsed_numbers(text)
    if is_word.any() or np.isnan(numbers).all():
        return "text"
    are_codes = types.infer_dtype(column) == "string" and text.str.fullmatch(r"\d*").all()
    return "text" if are_codes else "number"


def as_text(column: pd.Series) -> np.ndarray:
    """Returns strings, with "" for gaps."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.to_numpy(object, na_value="")
    return np.array([text_of(value) for value in column.array], object)


def as_numbers(column: pd.Series) -> np.ndarray:
    """Returns finite float64 values, with NaN for gaps."""
    if types.is_timedelta64_dtype(column):
        column = column.dt.total_seconds()
    if types.is_any_real_numeric_dtype(column) or types.is_bool_dtype(column):
        numbers = column.to_numpy(np.float64, na_value=np.nan)
    else:
        numbers, is_word = _parsed_numbers(_stripped(column))
        _refuse(column, is_word, "numbers")
    _refuse(column, np.isinf(numbers), "finite numbers")
    return numbers


def as_dates(column: pd.Series) -> np.ndarray:
    """Returns ISO 8601 strings in the column's own time zone, with "" for gaps."""
    if types.is_datetime64_any_dtype(column):
        times, codes = np.unique(column.dt.tz_localize(None).to_numpy(), return_inverse=True)
        written = np.where(np.isnat(times), "", np.datetime_as_string(times, "s"))
        return written.astype(object)[codes]
    text = _stripped(column)
    _refuse(column, ~_are_dates(text), "dates such as 2024-01-31 or 2024-01-31T08:30:00")
    return text.to_numpy(object)


CONVERTERS = {"number": as_numbers, "text": as_text, "date": as_dates}


def _stripped(column: pd.Series) -> pd.Series:
    return pd.Series(as_text(column), dtype="str").str.strip()


def _are_dates(text: pd.Series) -> np.ndarray:
    return (text.str.fullmatch(ISO_DATE) | (text == "")).to_numpy()


def _parsed_numbers(text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Returns the numbers, and which cells are neither a number nor a gap."""
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(np.float64)
    return numbers, np.isnan(numbers) & ~text.str.lower().isin(GAP_WORDS).to_numpy()


def _refuse(column: pd.Series, is_wrong: np.ndarray, expected: str) -> None:
    if is_wrong.any():
        cell = text_of(column.iloc[int(np.argmax(is_wrong))])
        raise InputError(
            f"Column {column.name!r} must hold {expected}, but it holds {cell!r}. "
            "Correct that cell, or leave it empty if the value is missing."
        )
