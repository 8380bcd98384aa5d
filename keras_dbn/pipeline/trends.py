"""Whether a time's trend is carried on past the training rows. The latest of them decide."""

import collections
import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns.names import column_notes
from keras_dbn.data.order import time_order
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.encoding.table_rules import Trends
from keras_dbn.tasks.linear import ridge, standard_error

_FEWEST_ROWS = 20
_NOTES = {
    "carry": "The latest training rows bear out a trend in {}, so it is carried on.",
    "hold": "Any trend in {} is held where the training rows end.",
    "drop": "The latest training rows do not bear out a trend in {}, so it is left out.",
}


def choose_trends(
    encoder: TableEncoder, table: pd.DataFrame, rows: np.ndarray, y: Any, is_split_by_time: bool
) -> tuple[Trends, list[str]]:
    """Decides for each time, and says what it decided. `y` is None, or the rows' target matrix."""
    sorted_by = {
        name: days for name, days in time_order(table)[0].items() if name in encoder.columns
    }
    if y is None:  # Otherwise a row would be strange just for being late.
        return Trends(dict.fromkeys(sorted_by if is_split_by_time else (), "hold")), []
    table = table.rename(columns=str).iloc[rows].reset_index(drop=True)
    times = {name: {name: 1.0} for name in encoder.calendars}
    # The coarsest part that changes holds the trend, and the finer ones are cycles.
    changing = [name for name in sorted_by if table[name].nunique() > 1]
    if changing and sorted_by.keys().isdisjoint(encoder.categories):
        times[changing[0]] = sorted_by
    ways, parts, said = (
        dict.fromkeys(changing, "hold"),
        {},
        collections.defaultdict[str, list](list),
    )
    for name, weights in times.items():
        known = table[list(weights)].dropna()
        time = known.apply(pd.to_numeric).to_numpy(np.float64) @ list(weights.values())
        others = dataclasses.replace(encoder, bounds={name: [0.0, 0.0]})
        x = np.nan_to_num(others.encode(others.inputs(table.loc[known.index])))[
            :, ~others.is_ordinal
        ]
        is_needed = not (
            is_split_by_time and name in sorted_by and len(x) and np.ptp(x, axis=0).any()
        )
        way = _borne_out(x, time, y[known.index]) or ("hold" if is_needed else "drop")
        said[_NOTES[way]] += weights
        ways[name] = way
        if way == "carry" and len(weights) > 1:
            ways[name], parts = "drop", weights
    return Trends({name: way for name, way in ways.items() if way != "carry"}, parts), column_notes(
        said
    )


def _borne_out(x: np.ndarray, time: np.ndarray, y: np.ndarray) -> str | None:
    """Fits ridge regression to the earlier rows, and tries it on the latest fifth."""
    if len(time) < _FEWEST_ROWS:
        return "hold"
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
