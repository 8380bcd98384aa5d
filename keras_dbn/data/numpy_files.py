"""NumPy's `.npy` and `.npz` files, and SciPy's sparse `.npz`. Nothing is unpickled."""

import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import scipy.sparse
from numpy.lib import format as npy

from keras_dbn.data.damage import ARRAY_MB, check_expansion, reading
from keras_dbn.data.examples import Examples
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.spooling import read_array
from keras_dbn.data.variables import examples_of
from keras_dbn.errors import InputError

_SPARSE_PARTS = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"}


def read_npy(path: Path, options: ReadOptions) -> Examples:
    """Returns the file's rows, without labels."""
    return examples_of(path, ["the array"], lambda _: load_npy(path, options))


def load_npy(path: Path, options: ReadOptions) -> np.ndarray:
    with reading(path, "a .npy file", TokenError), path.open("rb") as stream:
        _header(stream, str(path))
        return np.load(path, mmap_mode="r" if options.streams(path.stat().st_size) else None)


def read_npz(path: Path, options: ReadOptions) -> Examples:
    """Returns the file's named arrays. The parts of a sparse matrix count as `x`."""
    with reading(path, "a .npz file"), zipfile.ZipFile(path) as archive:
        check_expansion(path, sum(member.file_size for member in archive.infolist()), ARRAY_MB)
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        is_sparse = {"format", "shape", "data"} <= members.keys()

        def read(name: str) -> Any:
            if is_sparse and name == "x":
                return scipy.sparse.load_npz(path)
            with archive.open(members[name]) as stream:
                shape, column_major, dtype = _header(stream, f"{name} in {path}")
                if column_major:
                    return read_array(stream, shape[::-1], dtype, options).T
                return read_array(stream, shape, dtype, options)

        others = sorted(members.keys() - _SPARSE_PARTS - {"_is_array"})
        return examples_of(path, [*others, "x"] if is_sparse else members, read)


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
