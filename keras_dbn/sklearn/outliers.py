"""The estimator that says which rows are strange."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from keras_dbn import pipeline
from keras_dbn.pipeline.density_machine import has_density
from keras_dbn.sklearn.estimator import DBNEstimator
from keras_dbn.sklearn.parameters import with_arguments
from keras_dbn.tasks import Unsupervised
from keras_dbn.tasks.alarm import DENSITY
from keras_dbn_settings import Settings

_BRIEF_UPDATES = 500


@with_arguments(without=["labeled_rows", *Unsupervised.unused_settings])
class DBNOutlierDetector(OutlierMixin, DBNEstimator):
    """Learns what normal rows are like, and scores others, in place of `IsolationForest`.

    `X` is an array, images, a sparse matrix or a data frame, unscaled and with any gaps. It may
    hold a few anomalies. `fitted_.outputs(X)["anomaly_reason"]` names each row's oddest column.

    Attributes:
        offset_: The `score_samples` below which a row is flagged.
    """

    _jobs = (DENSITY,)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Trains on `X` alone, and sets the threshold by `false_alarm_rate`."""
        self._fit(X, None, Unsupervised.name)
        assert self.fitted_.alarm is not None
        # The export compares in float32.
        self.offset_ = -float(np.float32(self.fitted_.alarm.threshold))
        return self

    def score_samples(self, X: Any) -> np.ndarray:
        """Returns minus the `anomaly_score`, so lower is stranger."""
        inputs = self._inputs(X)
        return -self.fitted_.outputs(inputs, keep=["anomaly_score"])["anomaly_score"].astype(float)

    def decision_function(self, X: Any) -> np.ndarray:
        """Returns `score_samples` minus `offset_`, which is negative for a flagged row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Returns -1 for a strange row, and 1 for a normal one."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _problem(self, x: Any, y: np.ndarray | None, settings: Settings) -> pipeline.Problem:
        """Trains the stack only briefly where the scores do not come from it."""
        problem = super()._problem(x, y, settings)
        if not has_density(problem.encoder) or settings.pretrain_epochs is not None:
            return problem
        chosen = problem.settings
        epochs = math.ceil(_BRIEF_UPDATES * chosen.batch_size / len(problem.train))
        brief = dataclasses.replace(
            chosen,
            pretrain_epochs=[min(epochs, each) for each in chosen.pretrain_epochs],
            gibbs_steps=settings.gibbs_steps or 1,
        )
        return dataclasses.replace(problem, settings=brief)
