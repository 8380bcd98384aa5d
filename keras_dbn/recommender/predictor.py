"""All that a recommender has learnt."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import scipy.sparse
import tensorflow as tf

from keras_dbn.recommender.biases import Biases
from keras_dbn.recommender.blend import USUAL_WEIGHTS, fitted_weights, held_for_blend
from keras_dbn.recommender.interactions import Interactions
from keras_dbn.recommender.machines import Machine
from keras_dbn.recommender.plans import INTERACTIONS, ITEM_RATINGS, LIKES, USER_RATINGS, Options
from keras_dbn.recommender.ranker import Ranker
from keras_dbn.recommender.scale import UNSEEN, Scale
from keras_dbn.recommender.vocabulary import UNKNOWN, both_known


class Predictor:
    """The training data, and the RBMs that it calls for. Users and items are positions here.

    Attributes:
        machines: By stage, in the order of training. Their layers are still to be built.
        blend: The weights of the user rows, the item rows and the biases in a rating.
        excluded: True for the pairs that lists leave out although they are not training data.
    """

    def __init__(self, data: Interactions, options: Options) -> None:
        self.data, self.options = data, options
        self.scale = Scale.of(data.rating, options.like_threshold)
        ratings = np.full(len(data.user), np.nan) if data.rating is None else data.rating
        levels = self.scale.codes(ratings).numpy().astype(np.uint8)
        by_user = data.matrix(levels)
        rows = {INTERACTIONS: by_user}
        if self.scale.is_binary:
            rows, ratings = {LIKES: by_user, **rows}, levels - 1.0
        elif len(self.scale) > 1:
            rows = {USER_RATINGS: by_user, ITEM_RATINGS: by_user.T.tocsr(), **rows}
        self.machines = {stage: Machine(stage, codes, self.scale) for stage, codes in rows.items()}
        taste = self.machines.get(USER_RATINGS) or self.machines.get(LIKES)
        self.ranker = Ranker(self.machines[INTERACTIONS], taste)
        self._biases = None if data.rating is None else Biases(data, ratings)
        self._range = ratings.min(), ratings.max()
        self.excluded = scipy.sparse.csr_array(data.shape, dtype=bool)
        self.blend = USUAL_WEIGHTS

    @contextlib.contextmanager
    def fitting_blend(self) -> Iterator[None]:
        """Hides the ratings that the blend needs while the RBMs train, and then fits it."""
        data, machines = self.data, self.machines
        held = held_for_blend(machines[ITEM_RATINGS].codes) if ITEM_RATINGS in machines else None
        if data.rating is None or self.options.epochs == 0 or held is None or not len(held):
            yield
            return
        user, item, rating = (np.delete(each, held) for each in (data.user, data.item, data.rating))
        kept = dataclasses.replace(data, user=user, item=item, rating=rating)
        users, items = machines[USER_RATINGS], machines[ITEM_RATINGS]
        whole = users.codes, items.codes
        users.codes = kept.matrix(self.scale.codes(rating).numpy().astype(np.uint8))
        items.codes = users.codes.T.tocsr()
        yield
        base, distances = self._terms(Biases(kept, rating), data.user[held], data.item[held])
        self.blend = fitted_weights(distances, data.rating[held] - base)
        users.codes, items.codes = whole

    def exclude(self, user: np.ndarray, item: np.ndarray) -> None:
        """Keeps the known ones of these pairs out of lists."""
        known = both_known(user, item)
        pairs = (np.ones(known.sum(), bool), (user[known], item[known]))
        self.excluded += scipy.sparse.csr_array(pairs, self.data.shape)

    def predict(self, user: np.ndarray, item: np.ndarray, biases_only: bool = False) -> np.ndarray:
        """Returns ratings, or the probability of a like, or without ratings the lists' score."""
        if self._biases is None:
            logits = self.machines[INTERACTIONS].at(self.ranker.logits, user, item)
            return np.where(item == UNKNOWN, 0, tf.sigmoid(logits))
        predicted = self._biases.predict(user, item)
        known = both_known(user, item)
        if LIKES in self.machines and not biases_only:
            likes = self.machines[LIKES]
            predicted[known] = likes.at(likes.ratings, user[known], item[known])
        elif USER_RATINGS in self.machines and not biases_only:
            base, distances = self._terms(self._biases, user[known], item[known])
            predicted[known] = base + distances @ self.blend
        return predicted.clip(*self._range)

    def _terms(
        self, biases: Biases, user: np.ndarray, item: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Returns the part of each rating that is not blended, and a column for each weight."""
        users, items = self.machines[USER_RATINGS], self.machines[ITEM_RATINGS]
        by_rbms = users.at(users.ratings, user, item), items.at(items.ratings, item, user)
        distances = np.column_stack([*by_rbms, biases.predict(user, item)]) - biases.mean
        # A few ratings barely move an RBM, however strongly they agree.
        return biases.mean + biases.rare_offsets[item], distances

    def lists(self, users: np.ndarray, top: int, logits_of: Callable) -> pd.DataFrame:
        """Returns the users' lists, one after another, indexed by their places in `users`."""
        parts = []
        for start, codes in self.machines[INTERACTIONS].batches(users):
            batch = users[start : start + len(codes)]
            excluded = self.excluded[batch].toarray() & (batch != UNKNOWN)[:, None]
            best = self.ranker.best(logits_of(codes), (codes != UNSEEN) | excluded, top)
            parts.append(self.listed(*best, start))
        return pd.concat(parts)

    def listed(self, items: tf.Tensor, scores: tf.Tensor, start: int = 0) -> pd.DataFrame:
        """Returns rows of positions and scores as `item` and `score`, indexed from `start`."""
        row, place = np.nonzero(items.numpy() != UNKNOWN)
        ids = self.data.items.values[items.numpy()[row, place]]
        return pd.DataFrame({"item": ids, "score": scores.numpy()[row, place]}, start + row)
