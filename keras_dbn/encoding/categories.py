"""A column of categories as a one-hot group, or as one Bernoulli unit if there are two."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.encoding import cells
from keras_dbn.encoding.encoder import Units
from keras_dbn.errors import InputError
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
        spelled = _spelling(cells.as_text(column)).numpy()
        found = pd.DataFrame({"spelling": spelled, "row": np.arange(len(column))})
        found = found[spelled != b""].groupby("spelling")["row"].agg(["first", "size"])
        rows = found["size"].sum()
        is_common = found["size"] >= np.clip(rows // 500, 2, 10)
        if found["size"][is_common].sum() < rows / 10:
            if may_be_id:
                return None
            is_common[:] = True
        if len(found) > MOST_DISTINCT_VALUES:
            raise InputError(
                f"Column {column.name!r} has {len(found):,} distinct values, and the limit is "
                f"{MOST_DISTINCT_VALUES:,}. Group them, or leave it out with --ignore_columns."
            )
        found["value"] = pd.Series(
            [cells.plain(value) for value in column.iloc[found["first"]].array], found.index, object
        )
        if pd.api.types.is_numeric_dtype(column):
            found = found.sort_values("value")
        is_common &= found["size"].rank(method="first", ascending=False) <= MOST_CATEGORIES
        is_common = is_common[found.index] | ((~is_common).sum() == 1)
        spellings = [*found.index[is_common], *found.index[~is_common]]
        return cls(list(found["value"][is_common]), [text.decode() for text in spellings])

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

    def encode(self, text: Any) -> tf.Tensor:
        position = self._position(_spelling(text))
        one_hot = tf.one_hot(tf.minimum(position, self.count - 1), self.count)
        is_known = position < len(self.spellings)
        return tf.where(is_known[:, None], one_hot[:, self.count - self.width :], np.nan)

    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        """Returns the position of the likeliest category, as float64."""
        total = tf.reduce_sum(visible, axis=1)
        position = tf.argmax(visible, axis=1) if self.count > 2 else total > 0.5
        return tf.where(tf.math.is_nan(total), np.float64("nan"), tf.cast(position, tf.float64))

    def novelty(self, text: Any) -> tf.Tensor:
        spelled = _spelling(text)
        is_unseen = (self._position(spelled) >= len(self.spellings)) & (spelled != "")
        return tf.cast(is_unseen, tf.float32)

    def names(self) -> list[Any]:
        """Returns what each position that `decode` gives stands for."""
        return self.values + [POOL_NAME] * self.has_pool

    def _position(self, spelled: tf.Tensor) -> tf.Tensor:
        # `unique` numbers strings by first appearance: a look-up with no table to initialise.
        _, positions = tf.unique(tf.concat([tf.constant(self.spellings), spelled], axis=0))
        return positions[len(self.spellings) :]


def is_blank(text: np.ndarray) -> np.ndarray:
    """Returns which strings are gaps."""
    return (tf.strings.strip(text) == "").numpy()


def _spelling(text: Any) -> tf.Tensor:
    """Removes the differences that a trip through a spreadsheet makes."""
    text = tf.strings.strip(tf.convert_to_tensor(text, tf.string))
    text = tf.strings.regex_replace(text, r"^(-?[0-9]+)\.0+$", r"\1")
    is_truth_value = tf.strings.regex_full_match(text, "(?i)true|false")
    return tf.where(is_truth_value, tf.strings.lower(text), text)
