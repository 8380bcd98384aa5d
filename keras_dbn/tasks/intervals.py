"""Intervals around a regressor's answers, from its errors on rows that it has not learned."""

import dataclasses
from typing import Self

import numpy as np
import tensorflow as tf

COVERAGE = 0.9
_ROWS_PER_KNOT = 200
_MOST_KNOTS = 10


@dataclasses.dataclass(frozen=True)
class Intervals:
    """How far the truth may lie under and over an answer, by the answer's size.

    Each list has a row for each knot and a column for each target, in standardised units.
    """

    knots: list[list[float]]
    under: list[list[float]]
    over: list[list[float]]

    @classmethod
    def fit(cls, answers: np.ndarray, truth: np.ndarray, scatter: np.ndarray | float = 0.0) -> Self:
        """Takes the errors' quantiles among similar answers (split conformal prediction).

        `scatter` is how much lower the squared error of the model is than that of these answers.
        """
        squared = np.mean(np.square(truth - answers), axis=0) + 1e-30
        shrunk = (truth - answers) * np.sqrt(np.clip(1 - scatter / squared, 0.5, 1))
        order = np.argsort(answers, axis=0, kind="stable")
        count = int(np.clip(len(answers) // _ROWS_PER_KNOT, 1, _MOST_KNOTS))
        sizes, errors = (
            np.array_split(np.take_along_axis(each.astype(float), order, 0), count)
            for each in (answers, shrunk)
        )
        tails = [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2]
        # Weibull's quantile is the one that a new row falls under with just that probability.
        low, high = np.stack([np.quantile(each, tails, 0, method="weibull") for each in errors], 1)
        knots = np.array([np.median(each, axis=0) for each in sizes])
        return cls(knots.tolist(), (-low).clip(0).tolist(), high.clip(0).tolist())

    def around(self, answers: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the lower and the upper ends for standardised answers, (rows, targets)."""
        knots = np.array(self.knots, "float32")
        passed = (answers[:, None] - knots[:-1]) / np.diff(knots, axis=0).clip(1e-6)
        passed = tf.clip_by_value(passed, 0, 1)
        under, over = (
            at[0] + tf.reduce_sum(passed * np.diff(at, axis=0), axis=1)
            for at in np.array([self.under, self.over], "float32")
        )
        return answers - tf.maximum(under, 0), answers + tf.maximum(over, 0)
