"""Fitting a forecaster to a grid, with every choice made on that grid's own rows."""

import dataclasses
from typing import Self

import numpy as np
import scipy.stats

from keras_dbn.forecasting.even_steps import Grid
from keras_dbn.forecasting.features import Features, in_chunks
from keras_dbn.forecasting.forecaster import Forecaster, spreads_of
from keras_dbn.forecasting.forecasting_rbm import Trainer, choose_share, turn_down
from keras_dbn.forecasting.layout import Layout
from keras_dbn.forecasting.linear_path import Pairs, Penalties, choose_penalties, weights_for
from keras_dbn.forecasting.transforms import best_smoother, refitted

TRIAL, TRAINING, REFIT = "trial", "training", "refit"
COVERAGE = 0.9
_MOST_ORIGINS = 100_000
_MOST_TRAINING_VALUES = 10_000_000
_TRIED_ORIGINS = 1500
_VALIDATION_SHARE = 0.25
_FEWEST_TRIAL_ORIGINS = 100
_SMOOTHER_PARAMETERS = 6
_PRIOR_ERRORS = 20  # The smoother's own interval counts as so many independent errors.


def thinned(origins: np.ndarray, most: int) -> np.ndarray:
    """Returns a random part, in order. A stride would meet the same hours of each day."""
    return origins[np.sort(np.random.default_rng(0).permutation(len(origins))[:most])]


def affordable(origins: np.ndarray, grid: Grid, most_values: int) -> np.ndarray:
    """Thins the origins until their forecasts hold no more than so many values."""
    each = grid.horizon * grid.targets.shape[1]
    return thinned(origins, int(np.clip(most_values // each, 100, _MOST_ORIGINS)))


def training_origins(grid: Grid, season: int) -> np.ndarray:
    """Leaves out those that have not yet seen a season, whose errors teach nothing."""
    ages = grid.ages[grid.origins()]
    origins = grid.origins(min(grid.lags - 1, season + 1, np.median(ages)))
    return affordable(origins, grid, _MOST_TRAINING_VALUES)


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A forecaster, and what was found on the way.

    Attributes:
        share: How much of the hidden units' effect is kept.
        errors: Those on rows that the machine had not learned, in an `Expectation`'s spreads.
    """

    forecaster: Forecaster
    season: int
    penalties: Penalties
    share: float
    errors: np.ndarray

    @classmethod
    def fit(cls, task: str, layout: Layout, grid: Grid, season: int, trainer: Trainer) -> Self:
        """Tries a machine on the earlier origins, and then trains one like it on all."""
        origins = training_origins(grid, season)
        smoothers = [
            best_smoother(grid, at, season, thinned(origins, _TRIED_ORIGINS), bool(layout.roles))
            for at in range(len(layout.targets))
        ]
        features, pairs = Features.fit(smoothers, layout.clock, grid, origins)
        penalties = choose_penalties(pairs)
        cut = min(int((1 - _VALIDATION_SHARE) * len(origins)), len(origins) - 1)
        earlier = pairs.subset(slice(pairs.known_before(cut)))
        linear, share = weights_for(earlier, penalties), 0.0
        if len(earlier.context) < _FEWEST_TRIAL_ORIGINS:
            rbm = trainer.untrained(linear)
        else:
            rbm = trainer.trained(linear, earlier, TRIAL)
            share = choose_share(
                rbm, pairs.subset(slice(cut, None)), is_predictable=bool(penalties)
            )
        trial = Forecaster(task, layout, features, rbm, [])
        errors = _scaled_errors(trial, features, grid, origins[cut:])
        return cls(trial, season, penalties, share, errors)._trained(
            features, pairs, grid, trainer, TRAINING
        )

    def refit(self, grid: Grid, tested: np.ndarray, trainer: Trainer) -> Self:
        """Learns a longer grid with the same choices. `tested` are the origins of its new rows."""
        origins = training_origins(grid, self.season)
        old = self.forecaster.features.smoothers
        smoothers = [refitted(each, grid, at, self.season) for at, each in enumerate(old)]
        features, pairs = Features.fit(smoothers, self.forecaster.layout.clock, grid, origins)
        # A jump in the new rows widens the new spreads. In the old ones it would count twice.
        errors = _scaled_errors(self.forecaster, features, grid, tested)
        longer = dataclasses.replace(self, errors=np.concatenate([self.errors, errors]))
        return longer._trained(features, pairs, grid, trainer, REFIT)

    def _trained(
        self, features: Features, pairs: Pairs, grid: Grid, trainer: Trainer, stage: str
    ) -> Self:
        linear = weights_for(pairs, self.penalties)
        rbm = trainer.trained(linear, pairs, stage) if self.share else trainer.untrained(linear)
        turn_down(rbm, self.share)
        rows = len(grid.origins())
        # The smoothers have seen these errors' rows, which makes them too small.
        fitted = [[_SMOOTHER_PARAMETERS + len(each.indices)] for each in features.smoothers]
        ends = (_interval_ends(self.errors, rows) * np.sqrt(1 + np.divide(fitted, rows))).tolist()
        forecaster = dataclasses.replace(self.forecaster, features=features, rbm=rbm, ends=ends)
        return dataclasses.replace(self, forecaster=forecaster)


def _scaled_errors(
    forecaster: Forecaster, features: Features, grid: Grid, origins: np.ndarray
) -> np.ndarray:
    """Returns the forecaster's errors in the spreads of `features`, which need not be its own."""
    errors = []
    for chunk, windows in in_chunks(grid, origins):
        smoothed, departures, _ = forecaster.expect(windows)
        if features is not forecaster.features:
            values = forecaster.features.restored(smoothed, departures)
            smoothed = features.smoothed(windows)
            departures = features.departures(smoothed, values)
        truth = features.departures(smoothed, grid.futures(chunk))
        errors.append((truth - departures) / spreads_of(smoothed))
    return np.concatenate(errors)


def _interval_ends(errors: np.ndarray, rows: int) -> np.ndarray:
    """Blends the errors' quantiles with the smoother's own, by how many errors there are."""
    tails = np.array([1 - COVERAGE, 1 + COVERAGE]) / 2
    # Student's distribution allows for a smoother that was fitted to few rows.
    prior = scipy.stats.t.ppf(tails, max(2, rows / 8))
    ends = np.zeros((2, *errors.shape[1:])) + prior[:, None, None]
    for target, step in np.ndindex(errors.shape[1:]):
        if len(known := errors[~np.isnan(errors[:, target, step]), target, step]):
            weight = len(known) / (len(known) + _PRIOR_ERRORS * np.sqrt(step + 1))
            # The machine may be many times better than its smoother, so sizes blend as logarithms.
            resized = prior * np.mean(np.square(known)) ** (weight / 2)
            found = np.quantile(known, tails, method="weibull")
            ends[:, target, step] = resized + weight * (found - resized)
    return np.array([ends[0].clip(max=0), ends[1].clip(min=0)])
