"""Parquet files, whose columns state their own types."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from keras_dbn.data.damage import reading
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.cells import Cells
from keras_dbn.data.tables.grid import check_width, unique_names
from keras_dbn.data.tables.kinds import convert
from keras_dbn.data.tables.numbers import EXACT_BELOW, narrowed
from keras_dbn.errors import InputError


def read_parquet(path: Path) -> pd.DataFrame:
    """Returns the file's columns in Arrow's types, without an index of row numbers."""
    with reading(path, "Parquet", pa.ArrowException), pyarrow.parquet.ParquetFile(path) as file:
        check_width(len(file.schema_arrow), path)
        table = file.read()
    if not table.num_rows or not table.num_columns:
        raise InputError(f"{path} is empty. Give a table with a row for each example.")
    table = table.select(
        [
            position
            for position, field in enumerate(table.schema)
            if not (field.name.startswith("__index_level_") and pa.types.is_integer(field.type))
        ]
    )
    arrays = map(pd.arrays.ArrowExtensionArray, table.columns)
    return pd.DataFrame(dict(zip(unique_names(table.column_names), arrays, strict=True)))


def as_cells(column: pd.Series, path: Path) -> Cells:
    """Returns the column as it would stand in a text file; a row's number is its line."""
    values = pa.chunked_array(pa.array(column))
    if pa.types.is_boolean(values.type) or pa.types.is_nested(values.type):
        written = (None if value is None else str(value) for value in values.to_pylist())
        values = pa.chunked_array([pa.array(written, pa.string())])
    with reading(path, f"a table, at its column {column.name!r}", pa.ArrowException):
        text = values.cast(pa.string()).fill_null("")
    return Cells(str(column.name), text, np.arange(1, len(column) + 1), path)


def convert_frame(
    frame: pd.DataFrame, kinds: Mapping[str, str], path: Path, options: ReadOptions
) -> tuple[dict[str, Any], list[str]]:
    """Returns the columns in the types that a text table gets. Stored text stays text."""
    converted, notes = {}, []
    for name, column in frame.items():
        stored = _stored_kind(column.dtype.pyarrow_dtype)
        kind = kinds.get(name, stored)
        if kind == stored == "number":
            values = pa.chunked_array(pa.array(column)).to_numpy()
            kind_code = values.dtype.kind
            if kind_code == "i" or (kind_code == "f" and not (abs(values) >= EXACT_BELOW).any()):
                converted[name] = narrowed(values)
                continue
        # The rules for text know about infinities, long ids, decimals and time zones.
        settings = options if stored == "text" else ReadOptions(decimal=".")
        forced = {} if kind == "number" and name not in kinds else {name: kind}
        found, remarks = convert([as_cells(column, path)], forced, None, settings)
        converted.update(found)
        notes += remarks
    return converted, notes


def _stored_kind(stored: pa.DataType) -> str:
    if pa.types.is_timestamp(stored) or pa.types.is_date(stored):
        return "date"
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return "number" if any(test(stored) for test in tests) else "text"
