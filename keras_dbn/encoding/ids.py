"""Telling a numeric id from a measurement.

A row number gives away the label in a sorted file, and the scores do not show it. So a column that
counts the rows is left out, unless its values or its name say that it measures something.
"""

import re

import numpy as np

FEWEST_ROWS = 10
FEWEST_SHUFFLED_ROWS = 30
LONGEST_SHORT_RUN = 50
YEARS = (1500, 2200)
ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid"}
COUNTER_WORDS = {
    *("case", "code", "counter", "customer", "entry", "idx", "index", "instance", "item", "key"),
    *("no", "nr", "num", "number", "obs", "observation", "participant", "patient", "record"),
    *("row", "rownames", "sample", "seq", "serial", "specimen", "subject", "user"),
}
MEASURE_WORDS = {
    *("second", "sec", "minute", "min", "hour", "day", "week", "month", "quarter", "year", "t"),
    *("time", "period", "step", "epoch", "cycle", "age", "dose", "depth", "distance", "height"),
    *("length", "size", "weight", "speed", "angle", "temp", "temperature", "wavelength", "rank"),
}
NO_NAME = r"(?i)(column|unnamed)?[\W_]*[01]?"


def is_named_id(name: str) -> bool:
    """Whether the name starts or ends with a word such as "id", as `PassengerId` does."""
    words = _words(name)
    return not ID_WORDS.isdisjoint(words[:1] + words[-1:])


def is_row_number(name: str, values: np.ndarray, *, is_first: bool, is_alone: bool) -> bool:
    """Decides for a column that `counts_rows`. `is_alone` says that the table has no other."""
    words = _words(name)
    if not COUNTER_WORDS.isdisjoint(words[-1:]) or (is_first and re.fullmatch(NO_NAME, name)):
        return True
    if is_alone or any({word, word.removesuffix("s")} & MEASURE_WORDS for word in words):
        return False
    # A few small counts can all differ by chance, but they would not also be in order.
    if len(values) < FEWEST_SHUFFLED_ROWS and np.ptp(np.sign(np.diff(values))):
        return False
    low, high = values.min(), values.max()
    goes_by_ones = low >= 0 and not np.any(values % 1) and np.diff(np.sort(values)).min() == 1
    # The first few rows may be held out.
    starts_at_one = low <= 1 + (high - low) / 4
    is_long = high - low >= LONGEST_SHORT_RUN and not YEARS[0] <= low <= high <= YEARS[1]
    return bool(goes_by_ones and (starts_at_one or is_long))


def counts_rows(values: np.ndarray) -> bool:
    """Whether no value repeats and the steps between them are even, but for held-out rows."""
    steps = np.diff(np.sort(values))
    if len(values) < FEWEST_ROWS or not np.all(steps > 0):
        return False
    return bool(np.mean(steps < 1.001 * steps.min()) >= 0.4)


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", name)]
