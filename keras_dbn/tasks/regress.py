"""Predicting one or more quantities."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor

from keras_dbn import figures
from keras_dbn.columns import is_labelled
from keras_dbn.encoding import Quantities
from keras_dbn.encoding.quantities import as_quantities
from keras_dbn.export import model_outputs
from keras_dbn.models import DBN
from keras_dbn.serving import Tensors
from keras_dbn.tasks.linear import ridge
from keras_dbn.tasks.task import Fitted, Measures, Sample
from keras_dbn.tasks.with_targets import Supervised
from keras_dbn_settings import ONLY_FOR_CLASSIFIERS, Anomalies, Finetuning, Recommending, names_in


class Regress(Supervised):
    name = "regress"
    title = "Regression"
    baseline_titles = {
        "trees": "Boosted trees",
        "linear": "Ridge regression",
        "trivial": "Always the mean",
    }
    unused_settings = names_in(Anomalies, Recommending) | ONLY_FOR_CLASSIFIERS | {"loss"}
    answer = "value"
    test_outputs = ("value", "lower", "upper")
    loss_is_per = "standardised target"
    has_classes = False
    image_optimizer = "adam"

    def fit_targets(self, y: np.ndarray, rows: np.ndarray) -> Quantities:
        return Quantities.fit(y[rows])

    def all_widths(self, widths: list[int], targets: Quantities) -> list[int]:
        return [*widths, targets.count]

    def network(self, dbn: DBN, targets: Any, settings: Finetuning, **options: Any) -> keras.Model:
        return dbn.to_regressor(targets.count, **options)

    def outputs(self, fitted: Fitted, inputs: Tensors, visible: tf.Tensor) -> Tensors:
        outputs = model_outputs(fitted.model, visible)
        values = {"value": outputs["value"]}
        if fitted.intervals:  # Format 1 has none.
            values["lower"], values["upper"] = fitted.intervals.around(outputs["value"])
        return outputs | {name: fitted.targets.decode(each) for name, each in values.items()}

    def schema(self, fitted: Fitted) -> dict[str, Any]:
        own = {"intervals": dataclasses.asdict(fitted.intervals)} if fitted.intervals else {}
        return super().schema(fitted) | own

    def as_matrix(self, targets: Quantities, y: np.ndarray) -> np.ndarray:
        return y

    def linear(self, targets: Any, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if len(x) == 1:
            return np.zeros((x.shape[1], targets.count)), y[0]
        model = ridge(x, y)
        return np.atleast_2d(model.coef_).T, np.ravel(model.intercept_)

    def activated(self, values: np.ndarray) -> np.ndarray:
        return values

    def loss(self, values: np.ndarray, y: np.ndarray) -> float:
        return metrics.mean_squared_error(y, values)

    def _decoded(self, targets: Quantities, outputs: np.ndarray) -> np.ndarray:
        return targets.decode(outputs).numpy()

    def _measures(self, targets: Quantities, answers: np.ndarray, y: np.ndarray) -> Measures:
        truth = as_quantities(y)
        squared = metrics.mean_squared_error(truth, answers, multioutput="raw_values")
        return {
            "rmse": squared.mean() ** 0.5,
            **({"rmse_by_target": (squared**0.5).tolist()} if targets.count > 1 else {}),
            "mae": metrics.mean_absolute_error(truth, answers),
            "r2": metrics.r2_score(truth, answers) if truth.var(axis=0).all() else np.nan,
        }

    def measures(self, fitted: Fitted, sample: Sample) -> Measures:
        found = super().measures(fitted, sample)
        if found and "lower" in sample.outputs:
            sample = sample.subset(np.flatnonzero(is_labelled(sample.y)))
            truth = as_quantities(sample.y).reshape(sample.outputs["lower"].shape)
            is_inside = (sample.outputs["lower"] <= truth) & (truth <= sample.outputs["upper"])
            found["interval_coverage"] = is_inside.mean()
        return found

    def error(self, targets: Quantities, answers: np.ndarray, y: np.ndarray) -> float:
        # Otherwise, of several targets only the one with the largest numbers would count.
        unit = targets.spreads[0] if targets.count == 1 else 1
        return unit * float(np.sqrt(np.square(targets.encode(answers) - y, dtype=float).mean()))

    def error_title(self, targets: Quantities) -> str:
        return "RMSE" if targets.count == 1 else "RMSE of the standardised targets"

    def trees(self, targets: Any, x: np.ndarray, y: np.ndarray, **options: Any) -> Callable:
        models = [HistGradientBoostingRegressor(**options).fit(x, column) for column in y.T]
        return lambda rows: np.column_stack([model.predict(rows) for model in models])

    def trees_per_round(self, targets: Quantities) -> int:
        return targets.count

    def charts(self, fitted: Fitted, test: Sample) -> Iterator[figures.Chart]:
        test = test.subset(np.flatnonzero(is_labelled(test.y)))
        names = fitted.target_names or None
        yield figures.residual_chart(as_quantities(test.y), test.outputs[self.answer], names)
        yield from super().charts(fitted, test)

    def _colouring(self, fitted: Fitted, y: Any) -> dict[str, Any]:
        return {"values": as_quantities(y)[:, 0], "name": (*fitted.target_names, "value")[0]}
