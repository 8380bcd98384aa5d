"""Training the machine that fills gaps."""

import keras
import numpy as np

from keras_dbn.encoding.bins import Bins
from keras_dbn.layers import RBMLayer
from keras_dbn.objectives import MaskedPrediction
from keras_dbn.pipeline.extra_machines import Schedule, binned_rows, known_rows, trained, values_of
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.tasks import BinnedRBM
from keras_dbn.tasks.filling import FILLING

_BINS = 24
_MANY_ROWS = 10_000


def train_filling(problem: Problem, context: Context, units: int | None = None) -> BinnedRBM:
    """Trains by masked prediction, for about 100 passes over a small table."""
    values = values_of(problem.x, problem.encoder, known_rows(problem))
    bins, count = Bins.fit(problem.encoder, values, _BINS), len(values)
    batch_size = 64 if count < _MANY_ROWS else 128
    design = RBMLayer(
        units or 2 * batch_size,
        visible=bins.unit_type(),
        objective=MaskedPrediction(),
        kernel_regularizer=keras.regularizers.L2(0.5 / count),
        seed=problem.settings.seed % 2**31,
        name=FILLING,
    )
    updates = int(np.clip(100 * count / batch_size, 500, 4000))
    schedule = Schedule(updates=updates, rate=0.02, batch_size=batch_size, passes=5)
    rbm = trained(design, binned_rows(bins, values), schedule, problem, context)
    return BinnedRBM(rbm, bins, name=FILLING)
