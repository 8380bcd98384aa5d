"""Training the machine that draws rows."""

import json
import math
import warnings

import keras
import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from keras_dbn.encoding.bins import Bins
from keras_dbn.layers import RBMLayer
from keras_dbn.pipeline.extra_machines import Schedule, binned_rows, known_rows, trained, values_of
from keras_dbn.pipeline.label_columns import label_encoder
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.tasks.drawing import DRAWING
from keras_dbn.tasks.drawing_rbm import DrawingRBM
from keras_dbn.tasks.renewed_chains import RenewedChains

_BATCH_SIZE = 128  # And as many chains.
_SWEEPS = 5
_PASSES = 120  # Over a small table. Many more, and the machine begins to copy its rows.
_MOST_CLUSTERS = 64
_CLUSTER_ROWS = 30
_FEWEST_CLUSTER_ROWS = 5


def train_drawing(problem: Problem, context: Context) -> DrawingRBM:
    """Trains by persistent CD, on the columns and any labels."""
    rows, encoder = known_rows(problem), problem.encoder
    values = values_of(problem.x, encoder, rows)
    bins, header = Bins.fit(encoder, values), encoder.value_names
    labels = label_encoder(problem.labels, rows, encoder)
    if problem.labels and labels:
        more = values_of(problem.labels.values, labels, rows)
        values = np.hstack([values, more])
        bins = Bins(bins.columns + Bins.fit(labels, more).columns)
        header = header + labels.value_names
        if problem.labels.columns.keys() >= set(header):
            header = [name for name in problem.labels.columns if name in header]
    replicas = context.strategy.num_replicas_in_sync
    design = RBMLayer(
        128,
        visible=bins.unit_type(),
        sampler=RenewedChains(_SWEEPS, replicas * math.ceil(_BATCH_SIZE / replicas)),
        kernel_regularizer=keras.regularizers.L2(0.1 / len(rows)),
        seed=problem.settings.seed % 2**31,
        name=DRAWING,
    )
    updates = int(np.clip(_PASSES * len(rows) / _BATCH_SIZE, 400, 6000))
    schedule = Schedule(updates=updates, rate=0.03, batch_size=_BATCH_SIZE, passes=_SWEEPS)
    visible = binned_rows(bins, values)
    rbm = trained(design, visible, schedule, problem, context)
    centres, shares = _clusters(rbm.call(visible.sample(10_000)).numpy(), problem.settings.seed)
    labels_config = json.dumps(labels.get_config()) if labels else None
    return DrawingRBM(rbm, bins, centres, shares, labels_config, header, name=DRAWING)


def _clusters(features: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns centres and their shares of the rows. One of very few rows would give them away."""
    count = int(np.clip(len(features) // _CLUSTER_ROWS, 1, _MOST_CLUSTERS))
    # Copies of rows may leave a cluster empty.
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        found = KMeans(count, random_state=seed).fit(features)
    sizes = np.bincount(found.labels_, minlength=count)
    is_kept = sizes >= min(_FEWEST_CLUSTER_ROWS, sizes.max())
    return found.cluster_centers_[is_kept], sizes[is_kept] / sizes[is_kept].sum()
