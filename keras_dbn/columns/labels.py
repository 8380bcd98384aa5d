"""The shapes in which targets come: a vector, a column, one-hot rows or several columns."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.errors import InputError

# What pandas reads as NaN.
NAN_WORDS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "<NA>", "#N/A", "None")
_LABEL_GAPS = (*NAN_WORDS[:-1], "na", "?", "\\N")
_CODE = re.compile(r"(?!NA|NO|OK|ON|UP)[A-Z]{2}|EMEA|APAC|LATAM")


def gap_words_among(labels: Collection[str]) -> list[str]:
    """Returns the words that mean "no label" here. Among codes such as EU, NA is one more."""
    if len({*labels} - {"", *_LABEL_GAPS}) == 1:
        return []  # Without them there would be only one class.
    has_codes = any(map(_CODE.fullmatch, labels))
    return [word for word in _LABEL_GAPS if not (has_codes and word == "NA")]


def as_targets(y: Any) -> np.ndarray:
    """Returns a vector, or a matrix if there are several columns."""
    is_pandas = isinstance(y, pd.Series | pd.DataFrame)
    targets = y.to_numpy() if is_pandas else np.asarray(y)
    if targets.dtype.kind == "U" and not isinstance(y, np.ndarray):
        targets = np.array(y, object)  # NumPy turns a NaN among strings into "nan".
    if targets.ndim not in (1, 2):
        raise InputError(
            f"Targets must have shape (rows,) or (rows, columns), not {targets.shape}."
        )
    return targets[:, 0] if targets.shape[1:] == (1,) else targets


def is_labelled(y: Any) -> np.ndarray:
    """Returns which rows have a target: no NaN, None or "" in any of its columns."""
    targets = as_targets(y)
    is_gap = pd.isna(targets)
    if targets.dtype.kind in "OU":
        is_gap[~is_gap] = targets[~is_gap] == ""
    return ~(is_gap if targets.ndim == 1 else is_gap.any(axis=1))


def labelled_targets(y: Any) -> np.ndarray:
    """Returns the targets of the labelled rows, of which there must be one."""
    is_kept = is_labelled(y)
    if not is_kept.any():
        raise InputError("No row has a target. Check `target`, or use `task='unsupervised'`.")
    # Pandas leaves out the gaps first, so that nullable integers stay integers.
    return as_targets(y[is_kept]) if isinstance(y, pd.Series) else as_targets(y)[is_kept]


def is_one_hot(targets: np.ndarray) -> bool:
    """Whether each row of a matrix is a single 1 among zeros."""
    if targets.ndim != 2:
        return False
    is_one = targets == 1
    return bool(np.all(is_one | (targets == 0)) and np.all(is_one.sum(axis=1) == 1))
