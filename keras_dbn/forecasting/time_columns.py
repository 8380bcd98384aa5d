"""Which columns tell a row's time, and the one number that they come to."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from keras_dbn.columns import Column
from keras_dbn.columns.cells import refusal
from keras_dbn.columns.names import listed, loose_name
from keras_dbn.data.order import PARTS, part_numbers
from keras_dbn.encoding.dates import DAY
from keras_dbn.errors import InputError

COUNT = "count"  # The one role that is no part of a date: a number that rises in even steps.
Roles = dict[str, str]  # A column's name, by the part of the time that it holds.

_ROLE_OF = {word: words.split()[0] for words in PARTS for word in words.split()}
_ROLE_OF |= dict.fromkeys(("doy", "dayofyear"), "day_of_year")
_CLOCK_WORDS = {"t", "time", "timestamp", "datetime", "date", "ds", "step", "timestep", "period"}
# The parts that can make each one more exact.
_FINER = {
    "year": ("month", "day_of_year", "week", "quarter"),
    "month": ("day",),
    **dict.fromkeys(("date", "day", "day_of_year"), ("clock", "hour")),
    "hour": ("minute",),
    "minute": ("second",),
}
_SECONDS = {"clock": 1, "hour": 3600, "minute": 60, "second": 1}
_QUARTER = r"(?i)^(?:(?P<year>\d{4})[- ]?Q(?P<q>[1-4])|Q(?P<first_q>[1-4])[- /]?(?P<last>\d{4}))$"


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
        if (role := role_of[name]) in ("date", "year", "unix", "year_month", "year_quarter"):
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
    if column.kind == "text" and known.iloc[:100].str.match(_QUARTER).all():
        return "year_quarter"
    if column.unit == "s" and known.between(0, DAY).all() and known.max() >= 3600:
        return "clock"
    role = _ROLE_OF.get(name, COUNT if is_the_time or name in _CLOCK_WORDS else None)
    if role and column.kind == "number":
        if known.between(160_001, 219_912).all() and (known % 100).isin(range(1, 13)).all():
            return "year_month"
        if role == COUNT and known.between(5e8, 5e9).all():
            return "unix"
    return role


def times_of(table: pd.DataFrame, roles: Roles) -> np.ndarray:
    """Returns each row's count, or its seconds since 1970 on the local clock; NaN for a gap."""
    if name := roles.get(COUNT, roles.get("unix")):
        return table[name].to_numpy(float)
    parts = {role: table[name] for role, name in roles.items()}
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
    if "year_quarter" in parts:
        found = parts["year_quarter"].str.extract(_QUARTER).astype(float)
        parts = {
            "year": found["year"].fillna(found["last"]),
            "quarter": found["q"].fillna(found["first_q"]),
        }
    elif "year_month" in parts:
        parts = {"year": parts["year_month"] // 100, "month": parts["year_month"] % 100}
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
