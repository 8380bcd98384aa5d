"""Parquet files, whose columns state their own types."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from keras_dbn.data.damage import check_expansion, reading
from keras_dbn.data.tables.sheet import UNPACKED_MB, check_width
from keras_dbn.errors import InputError

PARQUET = (".parquet", ".pq")


def read_parquet(path: Path) -> tuple[list[str], list[pd.Series]]:
    """Returns the names and the columns, without an index of row numbers."""
    pd.DataFrame().to_parquet()  # This makes Arrow know pandas' own types, such as periods.
    with reading(path, "Parquet", pa.ArrowException), pyarrow.parquet.ParquetFile(path) as file:
        check_width(len(file.schema_arrow), path)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        # A run of equal values takes no room in the file, and at least a byte a cell in memory.
        sizes = (max(each.total_byte_size, each.num_rows * each.num_columns) for each in groups)
        check_expansion(path, sum(sizes), UNPACKED_MB)
        table = file.read()
    kept = [
        (field.name, _series(column))
        for field, column in zip(table.schema, table.columns, strict=True)
        if not (field.name.startswith("__index_level_") and pa.types.is_integer(field.type))
    ]
    if not table.num_rows or not kept:
        raise InputError(f"{path} is empty. Give a table with a row for each example.")
    return [name for name, _ in kept], [series for _, series in kept]


def _series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_integer(column.type):
        return column.to_pandas(types_mapper=pd.ArrowDtype)  # A gap must not make ids floats.
    is_text = column.type in (pa.string(), pa.large_string())
    if is_text and pc.all(pc.match_substring_regex(column, "^[0-9]*$")).as_py():
        # The writer could have stored digits as numbers, so they are codes.
        column = column.dictionary_encode()
    return column.to_pandas()
