"""Runs that train a forecaster."""

import dataclasses
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from keras_dbn import data, figures
from keras_dbn.columns import Column
from keras_dbn.columns.names import listed
from keras_dbn.errors import InputError
from keras_dbn.forecasting.backtest import Backtest
from keras_dbn.forecasting.forecasting_rbm import Trainer
from keras_dbn.forecasting.jumps import jump_warnings
from keras_dbn.forecasting.learning_series import Outcome
from keras_dbn.forecasting.rivals import rival_forecasts
from keras_dbn.forecasting.series_problem import SeriesProblem, choose_layout
from keras_dbn.pipeline import Context
from keras_dbn.runs.fingerprints import fingerprint
from keras_dbn.runs.loading import FORECASTER_FILE
from keras_dbn.runs.record import Choices
from keras_dbn.runs.results import Results, history_frame
from keras_dbn.tasks import Forecast
from keras_dbn_settings import Settings


def read_series(source: str, options: data.ReadOptions, like: Any = None) -> data.Examples:
    """Reads a table, in which an empty row is a step with no value."""
    options = dataclasses.replace(options, keep_empty_rows=True)
    examples = data.load(source, options=options, like=like)
    if examples.columns is None:
        raise InputError(f"A forecast needs a table, such as a CSV file, which {source} is not.")
    return examples


class SeriesRun:
    """Reads the series and holds out their latest rows, before any training."""

    task = Forecast()

    def __init__(
        self,
        settings: Settings,
        options: data.ReadOptions,
        dataset: str,
        test_dataset: str | None,
        target: list[str] | None,
    ) -> None:
        examples = read_series(dataset, options)
        self._table, self._test = examples.x, None
        layout = choose_layout(self._table, examples.columns or {}, target, settings)
        if layout.group:  # A later series may have a name that is no number.
            columns = layout.columns | {layout.group: Column("text")}
            layout = dataclasses.replace(layout, columns=columns)
            self._table = read_series(dataset, options, columns).x
        if test_dataset is not None:
            self._test = read_series(test_dataset, options, layout.columns).x
        self._problem = SeriesProblem.of(layout, self._table, self._test, settings)
        grid = self._problem.train
        self.settings = dataclasses.replace(settings, horizon=grid.horizon, lags=grid.lags)
        self.name, self.notes = examples.name, [*examples.notes, *self._problem.notes]

    def fingerprint(self) -> str:
        return fingerprint(self._table, self._test)

    def choices(self) -> Choices:
        return Choices(self.settings, None, self.notes)

    def train(self, context: Context) -> None:
        problem = self._problem
        trainer = Trainer(
            self.settings, context.callbacks, context.checkpoint_dir, context.strategy
        )
        outcome = Outcome.fit(
            self.task.name, problem.layout, problem.train, problem.season, trainer
        )
        self._measured, self._histories = outcome, trainer.histories
        if self._is_refitted:
            outcome = outcome.refit(problem.whole, problem.origins, trainer)
        self.model = outcome.forecaster

    def save(self, run_dir: Path) -> None:
        self.model.save(run_dir / FORECASTER_FILE)

    def results(self) -> Results:
        problem, metrics, predictions = self._problem, dict[str, Any](), None
        # The epochs' reconstruction error is not drawn: it may rise as the forecasts improve.
        charts: Iterable[figures.Chart] = ()
        if len(problem.origins):
            test = Backtest.of(self._measured.forecaster, problem)
            ours = test.measures(test.answers["value"]) | {"interval_coverage": test.coverage}
            metrics = {f"test_{name}": value for name, value in ours.items()}
            grids = (problem.train, problem.whole, problem.origins)
            for who, values in rival_forecasts(
                *grids, problem.layout.clock, problem.season
            ).items():
                metrics |= {
                    f"baseline_{who}_{name}": each for name, each in test.measures(values).items()
                }
            predictions = test.table(problem.layout)
            charts = self.task.charts(predictions, problem.layout, metrics)
        return Results(
            self.name,
            self.task,
            metrics,
            history_frame(self._histories),
            [*self.notes, *self._findings()],
            warnings=[*jump_warnings(problem.whole, problem.layout)],
            predictions=predictions,
            target_names=problem.layout.targets,
            charts=charts,
            uses_stack=self._measured.share > 0,
        )

    @property
    def _is_refitted(self) -> bool:
        return self._test is None and len(self._problem.origins) > 0

    def _findings(self) -> Iterator[str]:
        outcome = self._measured
        for target, smoother in zip(
            self.model.layout.targets, outcome.forecaster.features.smoothers, strict=True
        ):
            form = {0.0: "The logarithm of ", 0.5: "The square root of "}.get(smoother.power, "")
            indices = ", divided by seasonal indices," * (len(smoother.indices) > 1)
            parts = ", ".join(smoother.variogram.parts)
            yield f"{form}{target!r}{indices} is smoothed with the parts: {parts}."
        if outcome.penalties:
            yield f"The linear path gains from {listed([*outcome.penalties], 20)}."
        if outcome.share:
            yield f"The hidden units gained on validation rows, and count {outcome.share:.0%}."
        else:
            yield "Validation rows show no sure gain from hidden units, so they are switched off."
        if self._is_refitted:
            yield "After measuring, the model was fitted again with the test rows, for the export."
