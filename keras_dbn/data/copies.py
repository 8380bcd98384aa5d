"""Rows that are copies of one another. On both sides of a split, they flatter the score."""

import math
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns.ids import names_each_row
from keras_dbn.training import Rows

_CHUNK_VALUES = 2**20
_MOST_EXPECTED = 0.2  # Where chance gives a row fewer copies than this, it explains none.
_WIDEST_BY_CHANCE = 1000


def row_hashes(x: Any) -> np.ndarray:
    """Returns a uint64 for each row of a table, an array or a sparse matrix."""
    if isinstance(x, pd.DataFrame):
        return pd.util.hash_pandas_object(x, index=False).to_numpy()
    hashes = []
    for chunk in map(np.ascontiguousarray, Rows(x).raw_chunks()):
        raw = chunk.reshape(len(chunk), -1).view(np.uint8)
        words = np.pad(raw, [(0, 0), (0, -raw.shape[1] % 8)]).view(np.uint64)
        weights = pd.util.hash_array(np.arange(words.shape[1])) | 1
        hashes.append(pd.util.hash_array(words.ravel()).reshape(words.shape) @ weights)
    return np.concatenate(hashes)


def first_copies(x: Any) -> np.ndarray:
    """Returns each row's first copy, or the row itself if chance explains its repeats."""
    own = np.arange(x.shape[0])
    if isinstance(x, pd.DataFrame):  # A copy may have been given a number or a name of its own.
        x = x.loc[:, [not names_each_row(each) for _, each in x.items()]]
    if not (width := math.prod(x.shape[1:])):
        return own
    _, first, codes, sizes = np.unique(row_hashes(x), True, True, True)
    # A row that fills much of the table, as an empty one may, is one of its values.
    is_copied = (sizes > 1) & (sizes <= max(10, len(own) // 20))
    if is_copied.any() and width <= _WIDEST_BY_CHANCE:
        sample = _frame(x, own[:: math.ceil(len(own) * width / _CHUNK_VALUES)])
        expected = np.full(is_copied.sum(), float(len(own)))
        for at, values in _frame(x, first[is_copied]).items():
            shares = sample[at].value_counts(normalize=True, dropna=False)
            expected *= shares.reindex(values, fill_value=0).to_numpy()
        is_copied[is_copied] = expected < _MOST_EXPECTED
    return np.where(is_copied[codes], first[codes], own)


def _frame(x: Any, rows: np.ndarray) -> pd.DataFrame:
    if isinstance(x, pd.DataFrame):
        return x.iloc[rows].set_axis(range(x.shape[1]), axis=1)
    return pd.DataFrame(Rows(x).read(rows).reshape(len(rows), -1).astype(np.float64))
