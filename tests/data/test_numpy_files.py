import tracemalloc

import numpy as np
import pytest
import scipy.sparse

from keras_dbn.data import ReadOptions, load, numpy_files, spooling
from keras_dbn.errors import InputError

X = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
STREAM = ReadOptions(stream_above_mb=0)


@pytest.mark.parametrize("options", [ReadOptions(), STREAM])
@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4")])
def test_npz_gives_both_splits_in_memory_or_mapped(tmp_path, x, options):
    path = tmp_path / "set.npz"
    labels = np.array([[b"a"], [b"b"], [b"a"], [b"c"]])
    np.savez_compressed(path, X_train=x, y_train=labels, x_test=x[:1], y_test=["b"], extra=[1])
    found = load(path, options=options)
    np.testing.assert_array_equal(found.x, X)
    assert isinstance(found.x, np.memmap) == (options is STREAM)
    assert (found.y.tolist(), found.test.y.tolist()) == (["a", "b", "a", "c"], ["b"])
    assert found.notes == ("Not read from set.npz: extra.",)


def test_a_streamed_member_is_never_held_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(spooling, "CHUNK_BYTES", 2**16)
    np.savez(tmp_path / "set.npz", x=np.ones((8000, 1000), np.uint8))
    tracemalloc.start()
    x = load(tmp_path / "set.npz", options=ReadOptions(stream_above_mb=1)).x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 8
    assert x.sum() == x.size


def test_a_large_npy_is_mapped(tmp_path):
    np.save(tmp_path / "x.npy", X)
    found = load(tmp_path / "x.npy", options=STREAM)
    assert isinstance(found.x, np.memmap)
    assert (found.x.tolist(), found.y) == (X.tolist(), None)


def test_a_sparse_matrix_stays_sparse(tmp_path):
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.coo_array(np.eye(3)))
    x = load(tmp_path / "x.npz").x
    assert (x.format, x.toarray().tolist()) == ("csr", np.eye(3).tolist())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X, "y": [1, 2]}, "4 rows but 2 labels"),
        ({"x": X[:0]}, "no data"),
        ({"a": X, "b": X}, "holds a, b"),
        ({"x": X, "y": np.array([{}] * 4)}, "pickled"),
        ({"x": [["a"]]}, "must hold numbers"),
        ({"x_train": X, "x_test": X[:, :1]}, "same shape"),
    ],
)
def test_unusable_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "set.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "set.npz")


@pytest.mark.parametrize("options", [ReadOptions(), STREAM])
@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez)])
def test_a_truncated_file_is_named(tmp_path, name, save, options):
    path = tmp_path / name
    save(path, X)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(InputError, match=f"{name} cannot be read"):
        load(path, options=options)


def test_a_sparse_matrix_takes_the_labels_beside_it(tmp_path):
    matrix = scipy.sparse.csr_array(np.eye(3))
    parts = {name: getattr(matrix, name) for name in ("data", "indices", "indptr", "shape")}
    np.savez(tmp_path / "set.npz", format="csr", y=[4, 5, 6], **parts)
    found = load(tmp_path / "set.npz")
    assert (found.x.nnz, found.y.tolist(), found.notes) == (3, [4, 5, 6], ())


def test_only_a_compressed_file_is_held_to_the_limit_on_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(numpy_files, "ARRAY_MB", 1)
    x = np.zeros((1024, 1024))
    np.savez(tmp_path / "plain.npz", x=x)
    np.savez_compressed(tmp_path / "packed.npz", x=x)
    assert load(tmp_path / "plain.npz").x.shape == x.shape
    with pytest.raises(InputError, match=r"packed\.npz unpacks to at least 8 MB"):
        load(tmp_path / "packed.npz")
