"""Dates as people write them. An order of day and month is never guessed."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_dbn.data.tables.cells import Cells, matches

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_COMPACT = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])"
_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|\d{4}年\d\d?月\d\d?日",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d",
    rf"{_DAY}[- /]?{_MONTH},?[- /]?\d\d(?:\d\d)?|{_MONTH} {_DAY},? \d{{4}}|{_MONTH}[- ]\d{{4}}",
    _COMPACT,
)
_DATE = (
    rf"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>{'|'.join(_FORMS)})"
    r"(?:(?:T|,? +)(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
    r"(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?))?"
)
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d\d|\d{4})$"


def are_dates(values: pa.Array) -> np.ndarray:
    return matches(values, _DATE)


def parse_dates(
    cells: Cells, values: pa.Array, day_first: bool | None
) -> tuple[np.ndarray, str | None]:
    """Returns each row's time (in UTC if it names a zone) and the order of day and month read.

    Args:
        values: The column's distinct values; one that is not a date gives a gap.
    """
    parts = pc.extract_regex(values, f"^(?:{_DATE})$")
    present = np.asarray(parts.is_valid())
    day_of, days = pd.factorize(pd.Series(parts.field("day"), dtype="str").where(present, ""))
    clock_of, clocks = pd.factorize(pd.Series(parts.field("clock"), dtype="str").where(present, ""))

    days = pd.Series(days).str.replace("[年月]", "-", regex=True).str.removesuffix("日")
    first, second, year = (part for _, part in days.str.extract(_YEAR_LAST).astype(float).items())
    order = None
    if year.notna().any():
        if day_first is None:
            day_first = _day_comes_first(cells, days, first, second, day_of)
        order = "day first" if day_first else "month first"
        # Two-digit years follow strptime's rule: 69 to 99 are in the 1900s.
        year = year.where(year > 99, year + np.where(year > 68, 1900, 2000))
        month, day = (second, first) if day_first else (first, second)
        numeric = zip(year.dropna(), month.dropna(), day.dropna(), strict=True)
        days[year.notna()] = ["{:04.0f}-{:02.0f}-{:02.0f}".format(*date) for date in numeric]

    midnight = "2000-01-01"
    since_midnight = _timestamps(midnight + " " + pd.Series(clocks)) - np.datetime64(midnight)
    times = _timestamps(days)[day_of] + since_midnight[clock_of]
    if (impossible := present & np.isnat(times)).any():
        raise cells.refusal(
            impossible,
            f"is not a date, read {order}. Write every date in one order, or give --day_first."
            if order
            else "is not a real date. Correct it, or leave it empty.",
        )
    return times[cells.codes], order


def _day_comes_first(
    cells: Cells, days: pd.Series, first: pd.Series, second: pd.Series, day_of: np.ndarray
) -> bool:
    if first.max() > 12 or second.max() > 12:
        return bool((first > 12).sum() >= (second > 12).sum())
    # No country writes the month first with dots.
    unclear = first.notna() & (first != second) & ~days.str.contains(".", regex=False)
    if unclear.any():
        raise cells.refusal(
            unclear.to_numpy()[day_of],
            "may have the day or the month first. Give --day_first=true or --day_first=false.",
        )
    return True


def _timestamps(texts: pd.Series) -> np.ndarray:
    # The mixed format is slow, and would swap an impossible month with the day.
    texts = texts.str.strip()
    worded = texts.str.contains(r"(?i)[a-z]{2}")
    times: np.ndarray = np.empty(len(texts), "datetime64[us]")
    for chosen, form in ((worded, "mixed"), (~worded, "ISO8601")):
        parsed = pd.to_datetime(texts[chosen], format=form, errors="coerce", utc=True)
        times[chosen] = parsed.dt.tz_localize(None).to_numpy()
    return times
