"""The recommender's public face: the user's ids in and out."""

import dataclasses
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.errors import InputError, require_count
from keras_dbn.recommender import archive
from keras_dbn.recommender.interactions import Interactions, as_ratings, require_one_length
from keras_dbn.recommender.machine_training import Callbacks, train
from keras_dbn.recommender.plans import Options, Plan, plan_for
from keras_dbn.recommender.predictor import Predictor
from keras_dbn.recommender.served import serving_of
from keras_dbn.recommender.size_limit import check_recommender
from keras_dbn.recommender.vocabulary import UNKNOWN, as_column
from keras_dbn.serving import Serving


@dataclasses.dataclass(kw_only=True, eq=False)
class RBMRecommender(Options):
    """Predicts ratings and ranks unseen items, from (user, item) rows with or without ratings.

    Ratings blend a softmax RBM with a row per user, one with a row per item, and biases. Lists come
    from a Bernoulli RBM on who met what, tilted by the predicted rating. Ids are matched by their
    text, and come back as they were given.

    Args:
        hidden_units, epochs, batch_size, learning_rate, momentum, weight_decay, gibbs_steps: For
            every RBM. Each that is None is chosen for each RBM from the data. The rate falls
            linearly to 0.
        like_threshold: Makes ratings from this value up likes and the others dislikes, which one
            Bernoulli RBM learns.
        top: The length of the export's lists.
        seed: Fixes the result.

    Attributes:
        histories: Each stage's logs, as in `History.history`.
        plans: The settings with which `fit` trained each stage.

    Example:
        >>> recommender = RBMRecommender(epochs=1).fit(["ann", "ann", "bo"], [7, 20, 7])
        >>> recommender.recommend("bo")["item"].tolist()
        [20]
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self.histories: dict[str, dict[str, list[float]]] = {}
        self.plans: dict[str, Plan] = {}
        self._fitted: Predictor | None = None
        self._strategy = tf.distribute.get_strategy()

    def fit(
        self,
        users: Any,
        items: Any,
        ratings: Any = None,
        *,
        callbacks: Callbacks = None,
        checkpoint_dir: str | Path | None = None,
        verbose: int | str = 0,
    ) -> Self:
        """Trains from scratch. Of a repeated (user, item) pair, the last row counts.

        Args:
            users, items, ratings: A value for each row. Leave `ratings` out for clicks.
            callbacks: Keras callbacks, which see each stage as a fit of its own, or a function from
                the stage's name to its callbacks. The stages are "user_ratings" and "item_ratings",
                or "likes", and then "interactions".
            checkpoint_dir: Where to keep a checkpoint after each epoch. If it holds some already,
                training goes on from the last one.
            verbose: As in `Model.fit`.
        """
        options = Options(**dataclasses.asdict(self))  # A copy, which stays true to the weights.
        fitted = Predictor(Interactions.of(users, items, ratings), options)
        check_recommender(options, *fitted.data.shape, fitted.scale)
        strategy = tf.distribute.get_strategy() if tf.distribute.has_strategy() else self._strategy
        plans, histories = {}, {}
        with fitted.fitting_blend(), strategy.scope():
            for stage, machine in fitted.machines.items():
                plans[stage] = plan_for(stage, machine.codes, machine.levels, options)
                histories[stage] = train(
                    machine, plans[stage], options.seed, callbacks, checkpoint_dir, verbose
                )
        self._fitted, self.plans, self.histories = fitted, plans, histories
        return self

    def predict(self, users: Any, items: Any) -> np.ndarray:
        """Returns each pair's rating. Where an id is unknown, it is `predict_from_biases`'s.

        With `like_threshold` it is the probability of a like, and without ratings the lists' score.
        """
        return self.fitted.predict(*self.fitted.data.find(users, items))

    def predict_from_biases(self, users: Any, items: Any) -> np.ndarray:
        """Returns the baseline: the mean rating, plus the offset of each id that is known."""
        return self.fitted.predict(*self.fitted.data.find(users, items), biases_only=True)

    def recommend(self, user: Any, k: int = 10) -> pd.DataFrame:
        """Returns the `item` and `score` of the user's best unseen items, `k` at most.

        An unknown user gets a warning and the most popular items.
        """
        if self.fitted.data.users.find("user", [user])[0] == UNKNOWN:
            warnings.warn(f"User {user!r} is unknown, so gets the popular items.", stacklevel=2)
        return self.recommend_many([user], k).drop(columns="user")

    def recommend_many(self, users: Any, k: int = 10) -> pd.DataFrame:
        """Returns `recommend`'s lists one after another, with a column `user`, and no warnings."""
        return self._lists(users, k, self.fitted.ranker.logits)

    def most_popular(self, users: Any, k: int = 10) -> pd.DataFrame:
        """Returns the baseline for `recommend_many`: each user's most popular unseen items."""
        return self._lists(users, k, self.fitted.ranker.popularity)

    def recommend_from_history(self, items: Any, ratings: Any = None, k: int = 10) -> pd.DataFrame:
        """Returns the list of anyone with this history, with no training.

        A rating counts as its nearest level, and NaN as seen but not rated. Unknown items are left
        out with a warning. With no known item, the list is the most popular items.
        """
        fitted, k = self.fitted, require_count("k", k)
        positions = fitted.data.items.find("items", items)
        ratings = np.full(len(positions), np.nan) if ratings is None else as_ratings(ratings)
        require_one_length(items=positions, ratings=ratings)
        if unknown := as_column("items", items)[positions == UNKNOWN].tolist():
            warnings.warn(f"These items are unknown, and left out: {unknown}.", stacklevel=2)
        codes = fitted.scale.codes(ratings[None])
        best = fitted.ranker.of_histories(positions[None].astype(np.int32), codes, k)
        return fitted.listed(*best).reset_index(drop=True)

    def exclude(self, users: Any, items: Any) -> None:
        """Keeps these pairs out of known users' lists, and changes no score or prediction."""
        self.fitted.exclude(*self.fitted.data.find(users, items))

    def save(self, path: str | Path) -> None:
        """Writes one file, which holds the training rows too."""
        archive.write(path, self.fitted, self.histories)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Opens a file from `save`. It runs no code from the file."""
        fitted, histories = archive.read(path)
        recommender = cls(**dataclasses.asdict(fitted.options))
        recommender._fitted, recommender.histories = fitted, histories
        return recommender

    def serving(self) -> Serving:
        """Returns what `export_saved_model` writes."""
        return serving_of(self.fitted)

    @property
    def fitted(self) -> Predictor:
        """The training data and the RBMs: `fitted.machines[stage].rbm` is a stage's layer."""
        if self._fitted is None:
            raise InputError("This recommender has no data yet. Call `fit` first.")
        return self._fitted

    def _lists(self, users: Any, k: int, logits_of: Callable) -> pd.DataFrame:
        users = as_column("users", users)
        if users.empty:
            raise InputError("`users` must name at least one user, but it is empty.")
        positions = self.fitted.data.users.find("users", users)
        lists = self.fitted.lists(positions, require_count("k", k), logits_of)
        lists.insert(0, "user", users.array[lists.index])
        return lists.reset_index(drop=True)
