"""The linear models that each result is set beside."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, RidgeCV
from threadpoolctl import threadpool_limits


def affordable(rows: np.ndarray, width: int) -> np.ndarray:
    """Returns as many of the rows as a linear model is fitted to in a few seconds."""
    count = 10_000 if width <= 1000 else 2000
    return np.sort(np.random.default_rng(0).permutation(rows)[:count])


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
