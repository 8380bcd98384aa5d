"""Splits a delimited file with Arrow, which is far faster than `csv` but takes only even rows."""

import csv
import itertools
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

_BLOCK_CELLS = 1_000_000


def regular_columns(
    lines: Iterator[str], delimiter: str, width: int
) -> list[pa.ChunkedArray] | None:
    """Returns the cells that `csv` would give, if each line is empty or a row of `width` cells."""
    if delimiter not in {*",;\t|"}:
        return None
    names = [str(position) for position in range(width)]
    parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False)
    as_text = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    tables = []
    while block := list(itertools.islice(lines, max(1000, _BLOCK_CELLS // width))):
        # The empty last line gives an empty row, unless an open quote swallows it.
        content = "".join([*block[:-1], block[-1].removesuffix("\n"), "\n\n"]).encode()
        whole = pyarrow.csv.ReadOptions(
            column_names=names, block_size=min(len(content), 2**30), use_threads=False
        )
        try:
            table = pyarrow.csv.read_csv(pa.BufferReader(content), whole, parsing, as_text)
        except pa.ArrowInvalid:
            return None
        if table.num_rows != len(block) + 1:
            return None
        tables.append(table.slice(0, len(block)))
    columns = pa.concat_tables(tables).columns
    cells = pa.chunked_array([chunk for column in columns for chunk in column.chunks])
    if pc.max(pc.binary_length(cells)).as_py() > csv.field_size_limit():
        return None
    # Arrow does not skip the spaces after a delimiter, and so misses a quote that follows them.
    return None if pc.any(pc.starts_with(cells, " ")).as_py() else columns
