"""Which of a `.npz` or `.mat` file's named arrays are the inputs, the labels and the test split."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.errors import InputError


def examples_of(path: Path, names: Iterable[str], read: Callable[[str], Any]) -> Examples:
    """Reads `x_train`, `y_train`, `x_test` and `y_test`; or `x` and `y`; or the only array."""
    name, unread = folder_name(path.stem), {name.lower(): name for name in names}
    notes = []

    def take(key: str) -> Any:
        value = read(unread.pop(key))
        if getattr(value, "format", None) in ("csr", "csc", "bsr"):
            value.check_format(full_check=True)  # SciPy trusts the indices of a sparse matrix.
        return value

    def pair(x_key: str, y_key: str) -> tuple[Any, np.ndarray | None]:
        x = _inputs(take(x_key), f"{x_key} in {path}")
        y = _labels(take(y_key), x.shape[0], f"{y_key} in {path}") if y_key in unread else None
        if y is not None and len(y) != x.shape[0] and len(y) == x.shape[-1]:
            notes.append(f"The last axis of {x_key} counts the examples, as it matches {y_key}.")
            x = x.T if x.ndim == 2 else np.moveaxis(x, -1, 0)
        return x.tocsr() if scipy.sparse.issparse(x) else x, y

    keys = list(unread) if len(unread) == 1 else [key for key in ("x_train", "x") if key in unread]
    if not keys:
        raise InputError(
            f"{path} must hold arrays named x_train, y_train, x_test and y_test, or x and y, "
            f"but it holds {', '.join(unread) or 'none'}. Save it again with those names"
            + (", or give `window` for a recording." if path.suffix.lower() == ".mat" else ".")
        )
    x, y = pair(keys[0], "y_train" if "y_train" in unread else "y")
    test = Examples(name, *pair("x_test", "y_test")) if "x_test" in unread else None
    if unread:
        notes.append(f"Not read from {path.name}: {', '.join(unread)}.")
    return Examples(name, x, y, test, notes=tuple(notes))


def _inputs(x: Any, what: str) -> Any:
    if x.dtype.kind not in "biuf":
        raise InputError(
            f"{what} must hold numbers, but its type is {x.dtype}. "
            "Save a table with text or named columns as CSV or Parquet."
        )
    if x.ndim < 2:
        raise InputError(
            f"{what} must have a row of values for each example, but its shape is {x.shape}. "
            "For one value a row, save x.reshape(-1, 1). For a recording, give `window`."
        )
    return x


def _labels(y: Any, rows: int, what: str) -> np.ndarray:
    if y.ndim not in (1, 2):
        raise InputError(f"{what} must have shape (rows,) or (rows, targets), but has {y.shape}.")
    y = y.toarray() if scipy.sparse.issparse(y) else np.array(y)
    y = np.strings.decode(y, "utf-8") if y.dtype.kind == "S" else y
    # MATLAB has no arrays of one axis, so a list of labels is a column or a row.
    return y.ravel() if y.shape[1:] == (1,) or (len(y) == 1 and rows > 1) else y
