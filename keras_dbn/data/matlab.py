"""MATLAB's `.mat` files: HDF5 from version 7.3 on, and a format of its own before."""

import contextlib
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from keras_dbn.data.damage import ARRAY_MB, check_expansion, reading
from keras_dbn.data.examples import Examples
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.spooling import CHUNK_BYTES, gather
from keras_dbn.data.variables import examples_of
from keras_dbn.errors import InputError

_COMPRESSED = 15  # The type of a compressed variable, before version 7.3.
_DAMAGE = (scipy.io.matlab.MatReadError, struct.error, TypeError, IndexError)


def read_mat(path: Path, options: ReadOptions) -> Examples:
    """Returns the file's variables, in the shapes that MATLAB shows."""
    with _opened(path) as file:
        if isinstance(file, h5py.File):
            names = [name for name in file if not name.startswith("#")]
            return examples_of(path, names, lambda name: _from_hdf5(file[name], path, options))
        names = [name for name in file if not name.startswith("__")]
        # SciPy names every string, categorical or table None, though it may be the labels.
        if "None" in names and not {"y", "y_train"} & {name.lower() for name in names}:
            raise _not_an_array(path)
        return examples_of(path, names, lambda name: _from_version_5(file[name], path))


def numeric_variables(path: Path, options: ReadOptions) -> dict[str, np.ndarray]:
    """Returns the dense arrays of real numbers. A struct's are named as in `bearing.signal`."""
    found = {}
    with _opened(path) as file:
        for name, node in _leaves(file):
            if isinstance(node, h5py.Dataset) and node.dtype.kind in "biuf":
                is_object = "MATLAB_object_decode" in node.attrs
                node = None if is_object else _from_hdf5(node, path, options)
            if isinstance(node, np.ndarray) and node.dtype.kind in "biuf":
                found[name] = node
    return found


def _leaves(parent: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields what is no struct, in the order of the names, which both formats can give."""
    for name in sorted(name for name in parent if not name.startswith(("#", "__"))):
        node = parent[name]
        if isinstance(node, h5py.Group) and "MATLAB_sparse" not in node.attrs:
            yield from _leaves(node, f"{prefix}{name}.")
        elif type(node) is np.ndarray and node.dtype.names and node.size == 1:
            fields = dict(zip(node.dtype.names, node.item(), strict=True))
            yield from _leaves(fields, f"{prefix}{name}.")
        else:
            yield prefix + name, node


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """Yields an HDF5 file, or else the variables by name."""
    with reading(path, "a .mat file", *_DAMAGE):
        if h5py.is_hdf5(path):
            with h5py.File(path) as file:
                sizes: list[int] = []
                file.visititems(lambda _, node: sizes.append(getattr(node, "nbytes", 0)))
                check_expansion(path, sum(sizes), ARRAY_MB)
                yield file
        else:
            check_expansion(path, _unpacked_size(path), ARRAY_MB)
            yield scipy.io.loadmat(str(path))


def _unpacked_size(path: Path) -> int:
    """Sums the sizes with which compressed variables begin, which SciPy does not tell."""
    total = 0
    with path.open("rb") as file:
        tag = struct.Struct("<II" if file.read(128).endswith(b"IM") else ">II")
        while len(start := file.read(1024)) > tag.size:
            kind, size = tag.unpack_from(start)
            if kind == _COMPRESSED:
                total += tag.unpack(zlib.decompressobj().decompress(start[tag.size :], tag.size))[1]
            file.seek(tag.size + size - len(start), os.SEEK_CUR)
    return total


def _from_version_5(value: Any, path: Path) -> Any:
    if value.dtype.names:
        raise _not_an_array(path)
    if value.dtype == object:
        return _cells(list(value.flat), value.shape, path)
    return np.strings.rstrip(value) if value.dtype.kind == "U" else value


def _from_hdf5(node: Any, path: Path, options: ReadOptions) -> Any:
    """MATLAB stores arrays column by column, so HDF5 has their axes in reverse."""
    if "MATLAB_sparse" in node.attrs:
        shape = (int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1)
        return scipy.sparse.csc_array((node["data"][:], node["ir"][:], node["jc"][:]), shape)
    if isinstance(node, h5py.Group) or "MATLAB_object_decode" in node.attrs:
        raise _not_an_array(path)
    if "MATLAB_empty" in node.attrs:
        return np.empty((0, 0))
    shape = node.shape[::-1]
    if node.dtype == object:
        cells = [_from_hdf5(node.file[cell], path, options) for cell in node[:].T.flat]
        return _cells(cells, shape, path)
    if node.attrs.get("MATLAB_class") == b"char":
        return np.array(["".join(map(chr, row)).rstrip() for row in node[:].T])
    # A step shorter than the file's own chunks would unpack each of them many times.
    step = max(node.chunks[-1] if node.chunks else 1, CHUNK_BYTES * shape[0] // node.nbytes)
    chunks = (node[..., start : start + step].T for start in range(0, shape[0], step))
    return gather(chunks, shape, node.dtype, options)


def _cells(cells: list[Any], shape: tuple[int, ...], path: Path) -> np.ndarray:
    """Returns a cell array of labels, in which an empty cell is a gap."""
    if any(cell is None or cell.size > 1 for cell in cells):
        raise _not_an_array(path)
    labels = pd.Series([cell.item() if cell.size else None for cell in cells])
    return labels.to_numpy().reshape(shape)


def _not_an_array(path: Path) -> InputError:
    return InputError(
        f"{path} must hold plain arrays, but it has a struct, a table, an object or cells of "
        "arrays. Convert them with save -struct, table2array or cell2mat, and labels with cellstr."
    )
