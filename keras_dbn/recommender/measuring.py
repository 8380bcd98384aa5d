"""From a ratings file to a recommender and its held-out figures."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from keras_dbn.data import Ratings
from keras_dbn.errors import InputError
from keras_dbn.recommender.machine_training import Callbacks
from keras_dbn.recommender.ranking import ranking_measures
from keras_dbn.recommender.recommender import RBMRecommender
from keras_dbn.recommender.scale import Scale
from keras_dbn.recommender.size_limit import check_recommender
from keras_dbn.recommender.vocabulary import both_known
from keras_dbn_settings import Settings

DEFAULT_TEST_FRACTION = 0.25
_PAIR = ["user", "item"]
_MEASURED_TOP = 10


@dataclasses.dataclass
class RecommenderResult:
    """A finished run.

    Attributes:
        recommender: Trained on the training rows only.
        metrics: Held-out figures and their baselines. Empty if nothing was held out.
        predictions: `user`, `item`, `rating` and `predicted` for each held-out row, or without
            ratings the test users' lists: `user`, `item` and `score`.
        notes: Sentences for the user on what was decided.
    """

    recommender: RBMRecommender
    metrics: dict[str, float]
    predictions: pd.DataFrame
    notes: list[str]


def fit_and_score(
    train: Ratings,
    test: Ratings | None,
    settings: Settings,
    *,
    callbacks: Callbacks = None,
    checkpoint_dir: str | Path | None = None,
) -> RecommenderResult:
    """Trains, and scores on `test` or else on a share of each user's rows."""
    recommender = _recommender(settings)
    notes: list[str] = []
    kept = _distinct(train, notes)
    if test is None:
        fraction = settings.test_fraction
        fraction = DEFAULT_TEST_FRACTION if fraction is None else fraction
        kept, held = split_by_user(kept, fraction, settings.split, settings.seed)
        how = "the latest" if settings.split == "ordered" else "a random share"
        notes.append(f"Held out {len(held):,} rows, {how} of each user's, and kept {len(kept):,}.")
    else:
        held = _unseen(_distinct(test, notes), kept, notes)

    users, items, ratings = kept["user"], kept["item"], kept.get("rating")
    recommender.fit(users, items, ratings, callbacks=callbacks, checkpoint_dir=checkpoint_dir)
    notes += _described(recommender)
    metrics: dict[str, float] = {}
    predictions = held.assign(predicted=np.nan)
    if len(held):
        metrics, predictions = _scored(recommender, held.reset_index(drop=True), notes)
    if test is None:  # The user's own file says that these were seen.
        recommender.exclude(held["user"], held["item"])
    return RecommenderResult(recommender, metrics, predictions, notes)


def check_size(ratings: Ratings, settings: Settings) -> None:
    """Refuses a recommender that is too large, so that no run of it begins."""
    options, rows = _recommender(settings), ratings.frame
    values = rows["rating"].to_numpy() if "rating" in rows else None
    scale = Scale.of(values, options.like_threshold)
    check_recommender(options, rows["user"].nunique(), rows["item"].nunique(), scale)


def split_by_user(
    rows: pd.DataFrame, fraction: float, how: str, seed: int | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Returns the kept and the held rows. Each user keeps at least one.

    `ordered` holds each user's last rows; `auto` and `random` draw them.
    """
    if not 0 <= fraction < 1:
        raise InputError(f"`test_fraction` must be in [0, 1), but it is {fraction}.")
    order = np.arange(len(rows))[::-1]
    if how != "ordered":
        order = np.random.default_rng(seed).permutation(len(rows))
    users = rows["user"].iloc[order].reset_index(drop=True)
    by_user = users.groupby(users)
    size = by_user.transform("size").to_numpy()
    is_held = np.empty(len(rows), bool)
    is_held[order] = by_user.cumcount() < np.minimum(np.round(fraction * size), size - 1)
    return rows[~is_held], rows[is_held]


def _recommender(settings: Settings) -> RBMRecommender:
    def only(name: str) -> Any:
        values = getattr(settings, name)
        if values is not None and len(values) != 1:
            raise InputError(
                f"A recommender's RBMs have one hidden layer, but `{name}` lists {len(values)} "
                "values. Give one."
            )
        return None if values is None else values[0]

    return RBMRecommender(
        hidden_units=only("hidden_units"),
        epochs=only("pretrain_epochs"),
        batch_size=settings.batch_size,
        learning_rate=only("pretrain_rate"),
        momentum=settings.pretrain_momentum,
        weight_decay=settings.weight_decay,
        gibbs_steps=settings.gibbs_steps,
        like_threshold=settings.like_threshold,
        top=settings.top,
        seed=settings.seed,
    )


def _distinct(ratings: Ratings, notes: list[str]) -> pd.DataFrame:
    """Drops repeats before any split, which would otherwise put one pair on both sides."""
    rows = ratings.frame.drop_duplicates(_PAIR, keep="last")
    if repeats := len(ratings.frame) - len(rows):
        notes.append(
            f"{ratings.name} repeats (user, item) pairs. The last row of each counts, which leaves "
            f"out {repeats:,}."
        )
    return rows


def _unseen(test: pd.DataFrame, train: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    is_known = pd.MultiIndex.from_frame(test[_PAIR]).isin(pd.MultiIndex.from_frame(train[_PAIR]))
    if is_known.all():
        raise InputError(
            "Every (user, item) pair of the test data is in the training data. Give "
            "`test_dataset` a file of other rows, or drop it."
        )
    if is_known.any():
        notes.append(f"Left out {is_known.sum():,} test rows whose pairs are in the training data.")
    return test[~is_known]


def _described(recommender: RBMRecommender) -> list[str]:
    data, scale = recommender.fitted.data, recommender.fitted.scale
    summary = f"Trained on {len(data.users):,} users and {len(data.items):,} items"
    if len(scale) and not scale.is_binary:
        summary += f", with the rating levels {', '.join(f'{value:g}' for value in scale.values)}"
    return [f"{summary}."] + [
        f"The RBM '{stage}' has {plan.hidden_units} hidden units (`hidden_units`) and trains for "
        f"{plan.epochs} epochs (`pretrain_epochs`) from the rate {plan.learning_rate:.2g} "
        "(`pretrain_rate`)."
        for stage, plan in recommender.plans.items()
    ]


def _scored(
    recommender: RBMRecommender, held: pd.DataFrame, notes: list[str]
) -> tuple[dict[str, float], pd.DataFrame]:
    data, users, items = recommender.fitted.data, held["user"], held["item"]
    is_new = ~both_known(*data.find(users, items))
    if is_new.any():
        notes.append(
            f"{is_new.sum():,} test rows have a user or an item that training never saw. They are "
            "scored too, through the fallbacks."
        )
    lists = recommender.recommend_many(users.unique(), _MEASURED_TOP)
    popular = recommender.most_popular(users.unique(), _MEASURED_TOP)
    metrics = ranking_measures(lists, held, _MEASURED_TOP)
    for name, value in ranking_measures(popular, held, _MEASURED_TOP).items():
        metrics[f"baseline_popularity_{name}"] = value
    if data.rating is None or "rating" not in held:
        return metrics, lists

    ratings, predicted = held["rating"].to_numpy(), recommender.predict(users, items)
    if (threshold := recommender.like_threshold) is None:
        errors = {}
        biases = recommender.predict_from_biases(users, items)
        for who, answers in {"test": predicted, "baseline_biases": biases}.items():
            errors[f"{who}_rmse"] = root_mean_squared_error(ratings, answers)
            errors[f"{who}_mae"] = mean_absolute_error(ratings, answers)
    else:
        likes = ratings >= threshold
        errors = {
            "test_like_error": mean_absolute_error(likes, predicted),
            "test_rounded_like_error": float(np.mean((predicted >= 0.5) != likes)),
            "baseline_always_like_like_error": float(np.mean(~likes)),
        }
    return errors | metrics, held.assign(predicted=predicted)
