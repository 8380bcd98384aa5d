"""The forecasts that ours is set beside. The fitted ones get our other columns and calendar."""

import dataclasses

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

from keras_dbn.forecasting.clock import Clock
from keras_dbn.forecasting.context import outside_blocks, pooled
from keras_dbn.forecasting.even_steps import MOST_OTHER_LAGS, Grid
from keras_dbn.forecasting.learning_series import thinned

_RIDGE_CELLS = 10_000_000
_TREE_ROWS = 40_000  # Pairs of an origin and a step, over all targets.


def rival_forecasts(
    train: Grid, grid: Grid, origins: np.ndarray, clock: Clock, season: int
) -> dict[str, np.ndarray]:
    """Returns each baseline's forecasts from these origins of `grid`, having seen `train`."""
    longest = max(map(len, train.by_series(train.positions).values()))
    # With more lags than this, ridge would overfit a short series and be too easy to beat.
    lags = min(train.lags, max(longest // 10, min(season + 1, longest // 2)))
    learned = train.origins(min(lags - 1, np.median(train.ages[train.origins()])))
    learned = thinned(learned, _RIDGE_CELLS // (lags * train.targets.shape[1] + 100))
    scaling = _scaling(train)
    then = _Inputs.at(train, learned, clock, lags, scaling)
    now = _Inputs.at(grid, origins, clock, lags, scaling)
    truth = (train.futures(learned) - then.centres) / then.scales
    # The lag that lies whole seasons before each step.
    steps = np.arange(1, grid.horizon + 1)
    before = -steps % season if season <= lags else 0 * steps
    found = {"persistence": now.past[..., 0 * steps]}
    found |= {"seasonal": now.past[..., before]} if 1 < season <= lags else {}
    # OpenMP's threads spin while they wait, which on a busy machine takes many times as long.
    with threadpool_limits(1):
        found |= {"linear": _ridge(then, truth, now), "trees": _trees(then, truth, now, before)}
    return {name: values * now.scales + now.centres for name, values in found.items()}


def _scaling(grid: Grid) -> pd.DataFrame:
    """Returns each series' means, and then its standard deviations."""
    by_name = pd.DataFrame(grid.targets).groupby(grid.names)
    return pd.concat([by_name.mean(), by_name.std().replace(0, np.nan)], axis=1)


@dataclasses.dataclass(frozen=True)
class _Inputs:
    """The standardised lags, as (origins, targets, lags), and the other inputs."""

    past: np.ndarray
    outside: np.ndarray
    centres: np.ndarray
    scales: np.ndarray

    @classmethod
    def at(
        cls, grid: Grid, origins: np.ndarray, clock: Clock, lags: int, scaling: pd.DataFrame
    ) -> "_Inputs":
        names = pd.Series(grid.names).where(~np.isnan(grid.positions)).ffill()
        filled = pd.DataFrame(grid.targets).groupby(names).ffill().to_numpy(copy=True)
        past = filled[origins[:, None] - np.arange(lags)].mT
        # Before a series begins, its first value stands in.
        past = np.where(np.arange(lags) > grid.ages[origins][:, None, None], np.nan, past)
        past = pd.DataFrame(past.reshape(-1, lags)).ffill(axis=1).to_numpy().reshape(past.shape)
        stored = scaling.reindex(grid.names[origins]).to_numpy()[..., None]
        centres, scales = np.split(stored, 2, axis=1)
        centres = np.nan_to_num(np.where(np.isnan(centres), past.mean(2, keepdims=True), centres))
        scales = np.where(np.isnan(scales), past.std(2, keepdims=True), scales)
        scales = np.where(scales > 0, scales, 1)
        blocks = outside_blocks(
            dataclasses.replace(grid, lags=min(grid.lags, MOST_OTHER_LAGS)).windows(origins), clock
        )
        outside = np.hstack([np.zeros((len(origins), 0)), *blocks.values()])
        return cls(np.nan_to_num((past - centres) / scales), outside, centres, scales)

    @property
    def flat(self) -> np.ndarray:
        return np.hstack([self.past.reshape(len(self.past), -1), self.outside])


def _ridge(then: _Inputs, truth: np.ndarray, now: _Inputs) -> np.ndarray:
    """Fits every step at once. In a row with few gaps, the step before stands in for each."""
    filled = pd.DataFrame(
        np.concatenate([then.past[..., :1], truth], 2).reshape(-1, truth.shape[2] + 1)
    )
    y = filled.ffill(axis=1).to_numpy()[:, 1:].reshape(len(truth), -1)
    gaps = np.isnan(truth).mean(axis=(1, 2))
    rows = gaps <= np.median(gaps)
    alphas = np.logspace(-3, 4, 8)
    model = RidgeCV(alphas).fit(then.flat[rows], y[rows])
    return model.predict(now.flat).reshape(len(now.past), *truth.shape[1:])


def _trees(then: _Inputs, truth: np.ndarray, now: _Inputs, before: np.ndarray) -> np.ndarray:
    """Boosts the change from the last value, with the step as one more input."""

    def columns(inputs: _Inputs, target: int) -> tuple[np.ndarray, np.ndarray]:
        last = inputs.past[:, target, :1]
        changes = inputs.past[:, target] - last
        others = np.delete(inputs.past[..., 0], target, axis=1)
        shared = [last, pooled(tf.constant(changes)), others, inputs.outside]
        return np.hstack(shared, dtype="float32"), changes[:, before]

    found = np.zeros((len(now.past), *truth.shape[1:])) + now.past[..., :1]
    for target in range(truth.shape[1]):
        changes = truth[:, target] - then.past[:, target, :1]
        rows, steps = thinned(np.argwhere(~np.isnan(changes)), _TREE_ROWS // truth.shape[1]).T
        if not len(rows):
            continue
        shared, seasonal = columns(then, target)
        x = np.column_stack([shared[rows], seasonal[rows, steps], steps])
        model = HistGradientBoostingRegressor(early_stopping=False, random_state=0)
        model.fit(x, changes[rows, steps])
        shared, seasonal = columns(now, target)
        for step, column in enumerate(seasonal.T):
            found[:, target, step] += model.predict(
                np.column_stack([shared, column, 0 * column + step])
            )
    return found
