"""Fitting a forecaster to a grid, with every choice made on that grid's own rows."""

import dataclasses
from typing import Self

import numpy as np
import scipy.stats

from keras_dbn.forecasting.features import Features, in_chunks
from keras_dbn.forecasting.forecaster import Forecaster
from keras_dbn.forecasting.forecasting_rbm import Trainer, choose_share, turn_down
from keras_dbn.forecasting.grid import Grid
from keras_dbn.forecasting.layout import Layout
from keras_dbn.forecasting.linear_path import Pairs, Penalties, choose_penalties, weights_for
from keras_dbn.forecasting.smoother import Smoother

TRIAL, TRAINING, REFIT = "trial", "training", "refit"
COVERAGE = 0.9
MOST_ORIGINS = 100_000
_TRIED_ORIGINS = 1500
_POWERS = (1.0, 0.5, 0.0)
_VALIDATION_SHARE = 0.25
_FEWEST_TRIAL_ORIGINS = 100
_PRIOR_ERRORS = 20  # The smoother's own interval counts as so many independent errors.


def thinned(origins: np.ndarray, most: int = MOST_ORIGINS) -> np.ndarray:
    """Returns a random part, in order. A stride would meet the same hours of each day."""
    return origins[np.sort(np.random.default_rng(0).permutation(len(origins))[:most])]


def training_origins(grid: Grid, season: int) -> np.ndarray:
    """Leaves out those that have not yet seen a season, whose errors teach nothing."""
    ages = grid.ages[grid.origins()]
    return thinned(grid.origins(min(grid.lags - 1, season + 1, np.median(ages))))


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A forecaster, and what was found on the way.

    Attributes:
        share: How much of the hidden units' effect is kept.
        errors: Those on rows that the machine had not learned, in an `Expectation`'s spreads.
    """

    forecaster: Forecaster
    penalties: Penalties
    share: float
    errors: np.ndarray

    @classmethod
    def fit(cls, task: str, layout: Layout, grid: Grid, season: int, trainer: Trainer) -> Self:
        """Tries a machine on the earlier origins, and then trains one like it on all."""
        origins = training_origins(grid, season)
        smoothers = [_best_smoother(grid, at, season, origins) for at in range(len(layout.targets))]
        features, pairs = Features.fit(smoothers, layout.clock, grid, origins)
        penalties = choose_penalties(pairs)
        cut = min(int((1 - _VALIDATION_SHARE) * len(origins)), len(origins) - 1)
        earlier = pairs.subset(slice(pairs.known_before(cut)))
        linear, share = weights_for(earlier, penalties), 0.0
        if len(earlier.context) < _FEWEST_TRIAL_ORIGINS:
            rbm = trainer.untrained(linear)
        else:
            rbm = trainer.trained(linear, earlier, TRIAL)
            share = choose_share(rbm, pairs.subset(slice(cut, None)))
        trial = Forecaster(task, layout, features, rbm, [])
        errors = scaled_errors(trial, grid, origins[cut:])
        return cls(trial, penalties, share, errors)._trained(
            features, pairs, grid, trainer, TRAINING
        )

    def refit(self, grid: Grid, errors: np.ndarray, trainer: Trainer) -> Self:
        """Learns a longer grid with the same choices. `errors` are those on its new rows."""
        old = self.forecaster.features.smoothers
        origins = training_origins(grid, season := old[0].variogram.season)
        # A transform that needs positive values cannot be fitted to others.
        powers = [
            each.power if np.nanmin(grid.targets[:, at]) > 0 else 1.0 for at, each in enumerate(old)
        ]
        smoothers = [_smoother(grid, at, season, power) for at, power in enumerate(powers)]
        features, pairs = Features.fit(smoothers, self.forecaster.layout.clock, grid, origins)
        longer = dataclasses.replace(self, errors=np.concatenate([self.errors, errors]))
        return longer._trained(features, pairs, grid, trainer, REFIT)

    def _trained(
        self, features: Features, pairs: Pairs, grid: Grid, trainer: Trainer, stage: str
    ) -> Self:
        linear = weights_for(pairs, self.penalties)
        rbm = trainer.trained(linear, pairs, stage) if self.share else trainer.untrained(linear)
        turn_down(rbm, self.share)
        ends = _interval_ends(self.errors, len(grid.origins()))
        forecaster = dataclasses.replace(self.forecaster, features=features, rbm=rbm, ends=ends)
        return dataclasses.replace(self, forecaster=forecaster)


def scaled_errors(forecaster: Forecaster, grid: Grid, origins: np.ndarray) -> np.ndarray:
    errors = []
    for chunk, windows in in_chunks(grid, origins):
        smoothed, departures, spreads = forecaster.expect(windows)
        truth = forecaster.features.departures(smoothed, grid.futures(chunk))
        errors.append((truth - departures) / spreads)
    return np.concatenate(errors)


def _interval_ends(errors: np.ndarray, rows: int) -> list:
    """Blends the errors' quantiles with the smoother's own, by how many errors there are."""
    tails = np.array([1 - COVERAGE, 1 + COVERAGE]) / 2
    # Student's distribution allows for a smoother that was fitted to few rows.
    ends = (
        np.zeros((2, *errors.shape[1:])) + scipy.stats.t.ppf(tails, max(2, rows / 8))[:, None, None]
    )
    for target, step in np.ndindex(errors.shape[1:]):
        if len(known := errors[~np.isnan(errors[:, target, step]), target, step]):
            weight = len(known) / (len(known) + _PRIOR_ERRORS * np.sqrt(step + 1))
            found = np.quantile(known, tails, method="weibull")
            ends[:, target, step] += weight * (found - ends[:, target, step])
    return [ends[0].clip(max=0).tolist(), ends[1].clip(min=0).tolist()]


def _smoother(grid: Grid, target: int, season: int, power: float) -> Smoother:
    series = {name: values[:, target] for name, values in grid.by_series().items()}
    return Smoother.fit(series, grid.lags, grid.horizon, season, power)


def _best_smoother(grid: Grid, target: int, season: int, origins: np.ndarray) -> Smoother:
    """Chooses the transform of a positive target by the error in its own units."""
    if np.nanmin(grid.targets[:, target]) <= 0:
        return _smoother(grid, target, season, 1.0)
    origins = thinned(origins, _TRIED_ORIGINS)
    windows, truth = grid.windows(origins), grid.futures(origins)[:, target]

    def error(smoother: Smoother) -> float:
        values = smoother.restored(smoother(windows.targets[:, target], windows.names), 0)
        return float(np.nansum(np.square(values - truth)))

    return min((_smoother(grid, target, season, power) for power in _POWERS), key=error)
