"""What every source is read into."""

import dataclasses
import re
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import Column
from keras_dbn.errors import InputError


@dataclasses.dataclass(frozen=True, eq=False)
class Examples:
    """Rows as the user has them: nothing is scaled or encoded.

    Attributes:
        name: The source's name, safe as a folder name.
        x: An array in its own type and shape, a memory map, a CSR matrix or a data frame.
        y: The user's own labels, with None or NaN for an unlabelled row; two-dimensional
            for several targets or one-hot labels; None if there are no labels.
        test: The source's own test split.
        target_names: The columns that `y` came from, for a table.
        notes: Sentences for the user on what was decided.
        cells: Every column of a table as written, or the `file` of each image.
        columns: How each column of a table was read, targets included.
        delimiter, header: Those of a table's file. The names are as written, if it has any.
    """

    name: str
    x: Any
    y: np.ndarray | None = None
    test: "Examples | None" = None
    target_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    cells: pd.DataFrame | None = None
    columns: dict[str, Column] | None = None
    delimiter: str | None = None
    header: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if 0 in self.x.shape:
            raise InputError(f"{self.name} holds no data: its inputs have shape {self.x.shape}.")
        if self.y is not None and len(self.y) != self.x.shape[0]:
            raise InputError(
                f"{self.name} has {self.x.shape[0]:,} rows but {len(self.y):,} labels. "
                "Give one label for each row."
            )
        if self.test is not None and self.test.x.shape[1:] != self.x.shape[1:]:
            raise InputError(
                f"{self.name} has training rows of shape {self.x.shape[1:]} but test rows of "
                f"shape {self.test.x.shape[1:]}. Give both the same shape."
            )


def folder_name(name: str) -> str:
    """Returns `name` with only letters, digits, `_`, `-` and inner dots."""
    return re.sub(r"[^\w.-]+", "_", name)[:60].strip("._-") or "data"
