"""Spreading a few labels to the unlabelled rows that lie near them in the stack's features."""

import dataclasses
import functools

import numpy as np
import scipy.sparse
import tensorflow as tf
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph

from keras_dbn.layers import RBMLayer
from keras_dbn.models import DBN
from keras_dbn.models.members import NO_FOLD
from keras_dbn.pipeline.problem import Problem
from keras_dbn.tasks import Classify
from keras_dbn.tasks.linear import logistic_regression

_MOST_ROWS = 100_000  # The neighbour search takes time in the square of the rows.
_MOST_TABLE_LABELS = 20  # For each class. With more, spreading made members overconfident.
_DIMENSIONS = 64
_REGIONS = 7  # Along each side of an image.
_WHITENING = 0.5  # Without it, the slant and thickness of strokes decide who is a neighbour.
_NEIGHBOURS = 8
_STEPS = 100
_RETAINED = 0.99  # The share of its neighbours' scores that a row takes on in each step.
_FOLDS = 5
_CONFIDENT = 0.8  # The share of each class's spread labels that is trained on.


def with_spread_labels(problem: Problem, dbn: DBN) -> tuple[Problem, list[str]]:
    """Adds model-labelled rows to a classification in which most rows have no label.

    This is label spreading (Zhou et al., 2004). It is used only if, cross-validated on the given
    labels, it does at least as well as a linear model of the same features.
    """
    settings, known = problem.settings, problem.labelled
    unknown = np.setdiff1d(problem.train, known)
    if not (isinstance(problem.task, Classify) and settings.spread_labels):
        return problem, []
    if len(unknown) < max(len(known), 10 * _NEIGHBOURS) or 2 * len(known) > _MOST_ROWS:
        return problem, []
    if settings.members > 1 and len(known) >= _MOST_TABLE_LABELS * len(problem.targets.values):
        return problem, []
    generator = np.random.default_rng(settings.seed)
    unknown = np.sort(generator.permutation(unknown)[: _MOST_ROWS - len(known)])
    rows = problem.visible.subset(np.concatenate([known, unknown]))
    describe = functools.partial(_filter_energies, dbn.rbms[0]) if settings.convolutions else dbn
    features = np.concatenate([np.asarray(describe(chunk)) for chunk in rows.chunks()])
    labels, classes = problem.y[known], len(problem.targets.values)
    graph = _graph(features, settings.seed, _WHITENING if settings.convolutions else 0)

    fold = np.empty(len(known), int)
    fold[np.argsort(labels, kind="stable")] = np.arange(len(known)) % _FOLDS
    spread_right = linear_right = 0
    for held in (fold == number for number in np.unique(fold)):
        if len(set(labels[~held])) < 2:
            continue
        guesses = _spread(graph, np.where(held, -1, labels), classes).argmax(axis=1)
        spread_right += np.sum(guesses[: len(known)][held] == labels[held])
        given = features[: len(known)]
        linear = logistic_regression(given[~held], labels[~held], iterations=1000)
        linear_right += np.sum(linear.predict(given[held]) == labels[held])
    tested = (
        f"cross-validated on the {len(known):,} labels, it got {spread_right} right and a linear "
        f"model {linear_right}"
    )
    if spread_right < linear_right:
        return problem, [f"Labels were not spread to the unlabelled rows: {tested}."]

    scores = _spread(graph, labels, classes)[len(known) :]
    confident = _confident(scores)
    y = problem.y.copy()
    y[unknown[confident]] = scores[confident].argmax(axis=1)
    note = (
        f"{confident.sum():,} more rows are model-labelled by spreading labels to similar rows: "
        f"{tested}. `spread_labels=False` switches it off."
    )
    taught = dataclasses.replace(problem, y=y, labelled=np.union1d(known, unknown[confident]))
    if len(problem.judges) and not len(problem.validation):
        # A fold's labels have spread to their neighbours, so it can no longer validate.
        epochs, share = settings.finetune_epochs, len(known) / len(taught.labelled)
        if settings.patience:  # The epochs were a limit for the few labels.
            epochs = max(min(epochs, 10), round(epochs * share))
        settings = dataclasses.replace(settings, finetune_epochs=epochs, patience=0)
        folds = np.full_like(problem.folds, NO_FOLD)
        taught = dataclasses.replace(taught, settings=settings, folds=folds, judges=known[:0])
    return taught, [note]


def _filter_energies(rbm: RBMLayer, rows: tf.Tensor) -> tf.Tensor:
    """Returns how strongly each filter responds in each region of an image, or in a whole signal.

    The lowest layer's tell classes apart best. The root keeps the strongest from ruling.
    """
    maps = tf.abs(tf.cast(rbm.call(rows), tf.float32))
    if len(maps.shape) == 3:
        return tf.sqrt(tf.reduce_mean(maps, axis=1))
    regions = tf.image.resize(maps, np.minimum(maps.shape[1:3], _REGIONS), antialias=True)
    return tf.reshape(tf.sqrt(regions), (len(rows), -1))


def _graph(features: np.ndarray, seed: int, whitening: float) -> scipy.sparse.csr_matrix:
    """Returns the normalised graph that joins each row to those at the smallest angles from it."""
    reduced = PCA(min(_DIMENSIONS, *features.shape), random_state=seed).fit_transform(features)
    reduced /= (reduced.std(axis=0) + 1e-12) ** whitening
    reduced /= np.linalg.norm(reduced, axis=1, keepdims=True) + 1e-12
    graph = kneighbors_graph(reduced, _NEIGHBOURS)
    graph = graph + graph.T
    scaling = scipy.sparse.diags(np.asarray(graph.sum(axis=1)).ravel() ** -0.5)
    return (scaling @ graph @ scaling).tocsr().astype("float32")


def _spread(graph: scipy.sparse.csr_matrix, labels: np.ndarray, classes: int) -> np.ndarray:
    """Returns class shares for each row, from the first rows' labels. A label of -1 is unknown."""
    sources = np.zeros((graph.shape[0], classes), "float32")
    sources[np.flatnonzero(labels >= 0), labels[labels >= 0]] = 1
    scores = sources
    for _ in range(_STEPS):
        scores = _RETAINED * (graph @ scores) + sources
    # Scale the classes until they claim the rows in the labels' shares.
    for _ in range(20):
        scores = scores * sources.sum(axis=0) / (scores.sum(axis=0) + 1e-20)
        scores /= scores.sum(axis=1, keepdims=True) + 1e-20
    return scores


def _confident(scores: np.ndarray) -> np.ndarray:
    guesses, confidence = scores.argmax(axis=1), scores.max(axis=1)
    chosen = confidence > 0  # No label reaches some parts of a graph.
    for guess in np.unique(guesses):
        same = guesses == guess
        chosen[same] &= confidence[same] >= np.quantile(confidence[same], 1 - _CONFIDENT)
    return chosen
