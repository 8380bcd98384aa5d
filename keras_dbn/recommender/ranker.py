"""From users' histories to their lists, in operations that an export can hold."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn.compiled import compiled_once
from keras_dbn.recommender.machines import Machine
from keras_dbn.recommender.scale import UNRATED, UNSEEN
from keras_dbn.recommender.vocabulary import UNKNOWN

# What is added to the log-odds of an interaction: for each unit of the item's log-odds among all
# users, and for each standard deviation of its predicted rating.
_POPULARITY_WEIGHT = 0.15
_TASTE_WEIGHT = 0.45


class Ranker:
    """Scores items with the RBM on interactions and, given ratings, one with a row per user."""

    def __init__(self, interactions: Machine, taste: Machine | None) -> None:
        self._interactions, self._taste = interactions, taste
        self._popularity = interactions.base_logits()
        if taste is not None:
            ratings = taste.scale.values[taste.codes.data - 1]
            self._mean, self._spread = float(ratings.mean()), float(ratings.std())

    def of_histories(self, items: Any, codes: Any, top: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `best` for padded lists of positions and their codes. A repeat's last counts."""
        rows, length, width = tf.shape(items)[0], tf.shape(items)[1], len(self._popularity)
        cells = tf.where(items == UNKNOWN, -1, tf.range(rows)[:, None] * width + items)
        # With its place in the list as a leading digit, a cell's last code is its largest.
        placed = tf.range(length) * (UNRATED + 1) + codes
        latest = tf.math.unsorted_segment_max(placed, cells, rows * width)
        dense = tf.reshape(tf.maximum(latest, UNSEEN) % (UNRATED + 1), (-1, width))
        return self.best(self.logits(dense), dense != UNSEEN, top)

    def logits(self, codes: tf.Tensor) -> tf.Tensor:
        """Returns every item's merit for each row. With no history, that is its popularity."""
        if tf.executing_eagerly() and len(codes) == 1:  # Eager dispatch is most of one row's cost.
            return compiled_once(self, "logits", self._logits, xla=False)(tf.cast(codes, tf.int32))
        return self._logits(codes)

    def _logits(self, codes: tf.Tensor) -> tf.Tensor:
        logits = self._interactions.logits(codes) + _POPULARITY_WEIGHT * self._popularity
        if self._taste is not None:
            logits += _TASTE_WEIGHT * (self._taste.ratings(codes) - self._mean) / self._spread
        return tf.where(tf.reduce_any(codes != UNSEEN, 1, keepdims=True), logits, self._popularity)

    def popularity(self, codes: tf.Tensor) -> tf.Tensor:
        """Returns each item's log-odds among all users, whatever the history."""
        return tf.constant(self._popularity)

    def best(self, logits: tf.Tensor, is_barred: Any, top: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the positions of up to `top` items and their scores, or `UNKNOWN` and 0."""
        top = tf.minimum(top, len(self._popularity))
        logits, items = tf.math.top_k(tf.where(is_barred, -np.inf, logits), top)
        return tf.where(logits == -np.inf, UNKNOWN, items), tf.sigmoid(logits)
