"""Writing answers as tables that are safe to open in a spreadsheet."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from keras_dbn.columns.cells import Percent
from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.tasks import Unsupervised

TYPED_SUFFIXES = (".xlsx", ".parquet")
SUFFIXES = (".csv", ".tsv", *TYPED_SUFFIXES)
# Text that is neither a formula nor holds a control character. Arrow finds it without a loop.
_HARMLESS = r"(?:-[0-9.]+|[0-9A-Za-z][ -~]*)?"
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
# A signed number, with any currency or unit, can call nothing.
_NUMBER = re.compile(
    r"\s*[+-][$€£¥₹]?[\d.,' \xa0\u202f]*([eE][+-]?\d+)?"
    r"([$€£¥₹%‰]|(?<=\d )[°\w/]{1,8})?\s*"
)


def answer_columns(outputs: dict[str, np.ndarray], schema: dict[str, Any]) -> pd.DataFrame:
    """Returns the columns that `predict` appends, for a model's outputs."""
    if "probabilities" in outputs:
        names = [f"probability_{label}" for label in schema["classes"]]
        probabilities = pd.DataFrame(outputs["probabilities"], columns=names)
        return pd.concat([pd.Series(outputs["label"], name="label"), probabilities], axis=1)
    if "value" in outputs:
        names = [name for name in ("value", "lower", "upper") if name in outputs]
        return pd.concat([by_target(name, outputs[name], schema) for name in names], axis=1)
    features = pd.DataFrame(outputs.get("features")).add_prefix("feature_")
    alarms = {name: outputs[name] for name in Unsupervised.test_outputs if name in outputs}
    return pd.concat([pd.DataFrame(alarms), features], axis=1)


def by_target(name: str, values: np.ndarray, schema: dict[str, Any]) -> pd.DataFrame:
    """Returns one column called `name`, or for several targets one `name_TARGET` for each."""
    frame = pd.DataFrame(values)
    if frame.shape[1] == 1:
        return frame.set_axis([name], axis=1)
    return frame.set_axis(schema["target_names"] or frame.columns, axis=1).add_prefix(f"{name}_")


def require_table_name(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"`output` must end in one of {', '.join(SUFFIXES)}, but it is {path}.")


def write_table(frame: pd.DataFrame, path: Path, delimiter: str = ",", header: bool = True) -> None:
    """Writes the format that the suffix names. No cell that holds text becomes a formula."""
    require_table_name(path)
    suffix = path.suffix.lower()
    with written_whole(path) as scratch:
        if suffix == ".parquet":
            frame.to_parquet(scratch, index=False)
        elif suffix == ".xlsx":
            _write_workbook(frame, scratch, header)
        else:
            delimiter = "\t" if suffix == ".tsv" else delimiter
            text = without_formulas(frame).to_csv(index=False, sep=delimiter, header=header)
            # Without a byte-order mark, spreadsheets misread accents.
            scratch.write_bytes(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def without_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Returns the table with an apostrophe before any text that a spreadsheet would run."""
    return _with_texts(frame, _inert)


def _with_texts(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Returns the table with each text changed, in its cells and in its header."""

    def changed(cell: Any) -> Any:
        return change(cell) if isinstance(cell, str) else cell

    frame = frame.rename(columns=changed)
    for position in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]).tolist():
        cells = frame.iloc[:, position]
        if not (cells.dtype == "str" and cells.str.fullmatch(_HARMLESS, na=True).all()):
            frame.isetitem(position, pd.Series(map(changed, cells), cells.index, object))
    return frame


def _inert(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _write_workbook(frame: pd.DataFrame, path: Path, header: bool) -> None:
    if len(frame) >= 2**20 or frame.shape[1] > 2**14:
        raise InputError(f"A worksheet cannot hold {frame.shape} cells. Write .csv or .parquet.")
    # A workbook can hold neither control characters nor time zones.
    frame = _with_texts(frame, lambda text: ILLEGAL_CHARACTERS_RE.sub("\ufffd", text))
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("datetimetz"), "str"))
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False, header=header)
        sheet = writer.book.active
        for at in np.flatnonzero(frame.dtypes == "object").tolist():
            for line, value in enumerate(frame.iloc[:, at], 1 + header):
                if isinstance(value, Percent):
                    sheet.cell(line, at + 1).number_format = "0.00%"
        for row in sheet.iter_rows():
            for cell in row:
                if cell.data_type in ("f", "e"):
                    cell.data_type = "s"
