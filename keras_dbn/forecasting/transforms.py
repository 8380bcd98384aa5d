"""Choosing whether a target's season and noise add to its trend or multiply it."""

import dataclasses

import numpy as np

from keras_dbn.forecasting.even_steps import Grid
from keras_dbn.forecasting.seasons import seasonal_indices
from keras_dbn.forecasting.smoother import Smoother

_POWERS = (1.0, 0.5, 0.0)


def best_smoother(
    grid: Grid, target: int, season: int, origins: np.ndarray, is_timed: bool
) -> Smoother:
    """Chooses the transform of a positive target by the error in its own units.

    Indices need times, which tell where in the season a later history starts.
    """
    if not _is_positive(grid, target):
        return _fitted(grid, target, season)
    windows, truth = grid.windows(origins), grid.futures(origins)[:, target]

    def cost(smoother: Smoother) -> float:
        """In nats. Indices have seen these rows, so each is charged for, as in AIC."""
        smoothed = smoother(windows.targets[:, target], windows.names, windows.positions)
        error = np.nansum(np.square(smoother.restored(smoothed, 0) - truth)) + 1e-300
        return float((len(origins) + season) / 2 * np.log(error) + 1.25 * len(smoother.indices))

    options = [_fitted(grid, target, season, power) for power in _POWERS]
    if is_timed and season > 1:
        options.append(_fitted(grid, target, season, has_indices=True))
    return min(options, key=cost)


def refitted(smoother: Smoother, grid: Grid, target: int, season: int) -> Smoother:
    """Fits a smoother with the same transform, if the new values allow it."""
    if not _is_positive(grid, target):
        return _fitted(grid, target, season)
    return _fitted(grid, target, season, smoother.power, len(smoother.indices) > 1)


def _is_positive(grid: Grid, target: int) -> bool:
    return bool(np.nanmin(grid.targets[:, target]) > 0)


def _fitted(
    grid: Grid, target: int, season: int, power: float = 1.0, has_indices: bool = False
) -> Smoother:
    indices = seasonal_indices(grid, target, season) if has_indices else [1.0]
    phases = np.nan_to_num(grid.positions).astype(int) % len(indices)
    series = grid.by_series(grid.targets[:, target] / np.take(indices, phases))
    smoother = Smoother.fit(series, grid.lags, grid.horizon, 1 if has_indices else season, power)
    return dataclasses.replace(smoother, indices=indices)
