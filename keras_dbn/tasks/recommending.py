"""Predicting ratings and ranking items. The `recommender` package does the work."""

from collections.abc import Iterator

import pandas as pd

from keras_dbn import figures
from keras_dbn.tasks.task import Task
from keras_dbn_settings import ALL_SETTINGS, Recommending, names_in


class Recommend(Task):
    name = "recommend"
    title = "Recommender"
    baseline_titles = {
        "biases": "User and item biases",
        "popularity": "Most popular items",
        "always_like": "Always “like”",
    }
    unused_settings = (
        ALL_SETTINGS
        - names_in(Recommending)
        - {
            *(
                "task",
                "seed",
                "split",
                "test_fraction",
                "hidden_units",
                "batch_size",
                "gibbs_steps",
            ),
            *("pretrain_epochs", "pretrain_rate", "pretrain_momentum", "weight_decay"),
            "figure_format",
        }
    )

    def model_title(self, history: pd.DataFrame) -> str:
        return "RBM recommender"

    def charts(
        self, predictions: pd.DataFrame, history: pd.DataFrame, settings: Recommending
    ) -> Iterator[figures.Chart]:
        if len(predictions) and {"rating", "predicted"} <= set(predictions.columns):
            truth, predicted = predictions[["rating", "predicted"]].to_numpy().T
            yield figures.rating_chart(truth, predicted, settings.like_threshold)
        if len(history):
            yield figures.rbm_curves(history)
