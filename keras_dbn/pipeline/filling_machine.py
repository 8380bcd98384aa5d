"""Training the machine that fills gaps."""

import numpy as np

from keras_dbn.encoding.bins import Bins
from keras_dbn.layers import RBMLayer
from keras_dbn.objectives import MaskedPrediction
from keras_dbn.pipeline.extra_machines import Schedule, affordable_rows, trained, values_of
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.tasks import BinnedRBM
from keras_dbn.training import Rows


def train_filling(problem: Problem, context: Context) -> BinnedRBM:
    """Trains by masked prediction, on the validation rows too."""
    rows = affordable_rows(np.union1d(problem.train, problem.validation))
    values = values_of(problem.x, problem.encoder, rows)
    bins = Bins.fit(problem.encoder, values, most=24)
    design = RBMLayer(
        256,
        visible=bins.unit_type(),
        objective=MaskedPrediction(),
        seed=problem.settings.seed % 2**31,
        name="filling",
    )
    visible = Rows(bins.levels(values).numpy()).then(lambda x, _: bins.units(x), has_gaps=True)
    schedule = Schedule(updates=2000, rate=0.02, passes=5)
    return BinnedRBM(trained(design, visible, schedule, problem, context), bins, name="filling")
