"""Runs that train a recommender."""

from pathlib import Path
from typing import Any

from keras_dbn import data
from keras_dbn.pipeline import Context
from keras_dbn.recommender.measuring import check_size, fit_and_score
from keras_dbn.runs.fingerprints import fingerprint
from keras_dbn.runs.loading import RECOMMENDER_FILE
from keras_dbn.runs.record import Choices
from keras_dbn.runs.results import Results, history_frame
from keras_dbn.tasks import Recommend
from keras_dbn_settings import Settings


class RatingsRun:
    """Reads the ratings. `columns` are `read_ratings`'s column arguments."""

    task = Recommend()

    def __init__(
        self,
        settings: Settings,
        options: data.ReadOptions,
        dataset: str,
        test_dataset: str | None,
        **columns: Any,
    ) -> None:
        self._train = data.read_ratings(dataset, options=options, **columns)
        check_size(self._train, settings)
        self._test = None
        if test_dataset is not None:
            self._test = data.read_ratings(test_dataset, options=options, **columns)
        self.name, self.settings, self.notes = self._train.name, settings, [*self._train.notes]

    def fingerprint(self) -> str:
        return fingerprint(self._train.frame, self._test and self._test.frame)

    def choices(self) -> Choices:
        return Choices(self.settings, None, self.notes)

    def train(self, context: Context) -> None:
        with context.strategy.scope():
            self._result = fit_and_score(
                self._train,
                self._test,
                self.settings,
                callbacks=context.callbacks,
                checkpoint_dir=context.checkpoint_dir,
            )
        self.model = self._result.recommender

    def save(self, run_dir: Path) -> None:
        self.model.save(run_dir / RECOMMENDER_FILE)

    def results(self) -> Results:
        result, history = self._result, history_frame(self.model.histories)
        return Results(
            self.name,
            self.task,
            result.metrics,
            history,
            list(dict.fromkeys([*self.notes, *result.notes])),
            predictions=result.predictions,
            charts=self.task.charts(result.predictions, history, self.settings),
        )
