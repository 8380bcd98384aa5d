"""The settings of each RBM: the user's, or else by rules about the data.

The constants were chosen on a validation split of the training rows of MovieLens 100K's first fold,
and the limits on the decay on small generated sets.
"""

import dataclasses
import math
import numbers
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from keras_dbn.errors import InputError, require_count

USER_RATINGS, ITEM_RATINGS = "user_ratings", "item_ratings"
INTERACTIONS, LIKES = "interactions", "likes"

BATCH_CELLS = 2**24  # The most visible units in a dense batch, unless one row has more.
LONG_ROW = 200  # In ratings.
_USUAL_BATCH = 100
_LEAST_UPDATES = 300
_MOMENTUM = 0.9
_REAL_OPTIONS: dict[str, tuple[str, Any]] = {
    "learning_rate": ("a positive number", lambda value: value > 0),
    "momentum": ("a number in [0, 1)", lambda value: 0 <= value < 1),
    "weight_decay": ("a number of at least 0", lambda value: value >= 0),
    "like_threshold": ("a finite number", math.isfinite),
}


@dataclasses.dataclass(kw_only=True, eq=False)
class Options:
    """`RBMRecommender`'s arguments, checked and made plain Python numbers."""

    hidden_units: int | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    gibbs_steps: int | None = None
    like_threshold: float | None = None
    top: int = 10
    seed: int | None = None

    def __post_init__(self) -> None:
        require_count("top", self.top)
        for name, value in dataclasses.asdict(self).items():
            if value is not None:
                setattr(self, name, _checked(name, value))


class Plan(NamedTuple):
    """How one RBM is sized and trained."""

    hidden_units: int
    epochs: int
    batch_size: int
    learning_rate: float
    momentum: float
    weight_decay: float
    gibbs_steps: int


class _Usual(NamedTuple):
    """What suits about a thousand rows of a few hundred ratings at most."""

    hidden_units: int = 100
    least_hidden_units: int = 50
    epochs: int = 60
    learning_rate: float = 0.12
    precision: float = 3  # Of the Gaussian prior on a weight: the decay times the number of rows.
    least_rows: int = 300  # Below this the decay stops growing, or it would silence the RBM.
    gibbs_steps: int = 1


_USUAL = {
    USER_RATINGS: _Usual(),
    LIKES: _Usual(),
    ITEM_RATINGS: _Usual(hidden_units=300, least_rows=100),
    INTERACTIONS: _Usual(
        hidden_units=400,
        least_hidden_units=200,
        epochs=120,
        learning_rate=0.15,
        precision=22,
        least_rows=500,
        gibbs_steps=2,
    ),
}
FEWEST_UNITS = min(usual.least_hidden_units for usual in _USUAL.values())


def plan_for(stage: str, codes: scipy.sparse.csr_array, levels: int, options: Options) -> Plan:
    """Returns the plan for an RBM on the rows of `codes`, with `levels` units for each column."""
    usual, rows, width = _USUAL[stage], codes.shape[0], codes.shape[1] * levels
    cells = rows * width  # An epoch's cost follows this, because each batch is dense.
    units = _shrunk(usual.hidden_units, 1e7 / cells, least=usual.least_hidden_units)
    batch_size = options.batch_size or min(_USUAL_BATCH, max(1, BATCH_CELLS // width))
    epochs = _shrunk(usual.epochs, 1e8 / cells, least=5)
    epochs = max(epochs, math.ceil(_LEAST_UPDATES / math.ceil(rows / batch_size)))

    # More levels share one trend between more weights, each of which must be smaller.
    fineness = levels / 5 if levels > 1 else 1
    # A long row adds up many weights' changes in its hidden field.
    damping = min(1, math.sqrt(LONG_ROW / usual_length(codes)))
    rate = usual.learning_rate * fineness * damping * min(1, batch_size / _USUAL_BATCH)
    decay = usual.precision / fineness / max(rows, usual.least_rows)
    if stage == INTERACTIONS:
        # A pattern pulls on the weights in proportion to the rows' length, and must beat the decay.
        # In a tiny table, chance patterns pull harder and must not.
        decay = min(decay, 0.3 * (codes.nnz / rows) / min(100, math.sqrt(cells)))

    by_rule = Plan(units, epochs, batch_size, rate, _MOMENTUM, decay, usual.gibbs_steps)
    given = {name: getattr(options, name) for name in Plan._fields}
    return by_rule._replace(**{name: value for name, value in given.items() if value is not None})


def usual_length(codes: scipy.sparse.csr_array) -> float:
    """Returns the mean, over the ratings, of the length of the row that each is in."""
    lengths = np.diff(codes.indptr)
    return float(np.average(lengths, weights=lengths))


def _shrunk(usual: int, affordable_share: float, least: int) -> int:
    return max(least, round(usual * min(1, math.sqrt(affordable_share))))


def _checked(name: str, value: Any) -> int | float:
    if name not in _REAL_OPTIONS:
        return require_count(name, value, minimum=0 if name in ("epochs", "seed") else 1)
    expected, holds = _REAL_OPTIONS[name]
    if not (isinstance(value, numbers.Real) and math.isfinite(value) and holds(value)):
        raise InputError(f"`{name}` must be {expected}, not {value!r}.")
    return float(value)
