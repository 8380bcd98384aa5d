import struct

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from keras_dbn.data import ReadOptions, load, matlab
from keras_dbn.errors import InputError

X = np.arange(24.0).reshape(4, 2, 3)


def save_version_5(path, variables):
    scipy.io.savemat(path, variables, do_compression=True)


def save_version_7_3(path, variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            write_node(file, name, value)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def write_node(file, name, value):
    """Lays a value out as MATLAB's save -v7.3 does."""
    if isinstance(value, dict):
        return file.create_group(name)
    if scipy.sparse.issparse(value):
        node, matrix = file.create_group(name), value.tocsc()
        node.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
        node.update(data=matrix.data, ir=np.uint64(matrix.indices), jc=np.uint64(matrix.indptr))
        return node
    value = np.asarray(value)
    if value.dtype == object:
        cells = [write_node(file, f"#refs#/{name}{at}", cell) for at, cell in enumerate(value.flat)]
        references = np.array([cell.ref for cell in cells], h5py.ref_dtype)
        return file.create_dataset(name, data=references.reshape(value.shape).T)
    if value.dtype.kind != "U":
        return file.create_dataset(name, data=np.atleast_2d(value).T, compression="gzip")
    width = max(map(len, value.flat))
    codes = np.uint16([[*map(ord, text.ljust(width))] for text in value.flat])
    node = file.create_dataset(name, data=codes.T if width else np.uint64([0, 0]))
    node.attrs["MATLAB_class"] = np.bytes_("char")
    if not width:
        node.attrs["MATLAB_empty"] = np.uint8(1)
    return node


@pytest.fixture(params=[save_version_5, save_version_7_3])
def mat(request, tmp_path):
    def save(**variables):
        request.param(tmp_path / "set.mat", variables)
        return tmp_path / "set.mat"

    return save


@pytest.mark.parametrize("limit", [0, 1024])
def test_both_splits_have_the_shapes_that_matlab_shows(mat, limit):
    path = mat(X_train=X, y_train=[[1], [2], [1], [3]], x_test=X[:2], y_test=[2, 1], extra=[1])
    found = load(path, options=ReadOptions(stream_above_mb=limit))
    assert (found.x.tolist(), found.test.x.tolist()) == (X.tolist(), X[:2].tolist())
    assert (found.y.tolist(), found.test.y.tolist()) == ([1, 2, 1, 3], [2, 1])
    assert found.notes == ("Not read from set.mat: extra.",)


def test_the_only_variable_is_the_inputs(mat):
    found = load(mat(measurements=X))
    assert (found.x.tolist(), found.y) == (X.tolist(), None)


@pytest.mark.parametrize("x", [X, X[:, 0]])
def test_examples_may_lie_along_the_last_axis(mat, x):
    found = load(mat(X=np.moveaxis(x, 0, -1), y=[1, 2, 1, 3]))
    assert found.x.tolist() == x.tolist()
    assert "last axis" in found.notes[0]


def test_sparse_inputs_stay_sparse_and_sparse_labels_become_dense(mat):
    y = scipy.sparse.csc_array([[1.0], [0], [0], [1]])
    found = load(mat(x=scipy.sparse.csc_array(X[:, 0]), y=y))
    assert (found.x.format, found.x.toarray().tolist()) == ("csr", X[:, 0].tolist())
    assert found.y.tolist() == [1, 0, 0, 1]


@pytest.mark.parametrize("shape", [(4, 1), (1, 4)])
def test_a_cell_array_gives_labels_and_an_empty_cell_none(mat, shape):
    y = load(mat(x=X, y=np.array(["oak", "", "érable", "oak"], object).reshape(shape))).y
    assert pd.Series(y).fillna("gap").tolist() == ["oak", "gap", "érable", "oak"]


def test_cells_of_numbers_are_numbers(mat):
    y = load(mat(x=X, y=np.array([[0.5], [2.0], [1.0], [3.0]], object))).y
    assert (y.dtype, y.tolist()) == (np.float64, [0.5, 2, 1, 3])


def test_a_character_matrix_loses_its_padding(mat):
    labels = ["oak", "birch", "fir", "oak"]
    assert load(mat(x=X, y=labels)).y.tolist() == labels


@pytest.mark.parametrize("x", [{"rows": X}, np.array([[X[0], X[1, :1, :2]]], object)])
def test_a_struct_or_cells_of_arrays_get_a_remedy(mat, x):
    with pytest.raises(InputError, match=r"save -struct.*cell2mat"):
        load(mat(x=x))


def test_a_file_that_unpacks_to_too_much_is_refused(mat, monkeypatch):
    monkeypatch.setattr(matlab, "ARRAY_MB", 1)
    with pytest.raises(InputError, match=r"set\.mat unpacks to at least 64 MB"):
        load(mat(x=np.zeros((4096, 2048))))


def test_the_limit_counts_what_cells_hold(mat, monkeypatch):
    monkeypatch.setattr(matlab, "ARRAY_MB", 1)
    with pytest.raises(InputError, match="unpacks to at least 64 MB"):
        load(mat(x=X, y=np.array([np.zeros((4096, 2048)), 1.0], object)))


def test_an_object_is_refused_unless_the_labels_are_another_variable(tmp_path):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    path = tmp_path / "set.mat"
    scipy.io.savemat(path, {"ids": np.uint32([[1]])})
    words = b"".join(element(1, word) for word in (b"kinds", b"MCOS", b"categorical"))
    categorical = element(
        14, element(6, struct.pack("<II", 17, 0)) + words + path.read_bytes()[128:]
    )
    scipy.io.savemat(path, {"x": X, "y": [1, 2, 1, 3]})
    path.write_bytes(path.read_bytes() + categorical)
    assert load(path).y.tolist() == [1, 2, 1, 3]
    scipy.io.savemat(path, {"x": X})
    path.write_bytes(path.read_bytes() + categorical)
    with pytest.raises(InputError, match="labels with cellstr"):
        load(path)


@pytest.mark.parametrize("kept", [slice(0), slice(100), slice(-20)])
def test_a_truncated_file_is_named(mat, kept):
    path = mat(x=X)
    path.write_bytes(path.read_bytes()[kept])
    with pytest.raises(InputError, match=r"set\.mat cannot be read"):
        load(path)
