"""Finds where a table starts under its title lines, and whether its first row is a header."""

import itertools
import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from keras_dbn.columns.cells import GAP, Cells, as_written
from keras_dbn.columns.names import clean_name, loose_name
from keras_dbn.errors import InputError

MAX_TITLE_LINES = 30
# Loosely, a number or a date: enough to tell a row of data from a row of names.
_VALUE = re.compile(
    r"[-+−(]?[$€£¥]? ?[.,]?\d[\d\s.,'/:+eETZ-]*([%$€£¥)]|[AP]M)?"  # noqa: RUF001
    r"|[-+]?(?i:inf|infinity)|=[A-Z]+\(.*"
)
_TOTAL = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt):?", re.IGNORECASE)
_NOTE = re.compile(r"(sources?|notes?|quelle) ?:.+", re.IGNORECASE)
_GAP = re.compile(GAP)


def texts(cells: pd.DataFrame) -> list[list[str]]:
    """Returns a few rows as clean text."""
    return [[clean_name(as_written(cell)) for cell in row] for row in cells.to_numpy(object)]


def find_start(rows: list[list[str]], lines: pd.Index, known: Collection[str]) -> tuple[int, bool]:
    """Returns the table's first row among these, and whether it clearly holds names.

    Args:
        rows: The first rows that are not blank, which are on `lines`.
        known: Names that the header is expected to hold.
    """
    filled = [sum(map(bool, row)) for row in rows]
    body = list(itertools.zip_longest(*rows[len(rows) // 2 :], fillvalue=""))
    valued = [index for index, cells in enumerate(body) if np.less(*_words_and_values(cells))]
    expected = set(map(loose_name, known))
    width = max(filled[len(rows) // 2 :])

    best, best_score = 0, (0, 0, 0)
    for index, row in enumerate(rows[:MAX_TITLE_LINES]):
        after_blank = lines[index] - lines[index - 1] > 1
        if index and not after_blank and filled[index] <= max(filled[:index]):
            continue
        words, values = _words_and_values([row[at] for at in valued if at < len(row)])
        named = len(expected & set(map(loose_name, row)))
        score = (
            named if 2 * named > min(len(expected), len(row)) else 0,
            words if index == 0 or words > values or filled[index] >= 2 * filled[0] else 0,
            filled[index],
        )
        if any(score[:2]) and 2 * filled[index] >= width - 1 and score > best_score:
            best, best_score = index, score
    if any(best_score):
        return best, True

    # With no header to go by, only a line of one cell, or a short one, is a title.
    def is_title(index: int) -> bool:
        words, values = _words_and_values(rows[index])
        return width > 2 and words > 0 and (words + values == 1 or 2 * len(rows[index]) <= width)

    return next((index for index in range(len(rows)) if not is_title(index)), 0), False


def first_row_is_header(top: pd.DataFrame, names_differ: bool) -> bool:
    """Decides for a first row that has no word above a column of numbers or dates.

    Args:
        names_differ: Whether a header's names are known, and this row has none of them.
    """
    first, last = texts(top.iloc[[0, -1]])
    values = [cell for cell in first if _VALUE.fullmatch(cell)]
    if values and names_differ:
        return False
    if _counts_up(values) and not _counts_up([cell for cell in last if _VALUE.fullmatch(cell)]):
        return True
    worded = (Cells(top[at]) for at, cell in enumerate(first) if cell and cell not in values)
    votes = [(each.codes[1:] != 0).all() for each in worded if 4 * len(each.distinct) <= len(top)]
    if not values:
        return bool(2 * sum(votes) >= len(votes)) if votes else not names_differ
    if votes and all(votes):
        raise InputError(
            f"{top.index.name} {top.index[0]} may be column names or data: it holds numbers, and "
            "words that no other row has. Give `header=True` or `header=False`."
        )
    return False


def _counts_up(cells: Sequence[str]) -> bool:
    """Returns whether these are evenly spaced years, or the 0, 1, 2 that pandas gives as names."""
    if len(cells) > 1 and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells):
        steps = np.diff(list(map(int, cells)))
        return bool(steps.min() == steps.max() > 0)
    return len(cells) > 2 and list(cells) == list(map(str, range(len(cells))))


def count_footer(
    cells: pd.DataFrame, lengths: np.ndarray, rows: np.ndarray, is_strict: bool
) -> int:
    """Returns how many of the last of these rows are totals or footnotes.

    If `is_strict`, a row that could be one of data is taken for one.
    """
    count, tail = 0, rows[:0:-1][:10]
    for number, (row, written) in enumerate(zip(tail, texts(cells.iloc[tail]), strict=True), 1):
        filled = [text for text in written if text] or [""]
        words, values = _words_and_values(filled)
        column = cells[written.index(filled[0])]
        above = _words_and_values([as_written(cell) for cell in column.iloc[rows[1:20]]])
        is_apart = row - rows[-number - 1] > 1
        if _NOTE.fullmatch(written[0]) and (is_apart or len(filled) == 1 < len(written)):
            count = number
        elif is_strict and lengths[row] >= len(written) and above[0] > above[1]:
            break
        elif len(filled) == 1 and len(written) > 2 and not _VALUE.fullmatch(filled[0]):
            if lengths[row] == 1 or is_apart:
                count = number
        elif _TOTAL.fullmatch(filled[0]) and words == 1 and values and _is_unique(column, row):
            count = number
        else:
            break
    return count


def _is_unique(column: pd.Series, row: int) -> bool:
    return bool((column == column.iloc[row]).sum() == 1)


def _words_and_values(cells: Sequence[str]) -> tuple[int, int]:
    present = [cell for cell in cells if not _GAP.fullmatch(cell)]
    values = sum(bool(_VALUE.fullmatch(cell)) for cell in present)
    return len(present) - values, values
