"""Fitting the machine that scores anomalies.

Its weights follow from k-means in closed form. Going on by score matching finds no more anomalies.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy.cluster.vq import vq
from scipy.stats import norm, percentileofscore
from sklearn.covariance import ledoit_wolf
from sklearn.neighbors import NearestNeighbors

from keras_dbn.encoding import Encoder
from keras_dbn.pipeline.extra_machines import has_columns
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.pipeline.visible import input_chunks
from keras_dbn.tasks.density import KNOTS, Density, interpolated
from keras_dbn.tasks.mixture import Mixture

_MOST_UNITS = 1000  # The covariance has the square of this.
_MOST_ROWS = 10_000
_MOST_CLUSTERS = 512
_BLUR = 8  # A cluster's variance over that of its rows. Overlapping clusters average out noise.
_LONELY_SHARE = 0.05
_LEAST_VARIANCE = 1e-4


class _Clusters(NamedTuple):
    centres: np.ndarray
    shares: np.ndarray
    projection: np.ndarray


def has_density(encoder: Encoder) -> bool:
    return has_columns(encoder) and encoder.width <= _MOST_UNITS


def train_density(problem: Problem, context: Context) -> Density | None:
    """Fits to the training rows, so that the validation rows can set the threshold."""
    encoder, seed = problem.encoder, problem.settings.seed
    if not has_density(encoder):
        return None
    rows = np.random.default_rng(seed).permutation(problem.train)[:_MOST_ROWS]
    chunks = input_chunks(problem.x, encoder, rows)
    values = np.concatenate([encoder.encode(inputs) for inputs in chunks], dtype=float)
    knots = np.stack([_normal_scores(unit) for unit in values.T], axis=1)
    by_value = _fitted(values, is_correlated=True)
    by_rank = _fitted(interpolated(values, *knots).numpy(), is_correlated=False)

    density = Density(encoder.width, [len(by_value.shares), len(by_rank.shares)], name="density")
    density.knots.assign(knots)
    density.by_value.place(*by_value)
    density.by_rank.place(*by_rank)
    return density


def _normal_scores(unit: np.ndarray) -> np.ndarray:
    """Returns quantiles of a unit, above their normal scores. A unit of 0 or 1 stays as it is."""
    values = unit[~np.isnan(unit)]
    if np.isin(values, (0, 1)).all():
        return np.tile(np.linspace(0, 1, KNOTS), (2, 1))
    reach = norm.ppf(1 - 0.5 / len(values))
    knots = np.quantile(values, norm.cdf(np.linspace(-reach, reach, KNOTS)), method="nearest")
    return np.stack([knots, norm.ppf(percentileofscore(values, knots, kind="mean") / 100)])


def _fitted(rows: np.ndarray, is_correlated: bool) -> _Clusters:
    """Fills any gaps with the mean at first, and then with what the last fit expects there."""
    gaps = np.isnan(rows)
    found = _clusters(np.where(gaps, pd.DataFrame(rows).mean().fillna(0), rows), is_correlated)
    for _ in range(3 if gaps.any() else 0):
        mixture = Mixture(rows.shape[1], len(found.shares))
        mixture.place(*found)
        found = _clusters(mixture.filled(tf.constant(rows)).numpy(), is_correlated)
    return found


def _clusters(rows: np.ndarray, is_correlated: bool) -> _Clusters:
    projection = _whitening(rows) if is_correlated else np.eye(rows.shape[1])
    rows = rows[~_are_lonely(rows @ projection)]
    projected = rows @ projection
    centres, members = _k_means(projected, min(_MOST_CLUSTERS, len(rows) // 3))
    freedom = max(1, len(rows) - len(centres)) * rows.shape[1]
    variance = np.sum((projected - centres[members]) ** 2) / freedom + _LEAST_VARIANCE
    # A cluster of one would be a copy of somebody's row.
    sizes = np.bincount(members)
    kept = sizes >= min(2, sizes.max())
    shares = sizes[kept] / sizes[kept].sum()
    return _Clusters(_means(rows, members)[kept], shares, projection / np.sqrt(_BLUR * variance))


def _whitening(rows: np.ndarray) -> np.ndarray:
    """Whitens within broad clusters. Whitening all rows would shrink the space between those."""
    centres, members = _k_means(rows, min(32, len(rows) // 10))
    if len(rows) < 2:
        return np.eye(rows.shape[1])
    covariance, _ = ledoit_wolf(rows - centres[members], assume_centered=True)
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances + 0.003 * variances.mean() + _LEAST_VARIANCE)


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
    for _ in range(6):
        members = np.unique(vq(rows, centres)[0], return_inverse=True)[1]
        centres = _means(rows, members)
    return centres, members


def _means(rows: np.ndarray, members: np.ndarray) -> np.ndarray:
    return pd.DataFrame(rows).groupby(members).mean().to_numpy()
