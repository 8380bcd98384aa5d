"""Setting drawn rows beside real ones, and checking them for copying."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin_min

from keras_dbn.figures.drawn_columns import drawn_chart
from keras_dbn.figures.style import Chart
from keras_dbn.pipeline.extra_machines import known_rows
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.visible import take
from keras_dbn.tasks.drawing import DRAWING

_DRAWN_ROWS = 500
_MOST_REAL_ROWS = 5000


def share_nearer_training(train: np.ndarray, held: np.ndarray, drawn: np.ndarray) -> float:
    """Returns the share of drawn rows whose nearest is a training row. A tie counts half."""
    first, second = (
        pairwise_distances_argmin_min(np.nan_to_num(drawn), np.nan_to_num(real))[1]
        for real in (train, held)
    )
    return float(np.where(np.isclose(first, second, atol=1e-3), 0.5, first < second).mean())


def drawn_charts(problem: Problem, fitted: FittedModel, test: Any) -> Iterator[Chart]:
    """Yields the figure of a model that has a machine to draw with. `test` may be None."""
    if DRAWING not in fitted.machines:
        return
    encoder, generator = fitted.encoder, np.random.default_rng(problem.settings.seed)
    drawn = fitted.sample(_DRAWN_ROWS, seed=problem.settings.seed)
    rows = generator.permutation(known_rows(problem))[:_MOST_REAL_ROWS]
    real, share = take(problem.x, rows), None
    if test is not None:
        count = min(len(rows), test.shape[0])
        held = take(test, generator.permutation(test.shape[0])[:count])
        parts = (real[:count], held, drawn)
        share = share_nearer_training(*(encoder.encode(encoder.inputs(x)).numpy() for x in parts))
    if not isinstance(drawn, pd.DataFrame):
        real, drawn = (encoder.to_frame(x).add_prefix("Column ") for x in (real, drawn))
    elif problem.labels:
        real = pd.concat([real, problem.labels.values.iloc[rows].set_axis(real.index)], axis=1)
    yield drawn_chart(real.rename(columns=str), drawn, share)
