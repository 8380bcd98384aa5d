"""Runs that train a recommender."""

from collections.abc import Callable
from typing import Any

from keras_dbn import data
from keras_dbn.pipeline import Context
from keras_dbn.recommender.measuring import RecommenderResult, check_size, fit_and_score
from keras_dbn.runs.findings import Findings
from keras_dbn.runs.fingerprints import fingerprint
from keras_dbn.runs.job import Product
from keras_dbn.runs.loading import RECOMMENDER_FILE
from keras_dbn.runs.record import Choices
from keras_dbn_settings import Settings


class RatingsTask:
    """Reads the ratings. `columns` are `read_ratings`'s column arguments."""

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

    def train(self, context: Context) -> Callable[[], Product]:
        with context.strategy.scope():
            result = fit_and_score(
                self._train,
                self._test,
                self.settings,
                callbacks=context.callbacks,
                checkpoint_dir=context.checkpoint_dir,
            )
        return lambda: self._product(result)

    def _product(self, result: RecommenderResult) -> Product:
        table, shown = result.predictions, dict[str, Any]()
        if table is not None and {"rating", "predicted"} <= set(table.columns):
            shown = {
                "truth": table["rating"].to_numpy(),
                "predicted": table["predicted"].to_numpy(),
                "like_threshold": self.settings.like_threshold,
            }
        history = result.history.drop(columns="learning_rate", errors="ignore")
        notes = list(dict.fromkeys([*self.notes, *result.notes]))
        findings = Findings(self.name, "recommend", result.metrics, history, notes, **shown)
        model = result.recommender
        return Product(model, lambda run: model.save(run / RECOMMENDER_FILE), findings, table)
