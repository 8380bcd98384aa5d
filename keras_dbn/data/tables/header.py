"""Finds where a table starts under its title lines, and whether its first row is a header."""

import itertools
import re
from collections.abc import Collection, Sequence

import numpy as np

from keras_dbn.data.tables.cells import GAP, Cells, clean_name, loose_name
from keras_dbn.errors import InputError

MAX_TITLE_LINES = 30
# Loosely, a number or a date: enough to tell a row of data from a row of names.
_VALUE = re.compile(
    r"[-+−(]?[$€£¥]? ?[.,]?\d[\d\s.,'/:+eETZ-]*([%$€£¥)]|[AP]M)?|[-+]?(?i:inf|infinity)"  # noqa: RUF001
)
_TOTAL = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt):?", re.IGNORECASE)
_GAP = re.compile(GAP)


def find_start(head: Sequence[tuple[int, list[str]]], known: Collection[str]) -> tuple[int, bool]:
    """Returns the table's first row among these, and whether it clearly holds names.

    Args:
        head: The first rows that are not blank, with their line numbers.
        known: Names that the header is expected to hold.
    """
    rows = [[clean_name(cell) for cell in row] for _, row in head]
    filled = [sum(map(bool, row)) for row in rows]
    body = list(itertools.zip_longest(*rows[len(rows) // 2 :], fillvalue=""))
    valued = [index for index, cells in enumerate(body) if np.less(*_words_and_values(cells))]
    expected = set(map(loose_name, known))
    width = max(filled[len(rows) // 2 :])

    best, best_score = 0, (0, 0, 0)
    for index, row in enumerate(rows[:MAX_TITLE_LINES]):
        after_blank = head[index][0] - head[index - 1][0] > 1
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


def first_row_is_header(columns: Sequence[Cells], names_differ: bool) -> bool:
    """Decides for a first row that has no word above a column of numbers or dates.

    Args:
        names_differ: Whether a header's names are known, and this row has none of them.
    """
    columns = [column.rows(0, 10_000) for column in columns]
    first = [column.distinct[0].as_py() for column in columns]
    values = [cell for cell in first if _VALUE.fullmatch(cell)]
    if values and names_differ:
        return False
    last = [clean_name(column.written[-1].as_py()) for column in columns]
    if _counts_up(values) and not _counts_up([cell for cell in last if _VALUE.fullmatch(cell)]):
        return True
    votes = [
        bool((column.codes[1:] != 0).all())
        for column, cell in zip(columns, first, strict=True)
        if cell and cell not in values and 4 * len(column.distinct) <= len(column.codes)
    ]
    if not values:
        return 2 * sum(votes) >= len(votes) if votes else not names_differ
    if votes and all(votes):
        raise InputError(
            f"{columns[0].path}, line {columns[0].lines[0]} may be column names or data: it holds "
            "numbers, and words that no other row has. Give --header=true or --header=false."
        )
    return False


def _counts_up(cells: Sequence[str]) -> bool:
    """Returns whether these are years in a row, or the 0, 1, 2 that pandas gives as names."""
    if len(cells) < 3 or not re.fullmatch(r"0|(19|20)\d\d", cells[0]):
        return False
    return list(cells) == [str(int(cells[0]) + step) for step in range(len(cells))]


def count_footer(columns: Sequence[Cells], lengths: np.ndarray) -> int:
    """Returns how many of the last rows are totals or footnotes."""
    lines = columns[0].lines
    tail = range(len(lines) - 1, max(0, len(lines) - 11), -1)
    count = 0
    for row in tail:
        cells = [(column, clean_name(column.written[row].as_py())) for column in columns]
        cells = [(column, text) for column, text in cells if text]
        if not cells:
            break
        column, label = cells[0]
        if len(cells) == 1 and len(columns) > 2 and not _VALUE.fullmatch(label):
            if lengths[row] == 1 or lines[row] - lines[row - 1] > 1:
                count = len(lines) - row
        elif _is_total([text for _, text in cells]) and _is_unique(column, row):
            count = len(lines) - row
        else:
            break
    return count


def _is_total(cells: Sequence[str]) -> bool:
    words, values = _words_and_values(cells)
    return bool(_TOTAL.fullmatch(cells[0])) and words == 1 and values > 0


def _is_unique(column: Cells, row: int) -> bool:
    return bool((column.codes == column.codes[row]).sum() == 1)


def _words_and_values(cells: Sequence[str]) -> tuple[int, int]:
    present = [cell for cell in cells if not _GAP.fullmatch(cell)]
    values = sum(bool(_VALUE.fullmatch(cell)) for cell in present)
    return len(present) - values, values
