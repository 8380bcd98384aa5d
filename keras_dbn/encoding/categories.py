"""A column of categories as a one-hot group, or as one Bernoulli unit if there are two."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.encoding import cells
from keras_dbn.encoding.encoder import Units
from keras_dbn.errors import InputError
from keras_dbn.text import plain
from keras_dbn.unit_types import Bernoulli, Categorical

MOST_DISTINCT_VALUES = 10_000
MOST_CATEGORIES = 500
POOL_NAME = "(other)"


@dataclasses.dataclass
class Categories:
    """The categories of one column. A value never seen is encoded as a gap.

    Attributes:
        values: The categories that have a unit of their own, as the user wrote them.
        spellings: The text that stands for each of them, then for each rare value. The rare
            ones share the last unit.
    """

    values: list[Any]
    spellings: list[str]

    @classmethod
    def fit(cls, column: pd.Series, may_be_id: bool) -> Self | None:
        """Returns None for an id: a column with nine tenths of its rows in rare values."""
        spelled, codes = (part.numpy() for part in _spelled(cells.as_text(column)))
        spellings, merged = np.unique(spelled, return_inverse=True)
        _, first, sizes = np.unique(merged[codes], return_index=True, return_counts=True)
        found = np.flatnonzero(spellings != b"")
        rows = sizes[found].sum()
        is_common = sizes >= np.clip(rows // 500, 2, 10)
        if sizes[found][is_common[found]].sum() < rows / 10:
            if may_be_id:
                return None
            is_common[:] = True
        if len(found) > MOST_DISTINCT_VALUES:
            raise InputError(
                f"Column {column.name!r} has {len(found):,} distinct values, and the limit is "
                f"{MOST_DISTINCT_VALUES:,}. Group them, or leave it out with --ignore_columns."
            )
        values = [plain(value) for value in column.array[first]]
        if pd.api.types.is_numeric_dtype(column):
            found = np.array(sorted(found, key=values.__getitem__))
        is_common[found[np.argsort(-sizes[found], kind="stable")[MOST_CATEGORIES:]]] = False
        is_common |= (~is_common[found]).sum() == 1
        common, rare = found[is_common[found]], found[~is_common[found]]
        return cls(
            [values[at] for at in common], [spellings[at].decode() for at in (*common, *rare)]
        )

    @property
    def has_pool(self) -> bool:
        return len(self.spellings) > len(self.values)

    @property
    def count(self) -> int:
        return len(self.values) + self.has_pool

    @property
    def width(self) -> int:
        return self.count if self.count > 2 else self.count - 1

    def units(self) -> Units:
        return [(Categorical if self.count > 2 else Bernoulli, self.width)]

    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        """Returns the position of the likeliest category, as float64."""
        total = tf.reduce_sum(visible, axis=1)
        position = tf.argmax(visible, axis=1) if self.count > 2 else total > 0.5
        return tf.where(tf.math.is_nan(total), np.float64("nan"), tf.cast(position, tf.float64))

    def names(self) -> list[Any]:
        """Returns what each position that `decode` gives stands for."""
        return self.values + [POOL_NAME] * self.has_pool


class CategoryColumns:
    """Encodes text columns together, with the same few ops however many columns there are.

    Its methods take strings of shape (columns, rows).
    """

    def __init__(self, columns: Sequence[Categories]) -> None:
        words: dict[str, int] = {}
        position_of = {
            words.setdefault(spelling, len(words)) * len(columns) + at: min(rank, column.count - 1)
            for at, column in enumerate(columns)
            for rank, spelling in enumerate(column.spellings)
        }
        self._words = np.array(list(words), object)
        # Each pair of a word and its column is one integer. The last is above all others.
        pairs = sorted(position_of)
        self._pairs = np.array([*pairs, np.iinfo(np.int64).max])
        self._positions = np.array([*map(position_of.get, pairs), np.nan], np.float32)
        self._columns = np.arange(len(columns))
        self._column_of_unit = np.repeat(self._columns, [column.width for column in columns])
        self._position_of_unit = np.concatenate(
            [np.arange(column.count - column.width, column.count) for column in columns]
        ).astype(np.float32)

    def encode(self, text: tf.Tensor) -> tf.Tensor:
        positions = tf.gather(self._find(*_spelled(text)), self._column_of_unit)
        is_on = tf.cast(positions == self._position_of_unit[:, None], tf.float32)
        return tf.transpose(tf.where(tf.math.is_nan(positions), positions, is_on))

    def novelty(self, text: tf.Tensor) -> tf.Tensor:
        spelled, codes = _spelled(text)
        is_unseen = tf.math.is_nan(self._find(spelled, codes)) & tf.gather(spelled != "", codes)
        return tf.reduce_sum(tf.cast(is_unseen, tf.float32), axis=0)

    def _find(self, spelled: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        """Returns each cell's position among its column's categories, or NaN."""
        # `unique` numbers strings by first appearance: a look-up with no table to initialise.
        _, words = tf.unique(tf.concat([self._words, spelled], axis=0), tf.int64)
        words = tf.gather(words[len(self._words) :], codes)
        pairs = words * len(self._columns) + self._columns[:, None]
        nearest = tf.searchsorted(self._pairs, tf.reshape(pairs, [-1]))
        nearest = tf.reshape(nearest, tf.shape(codes))
        is_known = tf.gather(self._pairs, nearest) == pairs
        return tf.where(is_known, tf.gather(self._positions, nearest), np.nan)


def is_blank(text: np.ndarray) -> np.ndarray:
    """Returns which of the distinct strings are gaps."""
    return (tf.strings.strip(list(set(text))) == "").numpy()


def _spelled(text: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a spelling for each distinct string, and each cell's position among them.

    A spelling is without the differences that a trip through a spreadsheet makes.
    """
    text = tf.convert_to_tensor(text, tf.string)
    distinct, codes = tf.unique(tf.reshape(text, [-1]))
    spelled = tf.strings.regex_replace(tf.strings.strip(distinct), r"^(-?[0-9]+)\.0+$", r"\1")
    is_truth_value = tf.strings.regex_full_match(spelled, "(?i)true|false")
    spelled = tf.where(is_truth_value, tf.strings.lower(spelled), spelled)
    return spelled, tf.reshape(codes, tf.shape(text))
