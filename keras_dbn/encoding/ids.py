"""Telling a numeric id from a measurement.

Values alone cannot: 1, 2, 3 may be row numbers or doses. So the name decides, with facts about
the values that do not depend on their unit or origin.
"""

import re

import numpy as np

FEWEST_ROWS = 10
ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid"}
COUNTER_WORDS = {
    *("case", "code", "counter", "customer", "entry", "idx", "index", "instance", "item", "key"),
    *("no", "nr", "num", "number", "obs", "observation", "participant", "patient", "record"),
    *("row", "rownames", "sample", "seq", "serial", "specimen", "subject", "user"),
}
NO_NAME = r"(?i)(column|unnamed)?[\W_]*[01]?"


def is_named_id(name: str) -> bool:
    """Whether the name starts or ends with a word such as "id", as `PassengerId` does."""
    words = _words(name)
    return not ID_WORDS.isdisjoint(words[:1] + words[-1:])


def is_named_counter(name: str, is_first: bool) -> bool:
    """Whether the name ends with a word such as "number", or the first column has no name."""
    has_no_name = is_first and re.fullmatch(NO_NAME, name) is not None
    return has_no_name or not COUNTER_WORDS.isdisjoint(_words(name)[-1:])


def counts_rows(values: np.ndarray) -> bool:
    """Whether no value repeats and the steps between them are even, but for held-out rows."""
    steps = np.diff(np.sort(values))
    if len(values) < FEWEST_ROWS or not np.all(steps > 0):
        return False
    return bool(np.mean(steps < 1.001 * steps.min()) >= 0.4)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name)]
