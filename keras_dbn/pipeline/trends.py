"""Whether a time's trend is carried on past the training rows. The latest of them decide."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.data.order import time_order
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.tasks.linear import ridge, standard_error

_FEWEST_ROWS = 20
NOTES = {
    "carry": "The latest training rows bear out a trend in {}, so it is carried on.",
    "hold": "Any trend in {} is held where the training rows end.",
    "drop": "The latest training rows do not bear out a trend in {}, so it is left out.",
}


def choose_trends(
    encoder: TableEncoder, table: pd.DataFrame, rows: np.ndarray, y: Any, is_split_by_time: bool
) -> dict[str, str]:
    """Returns "carry", "hold" or "drop" for each time. `y` is None, or the rows' target matrix."""
    sorted_by = [name for name in time_order(table)[0] if name in encoder.columns]
    ordered = sorted_by if is_split_by_time else []
    if y is None:  # Otherwise a row would be strange just for being late.
        return dict.fromkeys(ordered, "hold")
    table = table.rename(columns=str).iloc[rows]
    parts = [name for name in sorted_by if table[name].nunique() > 1]
    trends = dict.fromkeys([*encoder.calendars, *parts], "hold")
    for name in dict.fromkeys([*encoder.calendars, *parts[:1]]):
        is_known = table[name].notna().to_numpy()
        if name in encoder.categories or is_known.sum() < _FEWEST_ROWS:
            continue
        others = dataclasses.replace(encoder, bounds={name: [0.0, 0.0]})
        x = np.nan_to_num(others.encode(others.inputs(table[is_known])))
        time = pd.to_numeric(table[name][is_known]).to_numpy(np.float64)
        needed = name not in ordered or not np.ptp(x, axis=0).any()
        trends[name] = _borne_out(x, time, y[is_known]) or ("hold" if needed else "drop")
    return trends


def _borne_out(x: np.ndarray, time: np.ndarray, y: np.ndarray) -> str | None:
    """Fits ridge regression to the earlier rows, and tries it on the latest fifth."""
    is_late = time >= np.quantile(time, 0.8)
    if not (~is_late).sum() > 1 or not np.ptp(time[~is_late]):
        return "hold"  # Too few different times to tell.
    time = (time - time[~is_late].max()) / time[~is_late].std()

    def errors(trend: np.ndarray) -> np.ndarray:
        inputs = np.column_stack([x, trend])
        model = ridge(inputs[~is_late], y[~is_late])
        return model.predict(inputs[is_late]).reshape(y[is_late].shape) - y[is_late]

    without = errors(0 * time)
    tried = {"hold": errors(np.minimum(time, 0)), "carry": errors(time)}
    gains = {way: (without**2 - each**2).sum(axis=1) for way, each in tried.items()}
    best = max(gains, key=lambda way: gains[way].mean())
    # It must foresee a good part of how far the late rows have moved, and not by chance.
    least = max((without.mean(axis=0) ** 2).sum() / 2, 2 * standard_error(gains[best]))
    return best if gains[best].mean() > least else None
