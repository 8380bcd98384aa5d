"""The rows of a delimited file or a worksheet, as text."""

import csv
import dataclasses
import datetime
import gzip
import itertools
import re
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pyarrow as pa

from keras_dbn.data.damage import reading
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.regular import regular_columns
from keras_dbn.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm")
# Unicode and Windows' code pages. Offered every encoding, the detector misreads short files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030", "big5"),
)
_NO_DELIMITER = "\x1f"


@dataclasses.dataclass(frozen=True)
class Rows:
    """A file's rows.

    Attributes:
        numbered: Each row's first line number and cells.
        delimiter: None for a worksheet.
        regular: Given a line number and a width, the `regular_columns` from that line on.
    """

    numbered: Iterator[tuple[int, list[str]]]
    delimiter: str | None
    notes: tuple[str, ...]
    regular: Callable[[int, int], list[pa.ChunkedArray] | None] = lambda line, width: None


def open_rows(path: Path, options: ReadOptions) -> Rows:
    """Returns the rows below `options.skip_rows`, to be read once."""
    return (_worksheet if path.suffix.lower() in WORKBOOKS else _delimited)(path, options)


def _delimited(path: Path, options: ReadOptions) -> Rows:
    encoding = options.encoding or _encoding(path)
    notes: tuple[str, ...] = ()
    if not options.encoding and not encoding.lower().startswith(("utf", "ascii")):
        notes = (f"Read {path.name} as {encoding}; --encoding overrides this.",)
    skipped = options.skip_rows or 0
    lines = itertools.islice(_lines(path, encoding), skipped, None)
    head = list(itertools.islice(lines, 60))
    delimiter = options.delimiter or _delimiter(head)
    records = _records(itertools.chain(head, lines), delimiter, skipped, path)

    def regular(line: int, width: int) -> list[pa.ChunkedArray] | None:
        rest = itertools.islice(_lines(path, encoding), line - 1, None)
        return regular_columns(rest, delimiter, width)

    return Rows(records, delimiter, notes, regular)


def _open(path: Path, mode: str, **settings: Any) -> Any:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **settings)


def _encoding(path: Path) -> str:
    with reading(path, "a table"), _open(path, "rb") as file:
        content = file.read()
    found = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise InputError(
            f"{path} must be text, Excel (.xlsx), Parquet, .npy or .npz, but it is binary. "
            "Check its extension or, if it is text, give --encoding."
        )
    return found["encoding"]


def _lines(path: Path, encoding: str) -> Iterator[str]:
    with reading(path, "a table"), _open(path, "rt", encoding=encoding) as file:
        try:
            yield file.readline().removeprefix("\ufeff")
            yield from file
        except UnicodeError as error:
            raise InputError(
                f"{path} is not {encoding} text throughout. Give its --encoding, or save it as "
                "UTF-8."
            ) from error


def _delimiter(head: list[str]) -> str:
    lines = [line.replace("\0", "") for line in head if line.strip()]
    if lines and all(re.match(r"\w+::", line) for line in lines):
        return "::"
    # Whole lines, but few of a wide table's: the detector's time grows with the text.
    count = max(4, 50_000 // max(map(len, lines), default=1))
    dialect = clevercsv.Detector().detect("".join(lines[:count]), delimiters=list(",;\t|"))
    return (dialect and dialect.delimiter) or _NO_DELIMITER


def _records(
    lines: Iterator[str], delimiter: str, skipped: int, path: Path
) -> Iterator[tuple[int, list[str]]]:
    if delimiter == "::":
        yield from enumerate((line.rstrip("\n").split("::") for line in lines), skipped + 1)
        return
    # The empty last line gives an empty row, unless an open quote swallows it.
    reader = csv.reader(itertools.chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
    start = end = skipped
    try:
        for row in reader:
            start, end = end, skipped + reader.line_num
            yield start + 1, row
    except csv.Error:
        start, row = end, ["too long"]
    if row:
        raise InputError(
            f"{path}, line {start + 1}: a quoted cell does not end, or is longer than "
            f"{csv.field_size_limit():,} characters. Close or remove the quote."
        )


def _worksheet(path: Path, options: ReadOptions) -> Rows:
    import openpyxl

    # openpyxl warns of styles and extensions that it skips; none affects a value.
    with reading(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        try:
            sheet = _choose_sheet(book.worksheets, options.sheet, path)
            values = list(sheet.iter_rows(values_only=True))
        finally:
            book.close()
    notes: tuple[str, ...] = ()
    if options.sheet is None and len(book.worksheets) > 1:
        notes = (f"Read the sheet {sheet.title!r} of {path.name}; --sheet chooses another.",)
    rows = ([_written(value, options.decimal or ".") for value in row] for row in values)
    return Rows(itertools.islice(enumerate(rows, 1), options.skip_rows, None), None, notes)


def _choose_sheet(sheets: list[Any], wanted: str | int | None, path: Path) -> Any:
    for sheet in sheets:
        # The size that a file states is often wrong, and openpyxl would stop there.
        sheet.reset_dimensions()
    if wanted is None:
        shown = (sheet for sheet in sheets if sheet.sheet_state == "visible")
        return next(filter(_has_columns, shown), sheets[0])
    by_name = {sheet.title: sheet for sheet in sheets}
    choices = {str(position): sheet for position, sheet in enumerate(sheets)} | by_name
    if str(wanted) not in choices:
        raise InputError(f"--sheet is {wanted!r}, but {path} has the sheets {', '.join(by_name)}.")
    return choices[str(wanted)]


def _has_columns(sheet: Any) -> bool:
    """Tells a table from an empty sheet or a cover note."""
    return any(len(row) - row.count(None) > 1 for row in itertools.islice(sheet.values, 50))


def _written(value: object, decimal: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).replace(".", decimal)
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
