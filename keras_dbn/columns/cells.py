"""A column of cells as text, whatever types its source gave them."""

import datetime
import decimal
import unicodedata
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_dbn.errors import InputError
from keras_dbn.text import text_of

# Gaps among numbers and dates. Among words they are words: NA may be North America.
GAP = r"(?i:|na|n/a|n\.a\.|nan|nat|null|none|missing|\\N|<na>|[?.–—]|-+|#[a-z/0]+[!?]?)"  # noqa: RUF001
PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"
# A spreadsheet or a data frame turns the code 3 into 3.0. This is RE2, for Arrow and TensorFlow.
WHOLE_NUMBER = r"^(-?[0-9]+)\.0+$"


class Percent(float):
    """A workbook's fraction that is shown as a percentage."""

    def __str__(self) -> str:
        return f"{self * 100:.15g}%"


class Uncomputed(str):
    """A workbook's formula that has no stored result."""


class Stray(InputError):
    """A cell that is not of its column's kind. `finding` says which, and leaves out the remedy."""

    def __init__(self, finding: str) -> None:
        super().__init__(finding)
        self.finding = finding

    def __str__(self) -> str:
        return (
            f"{self.finding}, as the column's other values are. Correct or empty the cell, delete "
            "the line if it is a second header, or train with the column in `categorical_columns`."
        )


def as_written(cell: Any) -> str:
    """Returns a cell as it would stand in a text file."""
    if isinstance(cell, datetime.datetime):
        return text_of(cell).removesuffix(" 00:00:00")
    return str(cell) if isinstance(cell, Percent) else text_of(cell)


def typed(column: pd.Series) -> pd.Series:
    """Gives objects that are all plain numbers, or all times, their own type, which is faster."""
    types = set(map(type, column.to_numpy())) if column.dtype == object else set()
    are_numbers = types and types <= {int, float} and column.abs().max() < 2**53
    return column.infer_objects() if are_numbers or types == {datetime.datetime} else column


def as_text(column: pd.Series) -> np.ndarray:
    """Returns a column that has been read as strings, with "" for gaps."""
    codes, distinct = column.factorize()
    return np.array([*map(text_of, distinct), ""], object)[codes]


def as_numeral(cell: Any, full_percent: int = 100) -> str:
    """Writes a typed 1.234 as 1234e-3, which no decimal mark can change."""
    if not isinstance(cell, float | np.floating | decimal.Decimal) or not np.isfinite(float(cell)):
        return as_written(cell)
    is_percent = isinstance(cell, Percent) and full_percent == 100
    sign, digits, power = decimal.Decimal(repr(float(cell))).as_tuple()
    if float(cell).is_integer() and abs(float(cell)) < 2**53 and not is_percent:
        return str(int(cell))
    exponent = int(power) + 2 * is_percent
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}{'%' * is_percent}"


class Cells:
    """One column. Work is done on its distinct values, and then spread to its rows.

    Attributes:
        distinct: The values as text, without padding, in order of first appearance. A gap is "".
        codes: Each row's position in `distinct`.
    """

    def __init__(self, series: pd.Series, write: Callable[[Any], str] = as_written) -> None:
        self.series = series
        if isinstance(series.dtype, pd.StringDtype):
            text = pa.chunked_array(pa.array(series)).fill_null("")
        elif series.dtype == object:
            if (uncomputed := np.array([isinstance(cell, Uncomputed) for cell in series])).any():
                problem = "was never computed. Open the workbook in a spreadsheet, and save it."
                raise refusal(series, uncomputed, problem)
            text = pa.chunked_array([list(map(write, series))], pa.string())
        else:
            codes, found = series.factorize(use_na_sentinel=False)
            text = pa.chunked_array([list(map(write, found))], pa.string()).take(codes)
        encoded = text.dictionary_encode().combine_chunks()
        if not (trimmed := pc.utf8_trim(encoded.dictionary, PADDING)).equals(encoded.dictionary):
            encoded = trimmed.dictionary_encode().take(encoded.indices)
        self.distinct, self.codes = encoded.dictionary, encoded.indices.to_numpy()

    def count(self, chosen: np.ndarray) -> int:
        """Returns the number of rows that hold one of the chosen distinct values."""
        return int(chosen[self.codes].sum())

    def refuse(self, chosen: np.ndarray, problem: str, error: type = InputError) -> None:
        """Raises on the first row that holds one of the chosen distinct values, if any is."""
        if chosen.any():
            raise refusal(self.series, chosen[self.codes], problem, error)


def refusal(
    series: pd.Series, is_wrong: np.ndarray, problem: str, error: type = InputError
) -> InputError:
    """Returns an error on the first wrong row. A file's index is named "PATH, line"."""
    row = int(np.argmax(is_wrong))
    return error(
        f"{series.index.name or 'Row'} {series.index[row]}, column {series.name!r}: "
        f"{as_written(series.iloc[row])[:60]!r} {problem}"
    )


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """Returns which values match the whole pattern."""
    return pc.match_substring_regex(values, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def normalised(values: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """Returns the values in a Unicode normal form. Arrow's own function does not compose."""
    if pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        return values
    if form == "NFKC":  # It would turn 10² into 102.
        values = pc.replace_substring_regex(values, r"(\d)([²³¹⁰-⁹])", r"\1^\2")
    return pa.array([unicodedata.normalize(form, text) for text in values.to_pylist()])
