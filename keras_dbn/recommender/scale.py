"""Ratings as small integer codes, and codes as visible units."""

import dataclasses
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError

UNSEEN = 0  # Codes from 1 up are the levels of the scale.
UNRATED = 255  # Seen, with no rating.
_MOST_LEVELS = 12


@dataclasses.dataclass(frozen=True, eq=False)
class Scale:
    """The levels of a rating.

    Attributes:
        values: What each level stands for, in ascending order. Empty if there are no ratings.
        edges: The least rating of each level after the first.
        is_binary: Whether an item is one Bernoulli unit, and not a softmax over the levels.
    """

    values: np.ndarray
    edges: np.ndarray
    is_binary: bool = False

    @classmethod
    def of(cls, ratings: np.ndarray | None, like_threshold: float | None) -> Self:
        """Returns dislike and like, or the distinct ratings, or their tenths if they are many."""
        if like_threshold is not None:
            if ratings is None or not ratings.min() < like_threshold <= ratings.max():
                found = "none" if ratings is None else f"{ratings.min():g} to {ratings.max():g}"
                raise InputError(
                    f"`like_threshold={like_threshold:g}` needs ratings on both sides of it, but "
                    f"the ratings are {found}. Change the threshold, or drop it."
                )
            return cls(np.array([0.0, 1.0]), np.array([like_threshold]), is_binary=True)
        if ratings is None:
            return cls(np.empty(0), np.empty(0))
        distinct = np.unique(ratings)
        # `codes` works in float32, where 0.1 + 0.2 beside 0.3 would leave a level with no rating.
        distinct = distinct[np.append(True, ~np.isclose(distinct[1:], distinct[:-1], 1e-6, 0))]
        if len(distinct) <= _MOST_LEVELS:
            return cls(distinct, (distinct[:-1] + distinct[1:]) / 2)
        tenths = np.quantile(ratings, np.arange(1, 10) / 10, method="higher")
        tenths = distinct[np.searchsorted(distinct, tenths, side="right") - 1]
        # The least rating is a level of its own, as it may be most of the data (one play each).
        edges = np.unique(np.append(tenths[tenths > distinct[0]], distinct[1]))
        level = np.searchsorted(edges, ratings, side="right")
        return cls(np.bincount(level, ratings) / np.bincount(level), edges)

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, ratings: Any) -> tf.Tensor:
        """Returns each rating's level from 1, or `UNRATED` for NaN."""
        ratings = tf.cast(ratings, tf.float32)  # As an export receives them.
        level = tf.searchsorted(np.float32(self.edges), tf.reshape(ratings, [-1]), side="right")
        return tf.where(tf.math.is_nan(ratings), UNRATED, tf.reshape(level, tf.shape(ratings)) + 1)

    def visible(self, codes: tf.Tensor, key: Any = None, gap: float = np.nan) -> tf.Tensor:
        """Returns rows of codes as rows of visible units, with `gap` where there is no rating."""
        codes = tf.cast(codes, tf.int32)[..., None]
        levels = np.arange(2 if self.is_binary else 1, len(self) + 1, dtype=np.int32)
        rated = (codes != UNSEEN) & (codes != UNRATED)
        units = tf.where(rated, tf.cast(codes == levels, tf.float32), gap)
        return tf.reshape(units, (-1, codes.shape[1] * len(levels)))

    def expected(self, means: tf.Tensor) -> tf.Tensor:
        """Returns the rating that rows of visible means expect."""
        if self.is_binary:
            return means
        by_level = tf.reshape(means, (-1, means.shape[1] // len(self), len(self)))
        return tf.reduce_sum(by_level * np.float32(self.values), axis=-1)


def seen(codes: tf.Tensor, key: Any = None) -> tf.Tensor:
    """Returns rows of codes as the visible units of the RBM on interactions."""
    return tf.cast(tf.cast(codes, tf.int32) != UNSEEN, tf.float32)
