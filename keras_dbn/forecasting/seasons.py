"""The season that the smoother follows, and the lags that it needs."""

from collections.abc import Iterable

import numpy as np

from keras_dbn.forecasting.clock import Clock

_LONGEST = 336
_LATEST_STEPS = 5000


def choose_season(clock: Clock, series: Iterable[np.ndarray]) -> int:
    """Returns the calendar's shortest cycle, or else one that the values show; 1 for none."""
    if clock.seasons and clock.seasons[0] <= _LONGEST:
        return clock.seasons[0]
    values = max(series, key=len)[-_LATEST_STEPS:]
    changes = [
        values[lag:] - values[:-lag] for lag in range(1, min(len(values) // 3, _LONGEST) + 2)
    ]
    known = (each[~np.isnan(each)] for each in changes)
    unlike = np.array([each.var() if len(each) > 1 else np.nan for each in known])
    # A season later, values are more alike than they were on the way there.
    dips = unlike / (np.fmax.accumulate(unlike) + 1e-300)
    lows = [at for at in range(1, len(dips) - 1) if dips[at] < min(0.6, dips[at - 1], dips[at + 1])]
    # Multiples of the season dip as far.
    return next((at + 1 for at in lows if dips[at] <= 1.5 * dips[lows].min() + 0.02), 1)


def default_lags(clock: Clock, season: int, horizon: int) -> int:
    """Returns twelve seasons if those are few steps, and at least two, a week, and two horizons."""
    weeks = [steps for steps in clock.seasons[:2] if steps <= _LONGEST]
    return max(
        int(np.clip(12 * season, 64, 168)), 2 * season, min(2 * horizon, 2 * _LONGEST), *weeks
    )
