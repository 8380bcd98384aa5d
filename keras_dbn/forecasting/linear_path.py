"""Ridge regression from the context, with a penalty for each block that later rows choose."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import scipy.linalg

from keras_dbn.forecasting.context import LEVEL, POOLED_LAGS, SINGLE_LAGS, SMOOTHED, SURPRISES

Penalties = dict[str, float]  # A block that is not listed gets no weights.

# The hidden units do better if so many small columns are quiet. The penalty makes up for it.
GAINS = {SURPRISES: 0.1, SINGLE_LAGS: 0.1, SMOOTHED: 0.3}
_PENALTIES = (0.1, 10, 100, 1000, 10_000, 100_000)
_PERIODS, _FIRST_PERIODS = 16, 4
_FEWEST_ORIGINS = 32


@dataclasses.dataclass(frozen=True)
class Pairs:
    """Contexts and the visible rows that followed, oldest first. Those may have gaps."""

    context: np.ndarray
    visible: np.ndarray
    positions: np.ndarray
    blocks: np.ndarray  # The name of each column of the context.
    horizon: int

    def subset(self, rows: slice) -> "Pairs":
        parts = {name: getattr(self, name)[rows] for name in ("context", "visible", "positions")}
        return dataclasses.replace(self, **parts)

    def known_before(self, row: int) -> int:
        """Returns the number of rows whose whole future is known at this row's origin."""
        return int(np.searchsorted(self.positions, self.positions[row] - self.horizon, "right"))


class Moments(NamedTuple):
    gram: np.ndarray
    cross: np.ndarray


def _moments(pairs: Pairs) -> Moments:
    context, is_known = pairs.context.astype(float), ~np.isnan(pairs.visible)
    # Each output's known rows stand for all.
    weights = len(context) / is_known.sum(axis=0).clip(1)
    return Moments(context.T @ context, context.T @ np.nan_to_num(pairs.visible) * weights)


def _solved(moments: Moments, blocks: np.ndarray, penalties: Mapping[str, float]) -> tuple:
    """Returns the columns that are used, and their weights."""
    used = np.flatnonzero(np.isin(blocks, list(penalties)))
    ridge = [penalties[name] * GAINS.get(name, 1) ** 2 for name in blocks[used]]
    gram = moments.gram[np.ix_(used, used)] + np.diag(ridge)
    return used, scipy.linalg.cho_solve(scipy.linalg.cho_factor(gram), moments.cross[used])


def weights_for(pairs: Pairs, penalties: Penalties) -> np.ndarray:
    weights = np.zeros((pairs.context.shape[1], pairs.visible.shape[1]), "float32")
    used, solution = _solved(_moments(pairs), pairs.blocks, penalties)
    weights[used] = solution
    return weights


def is_sure(gains: np.ndarray, pairs: Pairs, standard_errors: float, doubt: float = 0) -> bool:
    """Whether the mean of the gains in equal periods of these rows is so far above 0.

    `doubt` asks for more, the fewer horizons the rows span, since a false find then costs more.
    """
    horizons = (np.ptp(pairs.positions) + 1) / pairs.horizon
    # Origins within half a horizon of each other share most of their errors.
    error = gains.std() / np.sqrt(max(min(len(gains), 2 * horizons) - 1, 1e-6))
    return bool(gains.mean() > (standard_errors + doubt / np.sqrt(horizons)) * error)


def choose_penalties(pairs: Pairs) -> Penalties:
    """Fits to the rows before each period and tests on it. The blocks change in turn."""
    if len(pairs.context) < _FEWEST_ORIGINS:
        return {}
    edges = np.linspace(0, len(pairs.context), _PERIODS + 1).astype(int)[_FIRST_PERIODS:]
    tests = [_moments(pairs.subset(slice(*each))) for each in itertools.pairwise(edges)]
    # Each fit serves two periods, which halves the cost.
    ends = [0, *map(pairs.known_before, edges[:-1:2])]
    parts = (_moments(pairs.subset(slice(*each))) for each in itertools.pairwise(ends))
    fits = list(
        itertools.accumulate(parts, lambda a, b: Moments(a.gram + b.gram, a.cross + b.cross))
    )
    tested = pairs.subset(slice(edges[0], None))

    def gains_of(penalties: Penalties) -> np.ndarray:
        """Returns each period's fall in squared error."""
        solutions = [_solved(each, pairs.blocks, penalties) for each in fits]
        gains = []
        for number, (gram, cross) in enumerate(tests):
            used, weights = solutions[number // 2]
            gains.append(np.sum(weights * (2 * cross[used] - gram[np.ix_(used, used)] @ weights)))
        return np.array(gains)

    names = list(dict.fromkeys(pairs.blocks.tolist()))
    alone = [[name] for name in sorted(names, key=lambda name: name in (SURPRISES, SINGLE_LAGS))]
    # The first of these can undo the smoother, and leave plain ridge on the lags.
    together = [[SINGLE_LAGS, SMOOTHED, POOLED_LAGS], [name for name in names if name != LEVEL]]
    chosen, gains = Penalties(), np.zeros(len(tests))
    for changed in [*alone, *together, *alone]:
        # A random walk seems to return to its mean, so the level needs more evidence.
        needed, before = 1.0 if changed == [LEVEL] and LEVEL not in chosen else 0.3, gains
        for option in [chosen | dict.fromkeys(changed, penalty) for penalty in _PENALTIES]:
            found = gains_of(option)
            if found.mean() > gains.mean() and is_sure(found - before, tested, needed):
                chosen, gains = option, found
    return chosen if is_sure(gains, tested, 1.0, doubt=8) else {}
