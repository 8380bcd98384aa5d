"""The user's own names for users and items."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_dbn.errors import InputError
from keras_dbn.text import plain, text_of

UNKNOWN = -1


class Ids:
    """Distinct ids, matched by their text: 7, 7.0 and "7" are one id, and "007" is another.

    Attributes:
        values: The ids as they were given.
        keys: Their text.
    """

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = pd.Index([plain(value) for value in values])
        self.keys = pd.Index([text_of(value) for value in values], dtype="str")

    @classmethod
    def number(cls, name: str, values: Any) -> tuple[Self, np.ndarray]:
        """Returns the distinct ids in the order of their text, and each value's position."""
        codes, distinct, keys = _factorized(name, values)
        keys, first, positions = np.unique(keys, return_index=True, return_inverse=True)
        if "" in keys:
            raise InputError(f"`{name}` must all be ids, but some are empty. Drop those rows.")
        return cls([distinct[index] for index in first]), positions.astype(np.int32)[codes]

    def __len__(self) -> int:
        return len(self.keys)

    def find(self, name: str, values: Any) -> np.ndarray:
        """Returns each value's position, or `UNKNOWN`."""
        codes, _, keys = _factorized(name, values)
        return self.keys.get_indexer(keys)[codes]


def both_known(user: np.ndarray, item: np.ndarray) -> np.ndarray:
    return (user != UNKNOWN) & (item != UNKNOWN)


def as_column(name: str, values: Any) -> pd.Series:
    """Returns a sequence, or one value, as a series."""
    if isinstance(values, Mapping):  # pandas would drop its keys without a word.
        raise InputError(f"`{name}` must be a sequence, not a dict. Give its keys or its values.")
    try:
        return pd.Series(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be one sequence of values, but: {error}.") from error


def _factorized(name: str, values: Any) -> tuple[np.ndarray, list, np.ndarray]:
    try:
        codes, found = as_column(name, values).factorize(use_na_sentinel=False)
    except TypeError as error:
        raise InputError(
            f"An id in `{name}` must be a string or a number, but: {error}."
        ) from error
    distinct = found.tolist()
    return codes, distinct, np.array([text_of(value) for value in distinct], object)
