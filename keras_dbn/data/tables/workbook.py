"""A worksheet's cells, in their own types: openpyxl reads `.xlsx`, and xlrd `.xls`."""

import functools
import io
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns.cells import Percent, Uncomputed
from keras_dbn.data.damage import check_expansion, reading
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.sheet import UNPACKED_MB, Sheet, check_width
from keras_dbn.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
# By title: whether a sheet is visible, and a function for its rows. A cell never written is None.
Sheets = dict[str, tuple[bool, Callable[[], list[list[Any]]]]]


def read_workbook(path: Path, options: ReadOptions) -> Sheet:
    """Returns the rows of the sheet that is asked for, or of the first that holds a table."""
    import xlrd

    # openpyxl warns of styles and extensions that it skips; none affects a value.
    damage = (xlrd.XLRDError, xlrd.compdoc.CompDocError, IndexError)
    with reading(path, "an Excel workbook", *damage), warnings.catch_warnings(action="ignore"):
        sheets = _xlsx(path) if zipfile.is_zipfile(path) else _xls(path)
        titles = {str(position): title for position, title in enumerate(sheets)}
        titles |= {title: title for title in sheets}
        tried = [title for title, (is_visible, _) in sheets.items() if is_visible] + [titles["0"]]
        if options.sheet is not None and str(options.sheet) not in titles:
            names = ", ".join(sheets)
            raise InputError(f"`sheet` is {options.sheet!r}, but {path} has the sheets {names}.")
        for title in tried if options.sheet is None else [titles[str(options.sheet)]]:
            rows = sheets[title][1]()
            if any(len(row) - row.count(None) > 1 for row in rows[:50]):
                break
    notes = []
    if options.sheet is None and len(sheets) > 1:
        notes = [f"Read the sheet {title!r} of {path.name}; `sheet` chooses another."]
    for row in rows:
        while row and row[-1] is None:
            row.pop()
    while rows and not rows[-1]:
        rows.pop()
    check_width(width := max(map(len, rows), default=0), path)
    rows = [row + [None] * (width - len(row)) for row in rows]
    cells = pd.DataFrame(rows, range(1, len(rows) + 1), dtype=object).iloc[options.skip_rows :]
    return Sheet(cells.fillna(""), np.full(len(cells), cells.shape[1]), None, notes)


def _xlsx(path: Path) -> Sheets:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        check_expansion(path, sum(member.file_size for member in archive.infolist()), UNPACKED_MB)

    def worksheets(results: bool) -> dict[str, Any]:
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), True, data_only=results)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # The size that a file states is often wrong.
        return {sheet.title: sheet for sheet in book.worksheets}

    def rows(sheet: Any) -> list[list[Any]]:
        found, may_lack_results = [], False
        for row in sheet.iter_rows():
            found.append([_shown(cell.value, cell.number_format) for cell in row])
            for at, cell in enumerate(row):
                if cell.value is None and cell.data_type != "n":
                    found[-1][at] = ""
                may_lack_results |= found[-1][at] is None and hasattr(cell, "row")
        if may_lack_results:
            for values, row in zip(found, worksheets(False)[sheet.title].iter_rows(), strict=True):
                for at, cell in enumerate(row):
                    if values[at] is None and cell.data_type == "f":
                        values[at] = Uncomputed(getattr(cell.value, "text", cell.value))
        return found

    return {
        title: (sheet.sheet_state == "visible", functools.partial(rows, sheet))
        for title, sheet in worksheets(True).items()
    }


def _xls(path: Path) -> Sheets:
    import xlrd

    book = xlrd.open_workbook(path, logfile=io.StringIO(), formatting_info=True, ragged_rows=True)

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return moment if cell.value >= 1 else moment.time()
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return _shown(bool(cell.value), None)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        if cell.value == "":
            return None
        form = book.format_map[book.xf_list[cell.xf_index].format_key]
        return _shown(cell.value, form.format_str)

    def rows(sheet: Any) -> list[list[Any]]:
        return [[value(cell) for cell in row] for row in sheet.get_rows()]

    return {sheet.name: (not sheet.visibility, functools.partial(rows, sheet)) for sheet in book}


def _shown(value: Any, number_format: str | None) -> Any:
    """Returns a cell as its spreadsheet shows it, where that differs in meaning."""
    if isinstance(value, bool):
        return str(value).upper()
    # A % in quotes is only text beside the number.
    is_percent = number_format and re.fullmatch(r'([^"\\%]|"[^"]*"|\\.)*%.*', number_format)
    return Percent(value) if is_percent and isinstance(value, int | float) else value
