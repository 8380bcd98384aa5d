"""Rows on even steps, with NaN where a step has no row."""

import dataclasses
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.forecasting.layout import History, Layout

MOST_OTHER_LAGS = 24


class Windows(NamedTuple):
    """What is known at each origin, newest step first."""

    targets: Any  # (origins, targets, lags)
    others: Any  # (origins, encoded units, fewer lags)
    positions: Any
    names: Any


def averaged(values: Any, steps: Any, count: Any) -> tf.Tensor:
    """Returns the mean of each step's known values. Rows of a negative step are left out."""
    is_known = ~tf.math.is_nan(values)
    sums, counts = (
        tf.math.unsorted_segment_sum(each, steps, count)
        for each in (tf.where(is_known, values, np.float64(0)), tf.cast(is_known, tf.float64))
    )
    return sums / counts


@dataclasses.dataclass(frozen=True)
class Grid:
    """All series end to end. Gaps that no window can reach across part them."""

    targets: np.ndarray
    others: np.ndarray
    positions: np.ndarray  # NaN where there is no row.
    names: np.ndarray
    ages: np.ndarray  # The steps since the series' first value.
    lags: int
    horizon: int

    @classmethod
    def of(cls, history: History, layout: Layout, lags: int, horizon: int) -> Self:
        series = pd.factorize(history.names, sort=True)[0]
        order, apart = np.lexsort((history.positions, series)), lags + horizon
        rows = history.subset(order)
        moves = np.diff(rows.positions, prepend=-np.inf).clip(max=apart)
        moves[np.diff(series[order], prepend=-1) > 0] = apart
        steps = moves.cumsum().astype(int)
        count, others = steps[-1] + horizon + 1, np.zeros((len(steps), 0))
        if layout.encoder:
            others = np.asarray(layout.encoder.encode(layout.encoder.inputs(rows.table)), float)
        targets, others = (averaged(each, steps, count).numpy() for each in (rows.targets, others))
        first = pd.Series(rows.positions).where(rows.is_known).groupby(rows.names).transform("min")
        positions, ages, names = np.full(count, np.nan), np.zeros(count), np.full(count, "", object)
        positions[steps], ages[steps], names[steps] = (
            rows.positions,
            rows.positions - first,
            rows.names,
        )
        return cls(targets, others, positions, names, ages, lags, horizon)

    def origins(self, least_age: float = 0) -> np.ndarray:
        """Returns the steps that have a value and another within the horizon, oldest first."""
        is_known = ~np.isnan(self.targets).all(axis=1)
        steps = np.flatnonzero(is_known & (self.ages >= least_age))
        known_so_far = is_known.cumsum()
        steps = steps[known_so_far[steps + self.horizon] > known_so_far[steps]]
        return steps[np.argsort(self.positions[steps], kind="stable")]

    def windows(self, origins: np.ndarray) -> Windows:
        steps = origins[:, None] - np.arange(self.lags)
        targets, others = self.targets[steps], self.others[steps[:, :MOST_OTHER_LAGS]]
        return Windows(targets.mT, others.mT, self.positions[origins], self.names[origins])

    def futures(self, origins: np.ndarray) -> np.ndarray:
        """Returns the truth, as (origins, targets, steps)."""
        return self.targets[origins[:, None] + np.arange(1, self.horizon + 1)].mT

    def by_series(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Cuts values of each step into those of each series, from its first row to its last."""
        steps = np.flatnonzero(~np.isnan(self.positions))
        ends = pd.Series(steps).groupby(self.names[steps]).agg(["min", "max"])
        return {str(name): values[first : last + 1] for name, first, last in ends.itertuples()}
