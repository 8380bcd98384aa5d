"""All that a recommender has learnt."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy.sparse
import tensorflow as tf

from keras_dbn.models.recommender.biases import Biases
from keras_dbn.models.recommender.ids import UNKNOWN
from keras_dbn.models.recommender.interactions import Interactions
from keras_dbn.models.recommender.machines import Machine
from keras_dbn.models.recommender.plans import INTERACTIONS, ITEM_RATINGS, LIKES, USER_RATINGS
from keras_dbn.models.recommender.ranker import Ranker
from keras_dbn.models.recommender.scale import UNSEEN, Scale

# The weights of each prediction's distance from the mean rating. They add up to more than 1,
# because each prediction is shrunk towards that mean.
_USER_ROWS_WEIGHT, _ITEM_ROWS_WEIGHT, _BIASES_WEIGHT = 0.26, 0.72, 0.15


class Fitted:
    """The training data, and the RBMs that it calls for. Users and items are positions here.

    Attributes:
        machines: By stage, in the order of training. Their layers are still to be built.
        excluded: True for the pairs that lists leave out although they are not training data.
    """

    def __init__(self, data: Interactions, like_threshold: float | None) -> None:
        self.data, self.scale = data, Scale.of(data.rating, like_threshold)
        ratings = np.full(len(data.user), np.nan) if data.rating is None else data.rating
        levels = self.scale.codes(ratings).numpy().astype(np.uint8)
        rows = {INTERACTIONS: (by_user := data.matrix(levels))}
        if self.scale.is_binary:
            rows, ratings = {LIKES: by_user, **rows}, levels - 1.0
        elif len(self.scale) > 1:
            rows = {USER_RATINGS: by_user, ITEM_RATINGS: by_user.T.tocsr(), **rows}
        self.machines = {stage: Machine(stage, codes, self.scale) for stage, codes in rows.items()}
        self.ranker = Ranker(
            self.machines[INTERACTIONS], self.machines.get(USER_RATINGS) or self.machines.get(LIKES)
        )
        self._biases = None if data.rating is None else Biases(data, ratings)
        self._range = ratings.min(), ratings.max()
        self.excluded = scipy.sparse.csr_array(data.shape, dtype=bool)

    def predict(self, user: np.ndarray, item: np.ndarray, biases_only: bool = False) -> np.ndarray:
        """Returns ratings, or the probability of a like, or without ratings the lists' score."""
        if self._biases is None:
            logits = self.machines[INTERACTIONS].at(self.ranker.logits, user, item)
            return np.where(item == UNKNOWN, 0, tf.sigmoid(logits))
        predicted, mean = self._biases.predict(user, item), self._biases.mean
        known = (user != UNKNOWN) & (item != UNKNOWN)

        def ratings(stage: str, row: np.ndarray, column: np.ndarray) -> np.ndarray:
            machine = self.machines[stage]
            return machine.at(machine.ratings, row[known], column[known])

        if LIKES in self.machines and not biases_only:
            predicted[known] = ratings(LIKES, user, item)
        elif USER_RATINGS in self.machines and not biases_only:
            predicted[known] = (
                mean
                + _USER_ROWS_WEIGHT * (ratings(USER_RATINGS, user, item) - mean)
                + _ITEM_ROWS_WEIGHT * (ratings(ITEM_RATINGS, item, user) - mean)
                + _BIASES_WEIGHT * (predicted[known] - mean)
                # A few ratings barely move an RBM, however strongly they agree.
                + self._biases.rare_offsets[item[known]]
            )
        return predicted.clip(*self._range)

    def lists(self, users: np.ndarray, top: int, logits_of: Callable) -> pd.DataFrame:
        """Returns the users' lists, one after another, indexed by their places in `users`."""
        parts = []
        for start, codes in self.machines[INTERACTIONS].batches(users):
            batch = users[start : start + len(codes)]
            excluded = self.excluded[batch].toarray() & (batch != UNKNOWN)[:, None]
            best = self.ranker.best(logits_of(codes), (codes != UNSEEN) | excluded, top)
            parts.append(self.listed(*best).rename(lambda place, start=start: place + start))
        return pd.concat(parts)

    def listed(self, items: tf.Tensor, scores: tf.Tensor) -> pd.DataFrame:
        """Returns rows of positions and scores as `item` and `score`, indexed by the row."""
        filled = np.nonzero(items.numpy() != UNKNOWN)
        ids = self.data.items.values[items.numpy()[filled]]
        return pd.DataFrame({"item": ids, "score": scores.numpy()[filled]}, filled[0])
