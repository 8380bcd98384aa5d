"""Training the machines that fill gaps, by masked prediction."""

import math

import keras
import numpy as np

from keras_dbn.encoding.bins import Bins
from keras_dbn.layers import RBMLayer
from keras_dbn.models import DBN
from keras_dbn.objectives import MaskedPrediction
from keras_dbn.pipeline.extra_machines import Schedule, binned_rows, known_rows, trained, values_of
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.tasks import BinnedRBM
from keras_dbn.tasks.filling import FILLING, SMOOTHING
from keras_dbn.training import Rows
from keras_dbn.unit_types import Bernoulli, NoisyReLU, UnitType

_MANY_ROWS = 10_000


def train_filling(problem: Problem, context: Context, units: int | None = None) -> BinnedRBM:
    """Returns a machine over the columns' bins."""
    values = values_of(problem.x, problem.encoder, known_rows(problem))
    bins = Bins.fit(problem.encoder, values)
    sides, rows = (bins.unit_type(), Bernoulli()), binned_rows(bins, values)
    return BinnedRBM(_trained(FILLING, sides, units, 0.02, rows, problem, context), bins)


def train_smoothing(problem: Problem, context: Context, units: int | None = None) -> DBN | None:
    """Returns a machine over the stack's own units, if any are Gaussian."""
    sides = (problem.encoder.unit_type(), NoisyReLU())
    if not sides[0].unbounded:
        return None
    rows = problem.visible.subset(known_rows(problem))
    return DBN([_trained(SMOOTHING, sides, units, 0.005, rows, problem, context)])


def _trained(
    name: str,
    sides: tuple[UnitType, UnitType],
    units: int | None,
    rate: float,
    rows: Rows,
    problem: Problem,
    context: Context,
) -> RBMLayer:
    # A supervised run's encoder shows a number twice, and one copy would give the other away.
    shows_twice = name == SMOOTHING and problem.encoder.is_ordinal.any()
    batch_size = 64 if len(rows) < _MANY_ROWS else 128
    design = RBMLayer(
        units or 2 * batch_size,
        visible=sides[0],
        hidden=sides[1],
        objective=MaskedPrediction(groups=problem.encoder.unit_groups() if shows_twice else None),
        kernel_regularizer=keras.regularizers.L2(0.5 / len(rows)),
        seed=problem.settings.seed % 2**31,
        name=name,
    )
    updates = int(np.clip(50 * math.sqrt(len(rows)), 500, 4000))
    schedule = Schedule(updates=updates, rate=rate, batch_size=batch_size, passes=5)
    return trained(design, rows, schedule, problem, context)
