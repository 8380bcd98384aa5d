"""Which columns tell a row's time, and the one number that they come to."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from keras_dbn.columns import Column
from keras_dbn.columns.cells import as_text, refusal
from keras_dbn.columns.names import listed, loose_name
from keras_dbn.data.order import PARTS, part_numbers
from keras_dbn.encoding.dates import DAY
from keras_dbn.errors import InputError

COUNT = "count"  # The one role that is no part of a date: a number that rises in even steps.
Roles = dict[str, str]  # A column's name, by the part of the time that it holds.

_ROLE_OF = {word: words.split()[0] for words in PARTS for word in words.split()}
_ROLE_OF |= dict.fromkeys(("doy", "dayofyear"), "day_of_year")
_CLOCK_WORDS = {"t", "time", "timestamp", "datetime", "date", "ds", "step", "timestep", "period"}
_CLOCK_WORDS |= {"yearmonth", "yyyymm", "yearweek", "yyyyww"}
# The parts that can make each one more exact.
_FINER = {
    "year": ("month", "day_of_year", "week", "quarter"),
    "month": ("day",),
    **dict.fromkeys(("date", "day", "day_of_year"), ("clock", "hour")),
    "hour": ("minute",),
    "minute": ("second",),
}
_SECONDS = {"clock": 1, "hour": 3600, "minute": 60, "second": 1}
_YEAR, _MONTH = r"(?P<year>(?:1[6-9]|2[01])\d\d)", "(?P<month>0[1-9]|1[0-2])"
_WEEK, _DAY = r"(?P<week>0[1-9]|[1-4]\d|5[0-3])", r"(?P<day>0[1-9]|[12]\d|3[01])"
_CLOCK = r"(?P<hour>[01]\d|2[0-4])(?:(?P<minute>[0-5]\d)(?P<second>[0-5]\d)?)?"
# Roles of a column that holds several parts, and is not read as a date. The first to fit counts.
_PACKED = {
    "year_quarter": r"(?P<year>\d{4})[- ]?Q(?P<quarter>[1-4])",
    "quarter_year": r"Q(?P<quarter>[1-4])[- /]?(?P<year>\d{4})",
    "year_month": f"{_YEAR}M?{_MONTH}",
    "month_year": f"{_MONTH}[-/]{_YEAR}",
    "year_week": f"{_YEAR}(?:[- ]?W)?{_WEEK}",
    "date_clock": f"{_YEAR}{_MONTH}{_DAY}{_CLOCK}",
}


def choose_roles(
    table: pd.DataFrame, columns: Mapping[str, Column], groups: np.ndarray, given: Sequence[str]
) -> Roles:
    """Finds the time among the table's columns, or in all those `given`. It may find none."""

    def distinct(roles: Roles) -> int:
        parts = [groups, *(table[name].to_numpy() for name in roles.values())]
        return len(pd.DataFrame(dict(enumerate(parts))).drop_duplicates())

    names = list(given or table)
    role_of = {name: _role(table[name], columns[name], len(given) == 1) for name in names}

    def refined(roles: Roles) -> Roles:
        """Adds the parts that tell more rows apart. So a `min` beside daily dates is no minute."""
        finer = _FINER.get(list(roles)[-1], ())
        options = [
            roles | {role: name} for role in finer for name in names if role_of[name] == role
        ]
        best = max(map(refined, options), key=distinct, default=roles)
        return best if given or distinct(best) > 1.2 * distinct(roles) else roles

    found = []
    for name in names:
        if (role := role_of[name]) in ("date", "year", "unix", *_PACKED):
            roles = refined({role: name})
            found.append({COUNT: name} if list(roles) == ["year"] else roles)
        elif role and table[name].dtype.kind in "if":
            is_step = given or distinct({COUNT: name}) > 0.9 * len(table)
            found += [{COUNT: name}] if is_step else []
    # Of equals, a date is better than a count, since it has a calendar.
    best = max(found, key=lambda each: (distinct(each), COUNT not in each), default={})
    if len(best) < len(given):
        raise InputError(
            f"`time_column` is {listed(given)}, which is not read as a time. Give a column of "
            "dates or of numbers, a date and a time of day, or columns with names such as year, "
            "month, day and hour."
        )
    return best


def _role(values: pd.Series, column: Column, is_the_time: bool) -> str | None:
    name, known = loose_name(str(values.name)), values.dropna()
    if known.empty:
        return None
    if column.kind == "date":
        return "date"
    if column.unit == "s" and known.between(0, DAY).all() and known.max() >= 3600:
        return "clock"
    role = _ROLE_OF.get(name, COUNT if is_the_time or name in _CLOCK_WORDS else None)
    # Mere digits are a time only under a name that says so.
    if role or column.kind == "text":
        texts = pd.Series(as_text(known.drop_duplicates()), dtype="str")
        for packed, form in _PACKED.items():
            is_misnamed = packed == "year_month" and "week" in name
            if not is_misnamed and texts.str.fullmatch(form, case=False).all():
                return packed
    is_unix = role == COUNT and column.kind == "number" and known.between(5e8, 5e9).all()
    return "unix" if is_unix else role


def times_of(table: pd.DataFrame, roles: Roles) -> np.ndarray:
    """Returns each row's count, or its seconds since 1970 on the local clock; NaN for a gap."""
    if name := roles.get(COUNT, roles.get("unix")):
        return table[name].to_numpy(float)
    parts = {role: table[name] for role, name in roles.items()}
    for role in parts.keys() & _PACKED:
        texts = pd.Series(as_text(parts[role]), table.index)
        found = texts.str.extract(f"(?i)^{_PACKED[role]}$").astype(float)
        parts |= found.fillna({"minute": 0, "second": 0}).items()
    seconds = (_days(parts) - pd.Timestamp(0)).dt.total_seconds()
    for role in parts.keys() & _SECONDS:
        seconds += _SECONDS[role] * part_numbers(parts[role])
    if (is_wrong := (seconds.isna() & table[[*roles.values()]].notna().all(axis=1))).any():
        problem = f"is not part of a real time in {listed([*roles.values()])}. Correct the row."
        raise refusal(next(iter(parts.values())), is_wrong.to_numpy(), problem)
    return seconds.to_numpy(float)


def _days(parts: dict[str, pd.Series]) -> pd.Series:
    if "date" in parts:
        return parts["date"]
    numbers = {role: part_numbers(part) for role, part in parts.items()}
    month = numbers.get("month", 3 * numbers.get("quarter", 1) - 2)
    if "month" in parts and parts["month"].dtype == "str":  # Names are numbered from 0.
        month += parts["month"].str.match("[A-Za-z]")
    year = numbers["year"].mask(numbers["year"] < 100, (numbers["year"] - 50) % 100 + 1950)
    fields = pd.DataFrame({"year": year, "month": month, "day": numbers.get("day", 1)})
    days = pd.to_datetime(fields, errors="coerce")
    if "week" in numbers:  # As in ISO 8601, the first is the one with 4 January.
        later = 7 * numbers["week"] - 4 - (days.dt.day_of_week + 3) % 7
    else:
        later = numbers.get("day_of_year", 1) - 1
    return days + pd.to_timedelta(later, unit="D")
