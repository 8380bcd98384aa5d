"""Dates and durations as people write them. An order of day and month is never guessed."""

import dataclasses
import itertools
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_dbn.columns.cells import GAP, Cells, as_written, matches, normalised
from keras_dbn.columns.column import Column

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_YEAR = r"(?:1[6-9]|2[01])\d\d"
_FORMS = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|{_YEAR}[-/](?:0[1-9]|1[0-2])|\d{{4}}年\d\d?月\d\d?日",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d",
    rf"{_DAY}[- /]?{_MONTH},?[- /]?\d\d(?:\d\d)?|{_MONTH} {_DAY},? \d{{4}}|{_MONTH}[- ]\d{{4}}",
    rf"{_YEAR}(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])",
)
DATE = (
    rf"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>{'|'.join(_FORMS)})"
    r"(?:(?:T|,? +)(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"
    r"(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?))?"
)
_CLOCK = (
    r"(?i)^(?P<hour>\d+):(?P<minute>\d\d):?(?P<second>[\d.]*) ?(?P<half>[ap]?)m? ?"
    r"(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d*))?"
)
_DURATION = r"(?:-?\d+ days?,? \+?)?\d+:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
_DASHED = re.compile(r"\d\d-\d\d-\d\d")
_ORDER_REMEDY = "Give `day_first=True` or `day_first=False`, or write it as 2024-01-31."
# Two-digit years are put so that their middle is in the hundred years from here.
_EARLIEST_MIDDLE = 1945


def read_dates(cells: Cells, column: Column, day_first: bool | None) -> tuple[np.ndarray, Column]:
    """Returns each row's time, and the column with the order and the century that were read."""
    parts = pc.extract_regex(normalised(cells.distinct, "NFKC"), f"^(?:{DATE})$")
    present = np.asarray(parts.is_valid())
    days, clocks = (part.fill_null("").dictionary_encode() for part in parts.flatten())
    day_of = days.indices.to_numpy()
    texts = days.dictionary.to_pylist()
    if _is_year_first(cells, texts, day_of, column, day_first):
        column = dataclasses.replace(column, year_first=True)
    fields = np.array(
        [_fields(text, column.year_first and not day_first) for text in texts], int
    ).reshape(-1, 6)
    year, month, day, is_short, is_open, is_dotted = fields.T
    is_short, is_open = is_short > 0, is_open > 0

    problem = "is not a real date. Correct it, or leave it empty."
    if is_open.any():
        for_day, for_month = ((part[is_open] > 12).sum() for part in (month, day))
        if day_first is None:
            day_first = bool(for_day >= for_month) if for_day or for_month else column.day_first
        if day_first is None:  # No country writes the month first with dots.
            unclear = is_open & (month != day) & (is_dotted == 0)
            cells.refuse(unclear[day_of], f"may have the day or the month first. {_ORDER_REMEDY}")
            day_first = True if is_dotted.any() else None
        month, day = np.where(is_open & bool(day_first), [day, month], [month, day])
        column = dataclasses.replace(column, day_first=day_first)
        order = "day first" if day_first else "month first"
        problem = f"is not a date, read {order}. Write all in one order, or give `day_first`."
    if is_short.any():
        first_year = column.first_year or _first_year(year[is_short])
        year = np.where(is_short, first_year + (year - first_year) % 100, year)
    elif present.any():
        # The median, because the year 9999 may stand for "no end".
        first_year = (
            column.first_year or int(np.quantile(year[day_of][present], 0.5, method="lower")) - 50
        )
    if present.any():
        column = dataclasses.replace(column, first_year=first_year)

    months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
    midnights = months + (day - 1).astype("timedelta64[D]")
    is_real = (month >= 1) & (month <= 12) & (midnights.astype("datetime64[M]") == months)
    seconds = _seconds(clocks.dictionary, column.zone)[clocks.indices.to_numpy()]
    cells.refuse(present & (~is_real[day_of] | np.isnan(seconds)), problem)
    times = midnights[day_of] + np.round(seconds * 1e6).astype("timedelta64[us]")
    return np.where(present, times, np.datetime64("NaT"))[cells.codes], column


def order_of(column: Column) -> str | None:
    """Names the order that had to be chosen for a column's dates, if any."""
    if column.year_first:
        return "year first"
    return {True: "day first", False: "month first", None: None}[column.day_first]


def _is_year_first(
    cells: Cells, texts: list[str], day_of: np.ndarray, column: Column, day_first: bool | None
) -> bool:
    """Decides for dates such as 24-01-15, which cannot have the month first."""
    is_dashed = np.array([bool(_DASHED.fullmatch(text)) for text in texts], bool)
    dates = [tuple(map(int, text.split("-"))) for text in itertools.compress(texts, is_dashed)]
    if not dates or day_first or column.day_first or column.year_first:
        return False
    firsts, months, lasts = map(set, zip(*dates, strict=True))
    if max(firsts) <= 12 or max(months) > 12 or not lasts <= set(range(1, 32)):
        return False
    if day_first is False or max(firsts) > 31:
        return True
    # Days vary more than years do, and rows are often in order.
    is_sorted = dates == sorted(dates) != sorted(dates, key=lambda date: date[::-1])
    if len(firsts) <= len(lasts) or is_sorted:
        cells.refuse(is_dashed[day_of], f"may have the day or the year first. {_ORDER_REMEDY}")
    return False


def _fields(text: str, year_first: bool) -> tuple[int, int, int, bool, bool, bool]:
    """Returns year, month and day, and whether the year is short, the order open, and dotted."""
    numbers = re.findall(r"\d{1,4}", text) or ["1970", "1"]
    name = re.search("|".join(MONTHS), text.lower())
    is_open = not name and len(numbers[0]) < 4 and not (year_first and _DASHED.fullmatch(text))
    if name:
        year, month, day = numbers[-1], str(MONTHS.index(name[0]) + 1), [*numbers[:-1], "1"][0]
    elif is_open:
        month, day, year = numbers
    elif text.isdigit():
        year, month, day = text[:4], text[4:6], text[6:]
    else:
        year, month, day = [*numbers, "1"][:3]
    return int(year), int(month), int(day), len(year) == 2, is_open, "." in text


def _first_year(short_years: np.ndarray) -> int:
    """Cuts the century at the widest gap, so that the years do not fall into two distant parts."""
    # Where every year is taken, the first of the equal gaps is the one before 1930.
    years = np.unique((short_years - 30) % 100) + 30
    gaps = np.diff(years, prepend=years[-1] - 100)
    middle = years[gaps.argmax()] + (101 - gaps.max()) // 2
    return int(_EARLIEST_MIDDLE + (middle - _EARLIEST_MIDDLE) % 100 - 50)


def _seconds(clocks: pa.Array, zone: str) -> np.ndarray:
    """Returns the seconds since midnight, or NaN for an impossible clock."""
    parts = [part.fill_null("") for part in pc.extract_regex(clocks, _CLOCK).flatten()]
    half, sign = (np.asarray(pc.ascii_lower(part)) for part in parts[3:5])
    hour, minute, second, zone_hour, zone_minute = (
        pc.utf8_lpad(part, 1, "0").cast(pa.float64()).to_numpy() for part in parts[:3] + parts[5:]
    )
    is_real = (hour < 24) & (minute < 60) & (second < 61)
    hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
    seconds = 3600 * hour + 60 * minute + second
    if zone == "utc":
        seconds -= np.where(sign == "-", -60, 60) * (60 * zone_hour + zone_minute)
    return np.where(is_real, seconds, np.nan)


def read_durations(series: pd.Series, unit: str | None) -> np.ndarray | None:
    """Returns a column of durations as seconds; None for any other. `unit` is that of training."""
    if series.dtype.kind != "m":
        # pandas writes a column of whole days without their clock.
        form = rf"{GAP}|{_DURATION}" + (r"|-?\d+ days" if unit == "s" else "")
        if not all(re.fullmatch(form, as_written(cell).strip()) for cell in series.iloc[:5]):
            return None
        cells = Cells(series)
        gaps = matches(cells.distinct, GAP)
        if gaps.all() or not matches(cells.distinct, form).all():
            return None
        whole = pc.replace_substring_regex(cells.distinct, r"^([^:]*:\d\d)$", r"\1:00")
        distinct = pd.to_timedelta(pc.if_else(gaps, None, whole).to_pandas())
        series = distinct.take(cells.codes)
    return series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
