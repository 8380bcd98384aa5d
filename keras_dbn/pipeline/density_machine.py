"""Fitting the machine that scores anomalies.

Its weights follow from k-means in closed form. Going on by score matching finds no more anomalies.
"""

import contextlib
from collections.abc import Callable

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.cluster.vq import vq
from scipy.stats import norm, percentileofscore
from sklearn.covariance import ledoit_wolf
from sklearn.neighbors import NearestNeighbors

from keras_dbn.encoding import Encoder
from keras_dbn.errors import InputError
from keras_dbn.pipeline.extra_machines import has_columns
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.splitting import splitter
from keras_dbn.pipeline.stages import Context
from keras_dbn.pipeline.visible import input_chunks
from keras_dbn.tasks.density import KNOTS, Density, interpolated
from keras_dbn.tasks.mixture import Clusters, Mixtures

_MOST_UNITS = 1000  # The covariance has the square of this.
_MOST_ROWS = 10_000
_MOST_CLUSTERS = 512
_GROUPS = 3  # Runs of k-means, whose chance differences average out.
_BLUR = 3  # A cluster's variance over that of its rows. Overlapping clusters average out noise.
_LONELY_SHARE = 0.02
_LEAST_VARIANCE = 1e-4
_LEAST_SPREAD = 0.2  # In nats. Rows of few different values may all have one free energy.


def has_density(encoder: Encoder) -> bool:
    return has_columns(encoder) and encoder.width <= _MOST_UNITS


def train_density(problem: Problem, context: Context) -> Density | None:
    """Fits to the training rows, so that the validation rows can set the threshold."""
    encoder, seed = problem.encoder, problem.settings.seed
    if not has_density(encoder):
        return None
    rows = np.random.default_rng(seed).permutation(problem.train)[:_MOST_ROWS]
    is_held = _held_from_pilot(problem, rows)
    chunks = input_chunks(problem.x, encoder, rows)
    values = np.concatenate([encoder.encode(inputs) for inputs in chunks], dtype=float)
    knots = np.stack([_normal_scores(unit) for unit in values.T], axis=1)
    ranks = interpolated(values, *knots).numpy()
    views = [(values, _whitening), (values, _main_axes), (ranks, _whitening)]
    fits = [_fitted(seen, project, is_held) for seen, project in views]
    density = Density(encoder.width, [list(view.sizes) for view, _ in fits], name="density")
    for own, (view, _) in zip(density.views, fits, strict=True):
        own.set_weights(view.get_weights())
    medians, highs = np.quantile([energies for _, energies in fits], [0.5, 0.9], axis=1)
    density.knots.assign(knots)
    density.medians.assign(medians)
    density.spreads.assign(np.maximum(highs - medians, _LEAST_SPREAD))
    return density


def _held_from_pilot(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Marks a fifth of the shuffled rows or, as rows in order are judged later, the latest."""
    if problem.settings.split == "ordered":
        with contextlib.suppress(InputError):  # The times may allow no such cut.
            split = splitter(problem.task, problem.x, None, problem.settings)
            return np.isin(rows, split(1 / 5, rows=np.sort(rows)).held)
    return np.arange(len(rows)) < len(rows) / 5


def _normal_scores(unit: np.ndarray) -> np.ndarray:
    """Returns quantiles of a unit, above their normal scores. A unit of 0 or 1 stays as it is."""
    values = unit[~np.isnan(unit)]
    if np.isin(values, (0, 1)).all():
        return np.tile(np.linspace(0, 1, KNOTS), (2, 1))
    reach = norm.ppf(1 - 0.5 / len(values))
    knots = np.quantile(values, norm.cdf(np.linspace(-reach, reach, KNOTS)), method="nearest")
    return np.stack([knots, norm.ppf(percentileofscore(values, knots, kind="mean") / 100)])


def _fitted(
    rows: np.ndarray, project: Callable, is_held: np.ndarray
) -> tuple[Mixtures, np.ndarray]:
    """Returns a view's RBM, and the free energies of held rows under a pilot that lacks them.

    Gaps are filled with the mean at first, and then with what the last fit expects there.
    """
    filled = np.where(np.isnan(rows), pd.DataFrame(rows).mean().fillna(0), rows)
    for _ in range(2 if np.isnan(rows).any() else 0):
        filled = _mixtures(filled, project(filled), groups=1).filled(tf.constant(rows)).numpy()
    projection = project(filled)
    pilot = _mixtures(filled if is_held.all() else filled[~is_held], projection, _GROUPS)
    return _mixtures(filled, projection, _GROUPS), pilot.free_energy(
        tf.constant(rows[is_held])
    ).numpy()


def _mixtures(rows: np.ndarray, projection: np.ndarray, groups: int) -> Mixtures:
    rows = rows[~_are_lonely(rows @ projection)]
    found, variances = [], []
    for group in range(groups):
        rows = np.random.default_rng(group).permutation(rows)
        projected = rows @ projection
        centres, members = _k_means(projected, min(_MOST_CLUSTERS, len(rows) // 3))
        freedom = max(1, len(rows) - len(centres)) * projection.any(axis=0).sum()
        variances.append(np.sum((projected - centres[members]) ** 2) / freedom)
        sizes = np.bincount(members)
        kept = sizes >= min(2, sizes.max())  # A cluster of one would be a copy of somebody's row.
        found.append(Clusters(_means(rows, members)[kept], sizes[kept] / sizes[kept].sum()))
    variance = _BLUR * (np.mean(variances) + _LEAST_VARIANCE)
    return Mixtures.of(found, projection / np.sqrt(variance))


def _whitening(rows: np.ndarray) -> np.ndarray:
    """Whitens within broad clusters. Whitening all rows would shrink the space between those."""
    if len(rows) < 2:
        return np.eye(rows.shape[1])
    centres, members = _k_means(rows, min(32, len(rows) // 10))
    covariance, _ = ledoit_wolf(rows - centres[members], assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances + 0.003 * variances.mean() + _LEAST_VARIANCE)


def _main_axes(rows: np.ndarray) -> np.ndarray:
    """Keeps the principal axes that vary more than the average one, and so drops most noise."""
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(rows.T, bias=True)))
    return axes * (variances >= min(variances.mean(), variances.max()))


def _are_lonely(rows: np.ndarray) -> np.ndarray:
    """Marks the rows that are furthest from others, lest anomalies get clusters of their own."""
    others = rows[:1000]
    distances, _ = (
        NearestNeighbors(algorithm="brute").fit(others).kneighbors(rows, min(11, len(others)))
    )
    return distances[:, -1] > np.quantile(distances[:, -1], 1 - _LONELY_SHARE, method="higher")


def _k_means(rows: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the centres, and each row's. They start at the first rows, which are in no order.

    scikit-learn's would move a centre that loses its rows onto the furthest outlier.
    """
    centres = rows[: max(1, count)]
    for _ in range(4):
        members = np.unique(vq(rows, centres)[0], return_inverse=True)[1]
        centres = _means(rows, members)
    return centres, members


def _means(rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    return pd.DataFrame(rows).groupby(members).mean().to_numpy()
