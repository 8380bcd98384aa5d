"""What the jobs without targets share: they are measured by how well they rebuild a row."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from sklearn.decomposition import PCA

from keras_dbn.tasks.task import Fitted, Measures, Sample, StackTask
from keras_dbn.training import Rows


class Rebuilding(StackTask):
    baseline_titles = {"linear": "Principal components", "trivial": "Always the mean"}

    def measures(self, fitted: Fitted, sample: Sample) -> Measures:
        return _squared_error(sample.visible, fitted.model or fitted.dbn.reconstruct)

    def baselines(self, fitted: Fitted, x: np.ndarray, y: Any, test: Sample) -> dict[str, Measures]:
        """Measures the mean row and, under a narrow code, as many principal axes."""
        mean, width = np.nan_to_num(pd.DataFrame(x).mean().to_numpy()), fitted.dbn.rbms[-1].units
        found = {"trivial": _squared_error(test.visible, lambda rows: mean.reshape(rows.shape[1:]))}
        if width < min(x.shape):
            pca = PCA(width, random_state=0).fit(np.where(np.isnan(x), mean, x))

            def project(rows: tf.Tensor) -> np.ndarray:
                flat = np.reshape(rows, (len(rows), -1))
                codes = pca.transform(np.where(np.isnan(flat), mean, flat))
                return pca.inverse_transform(codes).reshape(rows.shape)

            found["linear"] = _squared_error(test.visible, project)
        return found


def _squared_error(rows: Rows, rebuild: Callable) -> Measures:
    """Returns the squared error for each row, summed over its observed units."""
    errors = (np.nansum(np.square(rebuild(each) - each), dtype=float) for each in rows.chunks())
    return {"squared_error": sum(errors) / len(rows)}
