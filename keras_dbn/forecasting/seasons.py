"""The season that the smoother follows, its indices, and the lags that it needs."""

from collections.abc import Iterable

import numpy as np

from keras_dbn.forecasting.clock import Clock
from keras_dbn.forecasting.even_steps import Grid

LONGEST_SEASON = 336
_LATEST_STEPS = 5000
_MOST_SERIES, _MOST_SEASONS = 30, 12


def choose_season(clock: Clock, series: Iterable[np.ndarray]) -> int:
    """Returns the calendar's shortest cycle, or else one that the values show; 1 for none."""
    if clock.seasons and clock.seasons[0] <= LONGEST_SEASON:
        return clock.seasons[0]
    values = max(series, key=len)[-_LATEST_STEPS:]
    changes = [
        values[lag:] - values[:-lag] for lag in range(1, min(len(values) // 3, LONGEST_SEASON) + 2)
    ]
    known = (each[~np.isnan(each)] for each in changes)
    unlike = np.array([each.var() if len(each) > 1 else np.nan for each in known])
    # A season later, values are more alike than they were on the way there.
    dips = unlike / (np.fmax.accumulate(unlike) + 1e-300)
    lows = [at for at in range(1, len(dips) - 1) if dips[at] < min(0.6, dips[at - 1], dips[at + 1])]
    # Multiples of the season dip as far.
    return next((at + 1 for at in lows if dips[at] <= 1.5 * dips[lows].min() + 0.02), 1)


def seasonal_indices(grid: Grid, target: int, season: int) -> list[float]:
    """Returns the factor by which each step of the season multiplies a positive target's trend."""
    series = grid.by_series(np.column_stack([grid.positions, np.log(grid.targets[:, target])]))
    known = sorted((each[~np.isnan(each[:, 1])] for each in series.values()), key=len)
    effects = []
    for rows in (each for each in known[-_MOST_SERIES:] if len(each) >= 2 * season):
        positions, values = rows[-_MOST_SEASONS * season :].T
        # The trend is a line that may bend every two seasons.
        knots = np.linspace(positions[0], positions[-1], max(3, len(values) // (2 * season) + 1))
        trend = [np.interp(positions, knots, each) for each in np.eye(len(knots))]
        columns = np.column_stack([positions[:, None] % season == np.arange(season), *trend])
        found = np.linalg.lstsq(columns, values - values.mean(), rcond=1e-9)[0][:season]
        effects.append(found - found.mean())
    return np.exp(np.mean(effects, axis=0)).tolist() if effects else [1.0]


def default_lags(clock: Clock, season: int, horizon: int) -> int:
    """Returns twelve seasons if those are few steps, and at least two, a week, and two horizons."""
    weeks = [steps for steps in clock.seasons[:2] if steps <= LONGEST_SEASON]
    return max(
        int(np.clip(12 * season, 64, 168)), 2 * season, min(2 * horizon, 2 * LONGEST_SEASON), *weeks
    )
