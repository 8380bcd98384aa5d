"""Whether rows are in order of time."""

from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns.names import words_of
from keras_dbn.columns.times import MONTHS

_TIME_PARTS = (
    *("year yr jahr", "quarter qtr", "month mnth mo monat", "week", "day dy da tag"),
    *("hour hr stunde", "minute min", "second sec"),
)
_MONTH_NUMBERS = {name: number for number, name in enumerate(MONTHS)}


def time_order(x: Any) -> tuple[list[str], np.ndarray | None]:
    """Returns the columns of the most detailed time that `x` is sorted by, and each row's rank."""
    if not isinstance(x, pd.DataFrame):
        return [], None
    table = x.rename(columns=str).reset_index(drop=True)
    dates = [name for name in table if table[name].dtype.kind == "M"]
    found = {(name,): _ranks(table[[name]]) for name in dates}
    parts, ranks = pd.DataFrame(), np.zeros(1)
    for spellings in map(str.split, _TIME_PARTS):
        for name in (name for name in table if set(words_of(name)).intersection(spellings)):
            finer = pd.concat([parts, _as_numbers(table[name])], axis=1)
            is_open = name not in parts and ranks.max() < len(table) - 1
            if is_open and (finer_ranks := _ranks(finer)).max() >= 0:
                parts, ranks = finer, finer_ranks
                break
    if parts.shape[1] > 1:
        found[tuple(parts)] = ranks
    best = max(found, key=lambda names: found[names].max(), default=None)
    return (list(best), found[best]) if best and found[best].max() > 0 else ([], None)


def _ranks(time: pd.DataFrame) -> np.ndarray:
    """Returns each row's rank by these columns, or -1 if the rows are not sorted by them."""
    if time.notna().all(axis=1).mean() >= 0.5:
        ranks = time.ffill().bfill().groupby(list(time)).ngroup()
        if ranks.is_monotonic_increasing or ranks.is_monotonic_decreasing:
            return ranks.to_numpy()
    return np.full(len(time), -1)


def _as_numbers(part: pd.Series) -> pd.Series:
    if part.dtype != "str":
        return pd.to_numeric(part, errors="coerce")
    months = part.str[:3].str.lower().map(_MONTH_NUMBERS)
    return months.fillna(pd.to_numeric(part.str.lstrip("Q"), errors="coerce"))


def drifts(x: Any) -> bool:
    """Whether each row is more like the next than like one some way on, as a sensor's are.

    In rows that are only sorted by kind, the two are alike.
    """
    numbers = x.select_dtypes("floating") if isinstance(x, pd.DataFrame) else x
    if not isinstance(numbers, pd.DataFrame | np.ndarray) or numbers.ndim != 2 or not numbers.size:
        return False
    rows = pd.DataFrame(numbers[: max(200, 2**20 // numbers.shape[1])], dtype=float)
    rows = rows / rows.std()
    lags = (1, np.clip(len(rows) // 30, 2, 100))
    near, far = ((rows.diff(lag) ** 2).mean(axis=1).median() for lag in lags)
    return bool(len(rows) >= 100 and near < 0.8 * far)
