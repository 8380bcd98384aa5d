"""Whether rows are in order of time."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu

from keras_dbn.columns.names import words_of
from keras_dbn.columns.times import MONTHS

# The words for each part of a time, with its length in days.
PARTS = {
    "year yr yyyy yy jahr année annee año ano": 365.25,
    "month mnth mo mm monat mois mes": 30.44,
    "quarter qtr": 91.31,
    "week": 7,
    "day dy da dd doy dayofyear tag jour dia día": 1,
    "hour hr hh stunde heure hora": 1 / 24,
    "minute min": 1 / 1440,
    "second sec": 1 / 86_400,
}
_WHOLE_TIMES = {"year", "date", "datetime", "timestamp"}
_MONTH_NUMBERS = {name: number for number, name in enumerate(MONTHS)}


def time_order(x: Any) -> tuple[dict[str, float], np.ndarray | None]:
    """Finds the most detailed time that `x` is sorted by, and each row's rank in it.

    The time is the sum of the returned columns, each times its weight.
    """
    if not isinstance(x, pd.DataFrame):
        return {}, None
    table = x.rename(columns=str).reset_index(drop=True)
    found = [_in_parts(table)]
    for name, column in table.items():
        is_named = column.dtype.kind in "if" and _WHOLE_TIMES.intersection(words_of(name))
        if column.dtype.kind == "M" or is_named:
            # A few rows may be out of place, or start another series.
            found.append(({str(name): 1}, _ranks(column.to_frame(), strays=len(table) // 100)))
    weights, ranks = max(found, key=lambda each: each[1].max())
    return (weights, ranks) if ranks.max() > 0 else ({}, None)


def _in_parts(table: pd.DataFrame) -> tuple[dict[str, float], np.ndarray]:
    """Takes each part that keeps the rows in order. A quarter beside a month has no weight."""
    parts, weights, ranks = pd.DataFrame(), dict[str, float](), np.zeros(1)
    for words, days in PARTS.items():
        for name in (name for name in table if set(words_of(name)).intersection(words.split())):
            finer = pd.concat([parts, part_numbers(table[name])], axis=1)
            is_open = name not in parts and ranks.max() < len(table) - 1
            if is_open and (finer_ranks := _ranks(finer, strays=0)).max() >= 0:
                is_implied = any(0 < finest < days for finest in weights.values())
                parts, ranks, weights[name] = finer, finer_ranks, 0 if is_implied else days
                break
    return (weights, ranks) if len(weights) > 1 else ({}, np.zeros(1))


def _ranks(time: pd.DataFrame, strays: int) -> np.ndarray:
    """Returns each row's rank by these columns, or -1 if the rows are not sorted by them."""
    if time.notna().all(axis=1).mean() >= 0.5:
        ranks = time.ffill().bfill().groupby(list(time)).ngroup().to_numpy()
        against, along = sorted([(np.diff(ranks) < 0).sum(), (np.diff(ranks) > 0).sum()])
        if against <= min(strays, along // 10):
            return ranks
    return np.full(len(time), -1)


def part_numbers(part: pd.Series) -> pd.Series:
    if part.dtype != "str":
        return pd.to_numeric(part, errors="coerce")
    months = part.str[:3].str.lower().map(_MONTH_NUMBERS)
    return months.fillna(pd.to_numeric(part.str.lstrip("Q"), errors="coerce"))


def drifts(x: Any) -> bool:
    """Whether each row is more like the next than like one some way on, as a sensor's are.

    In rows that are only sorted by kind, the two are alike.
    """
    numbers = x.select_dtypes("number") if isinstance(x, pd.DataFrame) else x
    if not isinstance(numbers, pd.DataFrame | np.ndarray) or numbers.ndim != 2 or not numbers.size:
        return False
    rows = pd.DataFrame(numbers[: max(200, 2**20 // numbers.shape[1])], dtype=float)
    rows = rows.where(np.isfinite(rows))  # The encoder refuses infinities, and says where.
    rows = rows / rows.std()
    lags = (1, np.clip(len(rows) // 30, 2, 100))
    near, far = ((rows.diff(lag) ** 2).mean(axis=1).dropna() for lag in lags)
    if not (len(rows) >= 100 and near.median() < 0.8 * far.median()):
        return False
    # Among a few clusters, the medians of shuffled rows often differ that much by chance.
    return bool(mannwhitneyu(near, far, alternative="less").pvalue < 1e-4)
