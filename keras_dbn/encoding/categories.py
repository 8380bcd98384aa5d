"""A column of categories as a one-hot group, or as one Bernoulli unit if there are two."""

import dataclasses
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.columns.cells import PADDING, WHOLE_NUMBER, as_text
from keras_dbn.encoding.encoder import Units
from keras_dbn.errors import InputError
from keras_dbn.text import plain, text_of
from keras_dbn.unit_types import Bernoulli, Categorical

MOST_DISTINCT_VALUES = 10_000
MOST_CATEGORIES = 500
POOL_NAME = "(other)"
FEWEST_NAMED_ROWS = 5  # Or a twentieth of the rows. A rarer name may be a person's.
_HASHES = 2**48  # JSON holds these exactly, and a column's number fits beside one in an int64.
_TRUTH_VALUES = [("true", "1", "yes"), ("false", "0", "no")]
# Spaces, leading zeros, a comma that cannot separate thousands, and trailing zeros.
_LOOSENING = (
    (r"[\s\x{a0}]+", " "),
    (r"^0+([0-9]+)$", r"\1"),
    (r"^(-?[0-9]+),([0-9]{1,2}|[0-9]{4,})$", r"\1.\2"),
    (r"^(-?[0-9]+)(?:(\.[0-9]*[1-9])0+|\.0+)$", r"\1\2"),
)


@dataclasses.dataclass
class Categories:
    """The categories of one column. A value that means none of them is encoded as a gap.

    Attributes:
        names: What each position stands for. Rare categories share the last one, unnamed.
        hashes: Of each known spelling, so that an export holds no rare value as text.
        positions: The position that each of those means.
    """

    names: list[Any]
    hashes: list[int]
    positions: list[int]

    @classmethod
    def fit(cls, column: pd.Series, may_be_id: bool, has_targets: bool = False) -> Self | None:
        """Returns None for an id: a column with nine tenths of its rows in rare values."""
        texts, codes = spellings(as_text(column))
        _, first, sizes = np.unique(codes, return_index=True, return_counts=True)
        # One word among blanks, as in a ticked box, is a choice between two.
        found = np.flatnonzero((texts != b"") | (len(texts) == 2))
        rows = sizes[found].sum()
        is_common = sizes >= np.clip(rows // 500, 2, 10)
        is_useful = is_common | (has_targets & (sizes >= FEWEST_NAMED_ROWS))  # See `Effects`.
        if sizes[found][is_useful[found]].sum() < rows / 10:
            if may_be_id:
                return None
            is_common[:] = True
        if len(found) > MOST_DISTINCT_VALUES:
            raise InputError(
                f"Column {column.name!r} has {len(found):,} distinct values, and the limit is "
                f"{MOST_DISTINCT_VALUES:,}. Group them, or leave it out with `ignore_columns`."
            )
        if pd.api.types.is_numeric_dtype(column):
            found = found[np.argsort(column.to_numpy()[first[found]])]
        is_common[found[np.argsort(-sizes[found], kind="stable")[MOST_CATEGORIES:]]] = False
        is_common |= (~is_common[found]).sum() == 1
        is_common[found[np.argsort(-sizes[found], kind="stable")[:2]]] |= not is_common[found].any()
        common, rare = found[is_common[found]], found[~is_common[found]]
        is_named = sizes >= np.clip(rows / 20, 2, FEWEST_NAMED_ROWS)
        values = column.astype(object).fillna("").array[first]
        names = [plain(values[at]) if is_named[at] else POOL_NAME for at in common]
        return cls.spelled(names, [texts[at].decode() for at in (*common, *rare)], loosely=True)

    @classmethod
    def spelled(cls, names: list[Any], spellings: list[str], *, loosely: bool) -> Self:
        """`spellings` has one for each name, and then those of the rare categories."""
        variants = [
            (unicodedata.normalize(form, spelling), min(rank, len(names)))
            for rank, spelling in enumerate(spellings)
            for form in ("NFC", "NFD")
        ]
        position_of = _unambiguous(variants, loosely=False)
        if loosely:
            for words in _TRUTH_VALUES:
                meant = [position for text, position in variants if text.lower() in words]
                variants += [(word, position) for word in words for position in meant]
            position_of |= _unambiguous(variants, loosely=True)
        pool = [POOL_NAME] * (len(spellings) > len(names))
        return cls(names + pool, list(position_of), list(position_of.values()))

    @property
    def count(self) -> int:
        return len(self.names)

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

    def as_text(self, positions: tf.Tensor) -> tf.Tensor:
        """Returns the categories' names, with "" for NaN and for one that has no name."""
        texts = ["" if name == POOL_NAME else text_of(name) for name in self.names]
        positions = tf.where(tf.math.is_nan(positions), np.float64(self.count), positions)
        return tf.gather([*texts, ""], tf.cast(positions, tf.int32))


class CategoryColumns:
    """Encodes text columns together, with the same few ops however many columns there are.

    Its methods take strings of shape (columns, rows).
    """

    def __init__(self, columns: Sequence[Categories]) -> None:
        self._columns = np.arange(len(columns))
        # Each pair of a hash and its column is one integer. The last is above all others.
        pairs = np.concatenate(
            [np.array(column.hashes) * len(columns) + at for at, column in enumerate(columns)]
        )
        positions = np.concatenate([column.positions for column in columns])[pairs.argsort()]
        self._pairs = np.append(np.sort(pairs), np.iinfo(np.int64).max)
        self._positions = np.append(positions, np.nan).astype(np.float32)
        self._column_of_unit = np.repeat(self._columns, [column.width for column in columns])
        self._position_of_unit = np.concatenate(
            [np.arange(column.count - column.width, column.count) for column in columns]
        ).astype(np.float32)

    def positions(self, text: tf.Tensor) -> tf.Tensor:
        """Returns each cell's position among its column's categories, or NaN."""
        return self._find(*_spelled(text))

    def encode(self, text: tf.Tensor) -> tf.Tensor:
        positions = tf.gather(self.positions(text), self._column_of_unit)
        is_on = tf.cast(positions == self._position_of_unit[:, None], tf.float32)
        return tf.transpose(tf.where(tf.math.is_nan(positions), positions, is_on))

    def are_unknown(self, text: tf.Tensor) -> tf.Tensor:
        spelled, codes = _spelled(text)
        return tf.math.is_nan(self._find(spelled, codes)) & tf.gather(spelled != "", codes)

    def _find(self, spelled: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        hashes = tf.stack([_hashed(spelled, loosely) for loosely in (False, True)])
        pairs = tf.gather(hashes, codes, axis=1) * len(self._columns) + self._columns[:, None]
        nearest = tf.searchsorted(self._pairs, tf.reshape(pairs, [-1]))
        nearest = tf.reshape(nearest, tf.shape(pairs))
        is_known = tf.gather(self._pairs, nearest) == pairs
        exact, loose = tf.unstack(tf.where(is_known, tf.gather(self._positions, nearest), np.nan))
        return tf.where(tf.math.is_nan(exact), loose, exact)


def spellings(text: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the distinct spellings in a column, and each cell's position among them."""
    spelled, codes = (part.numpy() for part in _spelled(text))
    distinct, merged = np.unique(spelled, return_inverse=True)
    return distinct, merged[codes]


def _spelled(text: Any) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a spelling for each distinct string, and each cell's position among them.

    A spelling is without the differences that a trip through a spreadsheet makes.
    """
    text = tf.convert_to_tensor(text, tf.string)
    distinct, codes = tf.unique(tf.reshape(text, [-1]))
    spelled = tf.strings.regex_replace(distinct, f"^[{PADDING}]+|[{PADDING}]+$", "")
    spelled = tf.strings.regex_replace(spelled, WHOLE_NUMBER, r"\1")
    is_truth_value = tf.strings.regex_full_match(spelled, "(?i)true|false")
    spelled = tf.where(is_truth_value, tf.strings.lower(spelled), spelled)
    return spelled, tf.reshape(codes, tf.shape(text))


def _hashed(spelled: Any, loosely: bool) -> tf.Tensor:
    if loosely:
        for pattern, replacement in _LOOSENING:
            spelled = tf.strings.regex_replace(spelled, pattern, replacement)
        # No exact spelling starts with a space.
        spelled = " " + tf.strings.lower(spelled, "utf-8")
    return tf.strings.to_hash_bucket_fast(spelled, _HASHES)


def _unambiguous(variants: Iterable[tuple[str, int]], *, loosely: bool) -> dict[int, int]:
    """Returns the position for each hash that can mean only one."""
    texts, positions = zip(*variants, strict=True)
    pairs = pd.Series(positions, _hashed(tf.constant(texts), loosely).numpy()).groupby(level=0)
    return pairs.first()[pairs.nunique() == 1].to_dict()
