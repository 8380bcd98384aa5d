"""Forecasts from rolling origins, and their errors."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_dbn.forecasting.features import in_chunks
from keras_dbn.forecasting.forecaster import ANSWERS, Forecaster, answer_table
from keras_dbn.forecasting.layout import TIME, Layout
from keras_dbn.forecasting.series_problem import SeriesProblem


@dataclasses.dataclass(frozen=True)
class Backtest:
    """The truth and the answers, as (origins, targets, steps), with each origin's place."""

    truth: np.ndarray
    answers: dict[str, np.ndarray]
    positions: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, forecaster: Forecaster, problem: SeriesProblem) -> Self:
        grid, origins = problem.whole, problem.origins
        chunks = [
            forecaster.answers(each, forecaster.expect(each))
            for _, each in in_chunks(grid, origins)
        ]
        answers = {name: np.concatenate([each[name] for each in chunks]) for name in ANSWERS}
        return cls(grid.futures(origins), answers, grid.positions[origins], grid.names[origins])

    @property
    def coverage(self) -> float:
        is_inside = (self.answers["lower"] <= self.truth) & (self.truth <= self.answers["upper"])
        return float(is_inside.sum() / (~np.isnan(self.truth)).sum())

    def measures(self, values: np.ndarray) -> dict[str, Any]:
        """Scores forecasts on each step that has a truth. Several targets pool their units."""
        errors = np.ma.masked_where(np.isnan(self.truth), values - self.truth)
        squares = errors**2
        measures: dict[str, Any] = {
            "rmse": float(np.sqrt(squares.mean())),
            "mae": float(abs(errors).mean()),
        }
        by_target, by_step = (np.ma.sqrt(squares.mean(axis=axes)) for axes in ((0, 2), (0, 1)))
        if len(by_target) > 1 and by_target.count() == len(by_target):
            measures["rmse_by_target"] = by_target.tolist()
        # The list ends before the first step that no test row reaches.
        reached = np.append(np.ma.getmaskarray(by_step), True).argmax()
        return measures | {"rmse_by_step": by_step[:reached].tolist()}

    def table(self, layout: Layout) -> pd.DataFrame:
        """Returns a row for each origin and each step after it that has a truth."""
        rows, steps = np.nonzero(~np.isnan(self.truth).all(axis=1))
        origin, time = (
            layout.clock.as_column(layout.clock.times(self.positions[rows] + ahead).numpy())
            for ahead in (0, steps + 1)
        )
        values = {
            name: each[rows, :, steps]
            for name, each in ({"truth": self.truth} | self.answers).items()
        }
        return answer_table(
            layout, self.names[rows], {"origin": origin, "step": steps + 1, TIME: time}, values
        )
