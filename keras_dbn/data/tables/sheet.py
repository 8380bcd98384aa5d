"""What a text file or a worksheet holds, before it is known where its table is."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from keras_dbn.errors import InputError

MAX_COLUMNS = 10_000
UNPACKED_MB = 256  # What any compressed table may expand to.


class Sheet(NamedTuple):
    """Cells by line number and position, with "" for a blank one.

    Attributes:
        lengths: The number of cells that each row was written with; 0 for an empty line.
        delimiter: None for a worksheet.
    """

    cells: pd.DataFrame
    lengths: np.ndarray
    delimiter: str | None
    notes: list[str]


def check_width(width: int, path: Path) -> None:
    if width > MAX_COLUMNS:
        raise InputError(
            f"A table can have {MAX_COLUMNS:,} columns, but {path} has {width:,}. "
            "Save wider numeric data as .npz."
        )
