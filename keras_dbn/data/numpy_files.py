"""NumPy's `.npy` and `.npz` files, and SciPy's sparse `.npz`. Nothing is unpickled."""

import dataclasses
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import scipy.sparse
from numpy.lib import format as npy

from keras_dbn.data.damage import reading
from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.spooling import read_array
from keras_dbn.errors import InputError


def read_npy(path: Path, options: ReadOptions) -> Examples:
    """Returns the file's rows, without labels."""
    with reading(path, "a .npy file"), path.open("rb") as stream:
        _header(stream, str(path))
        x = np.load(path, mmap_mode="r" if options.streams(path.stat().st_size) else None)
    return Examples(folder_name(path.stem), _inputs(x, str(path)))


def read_npz(path: Path, options: ReadOptions) -> Examples:
    """Returns `x_train`, `y_train`, `x_test` and `y_test`; or `x` and `y`; or the only array."""
    with reading(path, "a .npz file"), zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}

        def take(key: str) -> np.ndarray:
            with archive.open(members.pop(key)) as stream:
                return _read(stream, f"{key} in {path}", options)

        def examples(x: Any, x_key: str, y_key: str, test: Examples | None = None) -> Examples:
            y = _labels(take(y_key), f"{y_key} in {path}") if y_key in members else None
            return Examples(folder_name(path.stem), _inputs(x, f"{x_key} in {path}"), y, test)

        if {"format", "shape", "data"} <= members.keys():
            matrix = scipy.sparse.load_npz(path).tocsr()
            matrix.check_format(full_check=True)
            return examples(matrix, "the matrix", "y")
        known: list[str] = [key for key in ("x_train", "x") if key in members]
        if not known and len(members) != 1:
            raise InputError(
                f"{path} must hold arrays named x_train, y_train, x_test and y_test, or x and y, "
                f"but it holds {', '.join(members) or 'none'}. Save it with "
                "numpy.savez(path, x=inputs, y=labels)."
            )
        key = (known or list(members))[0]
        x = take(key)
        test = examples(take("x_test"), "x_test", "y_test") if "x_test" in members else None
        found = examples(x, key, "y_train" if "y_train" in members else "y", test)
    notes = (f"Not read from {path.name}: {', '.join(members)}.",) if members else ()
    return dataclasses.replace(found, notes=notes)


def _header(stream: IO[bytes], what: str) -> tuple[tuple[int, ...], bool, np.dtype]:
    first_version = npy.read_magic(stream) == (1, 0)
    read = npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0
    shape, column_major, dtype = read(stream)
    if dtype.hasobject:
        raise InputError(
            f"{what} holds pickled Python objects, which are never loaded because they can run "
            "code. Save it again after .astype(float) or, for labels, .astype(str)."
        )
    return shape, column_major, dtype


def _read(stream: IO[bytes], what: str, options: ReadOptions) -> np.ndarray:
    shape, column_major, dtype = _header(stream, what)
    if column_major:
        return read_array(stream, shape[::-1], dtype, options).T
    return read_array(stream, shape, dtype, options)


def _inputs(x: Any, what: str) -> Any:
    if x.dtype.kind not in "biuf":
        raise InputError(
            f"{what} must hold numbers, but its type is {x.dtype}. "
            "Save a table with text or named columns as CSV or Parquet."
        )
    if x.ndim < 2:
        raise InputError(
            f"{what} must have a row of values for each example, but its shape is {x.shape}. "
            "For one value a row, save x.reshape(-1, 1)."
        )
    return x


def _labels(y: np.ndarray, what: str) -> np.ndarray:
    if y.ndim not in (1, 2):
        raise InputError(f"{what} must have shape (rows,) or (rows, targets), but has {y.shape}.")
    y = np.strings.decode(y, "utf-8") if y.dtype.kind == "S" else np.array(y)
    return y[:, 0] if y.shape[1:] == (1,) else y
