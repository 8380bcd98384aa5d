"""Finds the table in a file: named columns of cells, without titles, blank rows and totals."""

import collections
import itertools
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_dbn.columns.cells import PADDING, as_written
from keras_dbn.columns.names import clean_name, loose_name
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.delimited import read_delimited
from keras_dbn.data.tables.header import count_footer, find_start, first_row_is_header, texts
from keras_dbn.data.tables.parquet import PARQUET, read_parquet
from keras_dbn.data.tables.workbook import WORKBOOKS, read_workbook
from keras_dbn.errors import InputError


class Grid(NamedTuple):
    """A table's cells, by line. Without a header its columns are `column_0`, `column_1`, ...

    `header` has the names as they are written, blank or repeated. It is empty if there are none.
    """

    cells: pd.DataFrame
    header: tuple[str, ...]
    delimiter: str | None
    notes: list[str]


def read_grid(
    path: Path, options: ReadOptions, known: Collection[str] = (), *, complete: bool = False
) -> Grid:
    """Reads delimited text, a worksheet or Parquet.

    Args:
        known: Names that the header is expected to hold.
        complete: Whether they are all the columns wanted, as for a prediction file.
    """
    if path.suffix.lower() in PARQUET:
        names, columns = read_parquet(path)
        cells = pd.concat(columns, axis=1, keys=_unique_names(names))
        lines = (cells.index + 1).rename(f"{path}, row")
        return Grid(cells.set_axis(lines), tuple(names), None, [])
    reader = read_workbook if path.suffix.lower() in WORKBOOKS else read_delimited
    cells, lengths, delimiter, notes = reader(path, options)
    cells = cells.rename_axis(f"{path}, line")
    is_blank = _are_blank(cells)
    filled = np.flatnonzero(~is_blank)
    if not len(filled):
        raise InputError(f"{path} is empty. Give a table with a row for each example.")
    head = filled[: np.clip(50_000 // cells.shape[1], 10, 100)]
    rows = [
        row[:length] for row, length in zip(texts(cells.iloc[head]), lengths[head], strict=True)
    ]
    start, has_header = find_start(rows, cells.index[head], known)
    # Without a header, a row of mostly gaps looks like a title.
    is_data = options.keep_empty_rows and not has_header and len(rows[0]) == len(rows[start])
    if options.skip_rows is not None or is_data:
        start, has_header = 0, has_header and start == 0
    filled, first_line, width = filled[start:], cells.index[filled[start]], lengths[filled[start]]
    if start:
        notes.append(
            f"The table in {path.name} starts on line {first_line}; `skip_rows` overrides this."
        )

    top = cells.iloc[filled[:10_000], :width]
    if options.header is not None:
        has_header = options.header
    elif not has_header:
        differ = complete and {*map(loose_name, known)}.isdisjoint(map(loose_name, rows[start]))
        if not (has_header := first_row_is_header(top, differ)):
            notes.append(f"{path.name} has no header row; `header` overrides this.")
    if footer := count_footer(cells.iloc[:, :width], lengths, filled, options.keep_empty_rows):
        line = cells.index[filled[-footer]]
        notes.append(f"Left out the totals or notes from line {line} of {path.name} on.")
        filled = filled[:-footer]

    used = [at for at in range(width) if not _is_margin(cells[at], filled)]
    if not has_header:  # Only its position names such a column, so an empty one keeps its place.
        end = max(used[-1] + 1, min(len(known), width) * complete)
        used = list(range(0 if complete else used[0], end))
    is_uneven = (lengths <= used[-1]) | ~_are_blank(cells.iloc[:, width:])
    for row in filled[is_uneven[filled]][:1]:
        raise InputError(
            f"{path}, line {cells.index[row]} has {lengths[row]} cells, but line {first_line} has "
            f"{width}. Complete a row that is cut short and quote cells that hold the delimiter, "
            "or give `delimiter` or `skip_rows` if the table is misread."
        )

    body = filled[has_header:]
    if options.keep_empty_rows:
        # In one column, an empty line is an empty cell. Blank rows above a footer belong to it.
        below = np.arange(filled[0] + has_header, filled[-1] + 1 if footer else len(cells))
        body = below[lengths[below] >= np.where(below < filled[-1], width > 1, 1) * (used[-1] + 1)]
    if not len(body):
        raise InputError(f"{path} has column names but no rows. Add rows, or give `header=False`.")
    names = _unique_names([rows[start][at] if has_header else "" for at in used])
    header = tuple(map(as_written, cells.iloc[filled[0], used])) if has_header else ()
    is_whole = body[-1] - body[0] == len(body) - 1  # A slice copies nothing.
    cells = cells.iloc[slice(body[0], body[-1] + 1) if is_whole else body][used]
    return Grid(cells.set_axis(names, axis=1), header, delimiter, notes)


def _are_blank(cells: pd.DataFrame) -> np.ndarray:
    """Returns which rows hold nothing, or only the dashes of a ruled line."""
    is_blank = np.ones(len(cells), bool)
    has_signs = (cells.iloc[:100, :2] == "+").any(axis=None)  # Then a dash is a value.
    for _, column in cells.items():
        is_blank[is_blank] = (
            column[is_blank].astype("str").str.strip(PADDING + "-" * (not has_signs)) == ""
        )
        if not is_blank.any():
            break
    return is_blank


def _is_margin(column: pd.Series, rows: np.ndarray) -> bool:
    if str(column.iat[rows[0]]).strip(PADDING):
        return False
    return bool((column.iloc[rows].astype("str").str.strip(PADDING) == "").all())


def _unique_names(written: Sequence[str]) -> list[str]:
    """Names a blank column `column_POSITION`, and repeats of a name `NAME_2`, `NAME_3`."""
    names = [clean_name(name) or f"column_{position}" for position, name in enumerate(written)]
    taken = set(names)
    seen: collections.Counter[str] = collections.Counter()
    for position, name in enumerate(names):
        seen[name] += 1
        if seen[name] > 1:
            numbered = (f"{name}_{number}" for number in itertools.count(seen[name]))
            names[position] = next(free for free in numbered if free not in taken)
            taken.add(names[position])
    return names
