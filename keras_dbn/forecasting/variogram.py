"""How far a series strays in a number of steps, as a sum of the usual parts of a series.

The parts are those of exponential smoothing and of structural models (Harvey, 1989). A variogram
needs no starting state, and its likelihood leaves gaps out exactly.
"""

import collections
import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize

# The logarithms of each part's starting values, for a series whose steps are about 1. The first
# is the part's size.
_STARTS = {
    "bends": [-8.0, 4.0],
    "returns": [-4.0, 1.5],
    "trend": [-4.0],
    "season": [0.0, 1.0, 10.0, 6.0],
    "noise": [-2.0],
    "walk": [-5.0],
}
_PRIOR_SPREAD = 3.0  # Of the logarithms around those, which settles what a short series cannot.
# The parts of each model, and how many parameters BIC charges it for. The prior holds the rest.
_MODELS = (
    (("walk",), 0),
    (("walk", "trend"), 1),
    (("walk", "noise", "returns"), 1.5),
    (("walk", "noise", "returns", "trend", "bends"), 2.5),
    (tuple(_STARTS), 3.5),
)
_REACH = 8.0  # Further out, a covariance may be singular in float64.
# Each pattern of gaps costs a matrix inverse in every step of the search. These are their cells.
_MOST_CELLS = 100_000


class Stretches(NamedTuple):
    """Stretches with the same gaps: their steps, and the scatter of the changes from the first."""

    steps: np.ndarray
    scatter: np.ndarray
    number: int


@dataclasses.dataclass(frozen=True)
class Variogram:
    """Half the expected squared change, by the number of steps.

    Attributes:
        season: The steps in a season; 1 for none.
        parts: The logarithms of the parameters of each part that the series has.
    """

    season: int
    parts: dict[str, list[float]]

    def __call__(self, steps: np.ndarray) -> np.ndarray:
        total = 1e-6 * (steps > 0)
        for name, logarithms in self.parts.items():
            size, *shape = np.exp(logarithms)
            total = total + size * self._part(name, np.asarray(steps, float), *shape)
        return total

    def _part(self, name: str, steps: np.ndarray, *shape: float) -> np.ndarray:
        match name:
            case "noise":
                return 1.0 * (steps > 0)
            case "walk":
                return steps
            case "trend":
                return steps**2
            case "bends":  # A slope that fades.
                return shape[0] * (steps + shape[0] * np.expm1(-steps / shape[0]))
            case "returns":  # A departure that fades.
                return -np.expm1(-steps / shape[0])
        sharpness, wandering, swelling = shape
        unlike = sharpness * np.sin(np.pi * steps / self.season) ** 2
        return -np.expm1(-unlike - steps / wandering - (steps / swelling) ** 2)

    def covariance(self, steps: np.ndarray) -> np.ndarray:
        """Returns that of the changes from step 0 to these steps, which may be negative."""
        by_distance = self(np.arange(np.ptp(np.append(steps, 0)) + 1))
        own = by_distance.take(np.abs(steps))
        return own[:, None] + own - by_distance.take(np.abs(steps[:, None] - steps))

    @classmethod
    def fit(cls, series: Iterable[np.ndarray], season: int, span: int) -> "Variogram":
        """Fits each model to stretches of `span` steps, and returns the best by BIC."""
        data = _stretches(series, span)
        if not data:
            return cls(season, {"walk": [0.0]})
        price = np.log(sum(len(each.steps) * each.number for each in data) + 2) / 2
        scored = []
        for names, paid_for in _MODELS:
            if season > 1 or "season" not in names:
                start = cls(season, {name: _STARTS[name] for name in names})
                variogram, cost = start._optimised(data)
                scored.append((cost + price * paid_for, variogram))
        return min(scored, key=lambda each: each[0])[1]

    def _optimised(self, data: list[Stretches]) -> tuple["Variogram", float]:
        """Returns the likeliest parameters under a prior around these, and their cost in nats."""
        distances = np.arange(max(each.steps[-1] for each in data) + 1)
        cuts = np.cumsum([len(each) for each in self.parts.values()])[:-1]

        def at(flat: np.ndarray) -> "Variogram":
            parts = (each.tolist() for each in np.split(flat, cuts))
            return dataclasses.replace(self, parts=dict(zip(self.parts, parts, strict=True)))

        def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
            variogram, total, slopes = at(flat), 0.0, np.zeros(len(distances))
            for steps, scatter, number in data:
                lower = np.linalg.cholesky(variogram.covariance(steps))
                inverse = scipy.linalg.cho_solve((lower, True), np.eye(len(steps)))
                total += number * np.log(lower.diagonal()).sum() + (inverse * scatter).sum() / 2
                by_cell = (number * inverse - inverse @ scatter @ inverse) / 2
                slopes[steps] += 2 * by_cell.sum(axis=1)
                apart = abs(steps[:, None] - steps).ravel()
                slopes -= np.bincount(apart, by_cell.ravel(), len(slopes))
            nudged = [at(flat + nudge)(distances) for nudge in 1e-5 * np.eye(len(flat))]
            gradient = (np.array(nudged) - variogram(distances)) @ slopes / 1e-5
            away = (flat - start) / _PRIOR_SPREAD
            return total + away @ away / 2, gradient + away / _PRIOR_SPREAD

        start = np.concatenate(list(self.parts.values()))
        bounds = scipy.optimize.Bounds(start - _REACH, start + _REACH)
        found = scipy.optimize.minimize(
            cost, start, jac=True, bounds=bounds, options={"maxfun": 40, "ftol": 1e-5}
        )
        return at(found.x), float(found.fun)


def _stretches(series: Iterable[np.ndarray], span: int) -> list[Stretches]:
    """Cuts each series up from its end, and keeps the patterns of gaps that hold most values."""
    by_pattern = collections.defaultdict(list)
    for values in series:
        for end in range(len(values), 0, -span):
            stretch = values[max(0, end - span) : end][::-1]
            known = np.flatnonzero(~np.isnan(stretch))
            if len(known) > 1:
                changes = stretch[known[1:]] - stretch[known[0]]
                by_pattern[tuple(known[1:] - known[0])].append(changes)
    patterns = sorted(by_pattern, key=lambda steps: -len(steps) * len(by_pattern[steps]))
    cells = np.cumsum([max(len(steps), 60) ** 2 for steps in patterns])
    return [
        Stretches(np.array(steps), (rows := np.array(by_pattern[steps])).T @ rows, len(rows))
        for steps in patterns[: max(1, (cells <= _MOST_CELLS).sum())]
    ]
