"""Training one more machine beside an unsupervised run's stack."""

import dataclasses
import math
from typing import Any

import keras
import numpy as np

from keras_dbn.callbacks import StopOnFailure
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.bins import Bins
from keras_dbn.encoding.channel_scaling import WindowEncoder
from keras_dbn.layers import RBMLayer
from keras_dbn.layers.gaps import draw_gaps
from keras_dbn.models import RBMModel
from keras_dbn.pipeline.compiling import repays_xla
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.pipeline.visible import input_chunks
from keras_dbn.training import Rows
from keras_dbn.training.checkpoints import fit_resumably

MOST_COLUMNS = 300
_MOST_ROWS = 200_000
_EPOCHS = 10
_GAP_SWEEPS = 5


@dataclasses.dataclass(frozen=True, kw_only=True)
class Schedule:
    """Adam at a rate that falls to 0. An update costs about as much as `passes` of CD-1."""

    updates: int
    rate: float
    batch_size: int
    passes: int = 1


def has_columns(encoder: Encoder) -> bool:
    """Whether rows are a table's, or an array's that is no image, and narrow enough for bins."""
    if isinstance(encoder, WindowEncoder):
        return False
    return not getattr(encoder, "are_pixels", False) and len(encoder.value_names) <= MOST_COLUMNS


def known_rows(problem: Problem) -> np.ndarray:
    """Returns the training and validation rows, or evenly spaced ones of very many."""
    rows = np.union1d(problem.train, problem.validation)
    return rows[:: math.ceil(len(rows) / _MOST_ROWS)]


def binned_rows(bins: Bins, values: np.ndarray) -> Rows:
    """Keeps one number for each cell, which becomes units batch by batch."""
    levels = bins.levels(values).numpy()
    return Rows(levels).then(lambda batch, _: bins.units(batch), bool(np.isnan(levels).any()))


def values_of(x: Any, encoder: Encoder, rows: Any = None) -> np.ndarray:
    """Returns `encoder.values` for rows that have been read."""
    return np.concatenate([encoder.values(inputs) for inputs in input_chunks(x, encoder, rows)])


def most_updates(problem: Problem) -> int:
    """Returns the stack's updates. No other machine gets more, so a short run is short in all."""
    settings = problem.settings
    return max(settings.pretrain_epochs) * math.ceil(len(problem.train) / settings.batch_size)


def trained(
    design: RBMLayer, rows: Rows, schedule: Schedule, problem: Problem, context: Context
) -> RBMLayer:
    """Trains an RBM like the unbuilt `design`, in a resumable stage that has the design's name.

    What it returns belongs to no distribution strategy.
    """
    name, sample = design.name, rows.sample(2000)
    updates = min(schedule.updates, most_updates(problem))
    # An epoch is a share of the updates, because few rows would make for thousands of checkpoints.
    epochs = min(_EPOCHS, math.ceil(updates / 100))
    order = np.random.default_rng(problem.settings.seed).permutation(len(rows))
    rows = rows.subset(np.resize(order, updates // epochs * schedule.batch_size))
    with context.strategy.scope():
        model = RBMModel(RBMLayer.from_config(design.get_config()), name=name)
        model.build((None, *sample.shape[1:]))
        model.rbm.adapt(sample)
        rate = keras.optimizers.schedules.PolynomialDecay(schedule.rate, updates, 0.0)
        model.compile(keras.optimizers.Adam(rate, name="adam"))
    if rows.has_gaps and model.rbm.chains is not None:
        # Persistent chains need whole rows, so the machine draws their gaps itself as it learns.
        rows = rows.then(lambda batch, key: draw_gaps([model.rbm], key, batch, _GAP_SWEEPS))
    fit_resumably(
        model,
        rows,
        folder=context.checkpoint_dir and context.checkpoint_dir / name,
        callbacks=[StopOnFailure(name=f"The {name} machine"), *context.callbacks(name)],
        epochs=epochs,
        batch_size=schedule.batch_size,
        jit_compile=repays_xla(model, epochs * schedule.passes, len(rows), schedule.batch_size),
        verbose=0,
    )
    design.build((None, *sample.shape[1:]))
    design.set_weights(model.rbm.get_weights())
    return design
