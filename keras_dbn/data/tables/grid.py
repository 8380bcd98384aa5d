"""Turns a file's rows into named columns of text, without titles, blank rows and totals."""

import collections
import dataclasses
import itertools
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.cells import PADDING, Cells, clean_name, is_blank, loose_name
from keras_dbn.data.tables.header import count_footer, find_start, first_row_is_header
from keras_dbn.data.tables.rows import Rows, open_rows
from keras_dbn.errors import InputError

MAX_COLUMNS = 10_000
_CHUNK_CELLS = 200_000
# A row of nothing but dashes is a ruled line, and as good as blank.
_FILLER = PADDING + "-"


@dataclasses.dataclass(frozen=True)
class Grid:
    """A table's cells. Without a header its columns are `column_0`, `column_1` and so on."""

    columns: list[Cells]
    has_header: bool
    delimiter: str | None
    notes: list[str]

    @property
    def by_name(self) -> dict[str, Cells]:
        return {column.name: column for column in self.columns}


def read_grid(
    path: Path, options: ReadOptions, known: Collection[str] = (), *, complete: bool = False
) -> Grid:
    """Reads a delimited file or a worksheet.

    Args:
        known: Names that the header is expected to hold.
        complete: Whether they are all the columns wanted, as for a prediction file.
    """
    rows = open_rows(path, options)
    present = (item for item in rows.numbered if "".join(item[1]).strip(_FILLER))
    head = list(itertools.islice(present, 100))
    if not head:
        raise InputError(f"{path} is empty. Give a table with a row for each example.")
    check_width(max(len(row) for _, row in head), path)
    start, has_header = find_start(head[: max(10, 50_000 // len(head[-1][1]))], known)
    if options.skip_rows is not None:
        start, has_header = 0, has_header and start == 0
    notes = list(rows.notes)
    if start:
        notes.append(
            f"The table in {path.name} starts on line {head[start][0]}; --skip_rows overrides this."
        )
    head = head[start:]
    # A worksheet leaves out a row's last empty cells, so its rows have no common length.
    ragged = rows.delimiter is None
    width = max(len(row) for _, row in (head if ragged else head[:1]))
    columns, lengths = _columns(rows, head, width, path)
    if ragged:
        lengths[:] = width

    if options.header is not None:
        has_header = options.header
    elif not has_header:
        differ = complete and {*map(loose_name, known)}.isdisjoint(map(loose_name, head[0][1]))
        has_header = first_row_is_header(columns, differ)
    if options.header is None and not has_header:
        notes.append(f"{path.name} has no header row; --header overrides this.")

    first, stop = int(has_header), len(lengths) - count_footer(columns, lengths)
    lines = columns[0].lines
    if first >= stop:
        raise InputError(f"{path} has column names but no rows. Add rows, or give --header=false.")
    if stop < len(lines):
        notes.append(f"Left out the totals or notes from line {lines[stop]} of {path.name} on.")
    used = _used(columns, stop, has_header, len(known) if complete else 0)
    if (short := lengths[:stop] <= used[-1]).any():
        row = int(short.argmax())
        raise _uneven(path, int(lines[row]), int(lengths[row]), int(lines[0]), width)
    names = unique_names([columns[at].written[0].as_py() if has_header else "" for at in used])
    named = [
        dataclasses.replace(columns[at].rows(first, stop), name=name)
        for name, at in zip(names, used, strict=True)
    ]
    return Grid(named, has_header, rows.delimiter, notes)


def check_width(width: int, path: Path) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"A table can have {MAX_COLUMNS:,} columns, but {path} has {width:,}. "
            "Save wider numeric data as .npz."
        )


def unique_names(written: Sequence[str]) -> list[str]:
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


def _columns(
    rows: Rows, head: list[tuple[int, list[str]]], width: int, path: Path
) -> tuple[list[Cells], np.ndarray]:
    """Returns the rows that are not blank as columns, and how many cells each row had."""
    first_line = head[0][0]
    if written := rows.regular(first_line, width):
        lines = first_line + np.arange(len(written[0]), dtype=np.int32)
        lengths = np.full_like(lines, width)
    else:
        written, lines, lengths = _padded(itertools.chain(head, rows.numbered), width, path)

    blank = np.ones(len(lines), bool)
    for column in written:
        blank[blank] = np.asarray(pc.equal(pc.utf8_trim(column.filter(blank), _FILLER), ""))
        if not blank.any():
            break
    else:
        lines, lengths = lines[~blank], lengths[~blank]
        for at, column in enumerate(written):
            written[at] = column.filter(~blank)
    return [Cells("", column, lines, path) for column in written], lengths


def _padded(
    rows: Iterable[tuple[int, list[str]]], width: int, path: Path
) -> tuple[list[pa.ChunkedArray], np.ndarray, np.ndarray]:
    """Returns rows of any length as `width` columns, with each row's line and length."""
    chunks: list[list[pa.Array]] = []
    places: list[np.ndarray] = []
    cells: list[str] = []
    lines_and_lengths: list[int] = []

    def store() -> None:
        block = pa.array(cells, pa.string())
        chunks.append([block.take(np.arange(at, len(cells), width)) for at in range(width)])
        places.append(np.array(lines_and_lengths, np.int32).reshape(-1, 2))
        cells.clear()
        lines_and_lengths.clear()

    first_line, chunk_cells = 0, max(_CHUNK_CELLS, 200 * width)
    for line, row in rows:
        first_line = first_line or line
        lines_and_lengths += line, len(row)
        if len(row) != width:
            if clean_name("".join(row[width:])):
                raise _uneven(path, line, len(row), first_line, width)
            row = row[:width] + [""] * (width - len(row))
        cells += row
        if len(cells) >= chunk_cells:
            store()
    store()
    lines, lengths = np.concatenate(places).T
    return [pa.chunked_array(pieces) for pieces in zip(*chunks, strict=True)], lines, lengths


def _used(columns: list[Cells], stop: int, has_header: bool, min_width: int) -> list[int]:
    """Returns the positions of the columns that are more than a margin or a last delimiter."""
    used = [
        at
        for at, column in enumerate(columns)
        if not (is_blank(column.written[:1]).all() and is_blank(column.written[:stop]).all())
    ]
    if has_header:
        return used
    # Only its position names such a column, so an empty one keeps its place.
    end = max(used[-1] + 1, min(min_width, len(columns)))
    return list(range(0 if min_width else used[0], end))


def _uneven(path: Path, line: int, length: int, first_line: int, width: int) -> InputError:
    return InputError(
        f"{path}, line {line} has {length} cells, but line {first_line} has {width}. Complete a "
        "row that is cut short and quote cells that hold the delimiter, or give --delimiter or "
        "--skip_rows if the table is misread."
    )
