"""The categories that share a unit, as the mean target of each."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.columns.cells import as_text
from keras_dbn.encoding.categories import FEWEST_NAMED_ROWS, Categories, CategoryColumns, spellings

_PRIOR_ROWS = 5  # Imagined rows at the overall mean, which draw a rare category towards it.


@dataclasses.dataclass
class Effects:
    """The means of standardised targets by category. Any other value gets 0, the overall mean.

    Attributes:
        levels: Those that `are_pooled`, with no names.
        means: A row for each, and then one of zeros.
    """

    levels: Categories
    means: list[list[float]]

    @classmethod
    def fit(
        cls, column: pd.Series, units: Categories, y: np.ndarray, folds: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """Returns the effects, and each row's as the other folds give them.

        A network must learn from those, or it would find each row's own target in its input.
        """
        texts, codes = spellings(as_text(column))
        y = (y - y.mean(axis=0)) / np.where(y.std(axis=0) > 0, y.std(axis=0), 1)

        def means_of(rows: Any) -> np.ndarray:
            sums = np.zeros((len(texts), y.shape[1]))
            np.add.at(sums, codes[rows], y[rows])
            return sums / (np.bincount(codes[rows], minlength=len(texts))[:, None] + _PRIOR_ROWS)

        is_kept = are_pooled(texts, codes, units)
        held_out = np.zeros(y.shape, "float32")
        for is_held in (folds == fold for fold in np.unique(folds)):
            held_out[is_held] = (means_of(~is_held) * is_kept[:, None])[codes[is_held]]
        kept = [text.decode() for text in texts[is_kept]] or ["\x01none"]
        levels = Categories.spelled([None] * len(kept), kept, loosely=True)
        means = np.zeros((len(kept) + 1, y.shape[1]))
        means[: is_kept.sum()] = means_of(slice(None))[is_kept]
        return cls(levels, means.tolist()), held_out

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(Categories(**fields["levels"]), fields["means"])

    @property
    def width(self) -> int:
        return len(self.means[0])

    def encode(self, text: Any) -> tf.Tensor:
        (positions,) = tf.unstack(CategoryColumns([self.levels]).positions(tf.stack([text])))
        positions = tf.where(tf.math.is_nan(positions), float(self.levels.count), positions)
        return tf.gather(np.array(self.means, "float32"), tf.cast(positions, tf.int32))


def are_pooled(texts: np.ndarray, codes: np.ndarray, units: Categories) -> np.ndarray:
    """Marks the spellings that share the last unit, and have too many rows to be one person's.

    Beside a unit of its own, a category's mean in the other folds would betray its own fold's.
    """
    is_last = CategoryColumns([units]).positions(texts[None])[0].numpy() == units.count - 1
    return is_last & (is_last.sum() > 1) & (np.bincount(codes) >= FEWEST_NAMED_ROWS)
