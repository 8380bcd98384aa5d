"""Continuing a series. The `forecasting` package does the work."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from keras_dbn import figures
from keras_dbn.forecasting.layout import Layout
from keras_dbn.tasks.task import Task
from keras_dbn_settings import ALL_SETTINGS, Forecasting, names_in

_MOST_PANELS = 4


class Forecast(Task):
    name = "forecast"
    title = "Forecaster"
    baseline_titles = {
        "persistence": "The last value",
        "seasonal": "The value a season before",
        "linear": "Ridge on the lags",
        "trees": "Boosted trees",
    }
    unused_settings = (
        ALL_SETTINGS
        - names_in(Forecasting)
        - {"task", "seed", "test_fraction", "group_column", "figure_format"}
        - {"ignore_columns", "categorical_columns", "numeric_columns"}
        - {"hidden_units", "batch_size", "pretrain_epochs", "pretrain_rate"}
    )

    def model_title(self, history: pd.DataFrame) -> str:
        return "Conditional RBM" + ", linear path only" * history.empty

    def charts(
        self, predictions: pd.DataFrame, layout: Layout, metrics: Mapping[str, Any]
    ) -> Iterator[figures.Chart]:
        """Yields the figures of the test rows, for the first few series and targets."""
        series = (
            predictions.groupby(predictions.columns[0]) if layout.group else [("", predictions)]
        )
        panels = {}
        for (name, rows), _ in zip(series, range(_MOST_PANELS), strict=False):
            for target in layout.targets:
                suffix = f"_{target}" * (len(layout.targets) > 1)
                own = {each + suffix: each for each in ("truth", "value", "lower", "upper")}
                title = f"{target}, {layout.group} {name}" if layout.group else target
                panels[title] = rows.rename(columns=own)
        count = len(series) * len(layout.targets)
        yield figures.forecast_chart(dict(list(panels.items())[:_MOST_PANELS]), count)
        errors = {"Ours": metrics["test_rmse_by_step"]}
        for rival, title in self.baseline_titles.items():
            errors[title] = metrics.get(f"baseline_{rival}_rmse_by_step")
        if len(errors["Ours"]) > 1:
            yield figures.step_error_chart({who: each for who, each in errors.items() if each})
