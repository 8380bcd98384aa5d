"""The trivial and the linear model that each result is set beside."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from threadpoolctl import threadpool_limits

from keras_dbn.encoding import Quantities
from keras_dbn.pipeline.measures import squared_error
from keras_dbn.training import Rows


def affordable(rows: np.ndarray, width: int) -> np.ndarray:
    """Returns as many of the rows as a linear model is fitted to in a few seconds."""
    count = 10_000 if width <= 1000 else 2000
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


def as_matrix(rows: Rows) -> np.ndarray:
    return np.concatenate([np.reshape(chunk, (len(chunk), -1)) for chunk in rows.chunks()])


def logistic_regression(x: np.ndarray, y: np.ndarray, iterations: int = 100) -> LogisticRegression:
    """Returns the model as far as these iterations take it."""
    # The solver alternates between thread pools, each of which spins while another one works.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(category=ConvergenceWarning, action="ignore"),
    ):
        return LogisticRegression(max_iter=iterations).fit(x, y)


def ridge(x: np.ndarray, y: np.ndarray) -> RidgeCV:
    return RidgeCV(np.logspace(-3, 3, 7)).fit(x, y)


def standard_error(values: np.ndarray) -> float:
    return float(values.std() / np.sqrt(max(1, len(values) - 1)))


def answers(targets: Any, x: np.ndarray, y: np.ndarray, test: Rows) -> dict[str, np.ndarray]:
    """Returns the answers of a constant and of a linear model on the visible units."""

    def on_test(predict: Callable) -> np.ndarray:
        chunks = (np.nan_to_num(chunk).reshape(len(chunk), -1) for chunk in test.chunks())
        return np.concatenate([predict(chunk) for chunk in chunks])

    x = np.nan_to_num(x)
    if isinstance(targets, Quantities):
        found: dict[str, np.ndarray] = {"trivial": np.zeros((len(test), y.shape[1]))}
        if len(x) > 1:
            found["linear"] = on_test(ridge(x, np.nan_to_num(y)).predict)
        return {name: targets.decode(values).numpy() for name, values in found.items()}
    shares = np.bincount(y, minlength=len(targets.values)) / len(y)
    found = {"trivial": np.tile(shares, (len(test), 1))}
    if np.count_nonzero(shares) > 1:
        model = logistic_regression(x, y)
        found["linear"] = np.zeros_like(found["trivial"])
        found["linear"][:, model.classes_] = on_test(model.predict_proba)
    return found


def reconstruction_errors(known: np.ndarray, test: Rows, width: int) -> dict[str, float]:
    """Returns the errors of the mean row and, under a narrow code, of as many principal axes."""
    mean = np.nan_to_num(pd.DataFrame(known).mean().to_numpy())
    found = {
        "baseline_trivial_squared_error": squared_error(test, lambda x: mean.reshape(x.shape[1:]))
    }
    if width < min(known.shape):
        pca = PCA(width, random_state=0).fit(np.where(np.isnan(known), mean, known))

        def project(x: tf.Tensor) -> np.ndarray:
            flat = np.reshape(x, (len(x), -1))
            codes = pca.transform(np.where(np.isnan(flat), mean, flat))
            return pca.inverse_transform(codes).reshape(x.shape)

        found["baseline_linear_squared_error"] = squared_error(test, project)
    return {name: float(value) for name, value in found.items()}
