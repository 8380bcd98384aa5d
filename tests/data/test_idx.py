import gzip
import struct

import numpy as np
import pytest

from keras_dbn.data import load
from keras_dbn.errors import InputError

X = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def test_plain_and_compressed_files_give_both_splits(tmp_path):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(X)))
    (tmp_path / "train-labels.idx1-ubyte").write_bytes(idx(np.uint8([3, 1, 4, 1])))
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(idx(X[2:]))
    found = load(tmp_path)
    assert (found.x.tolist(), found.x.dtype) == (X.tolist(), np.uint8)
    assert (found.y.tolist(), found.test.x.tolist()) == ([3, 1, 4, 1], X[2:].tolist())


@pytest.mark.parametrize(
    ("content", "message"),
    [(idx(X)[:-4], "after 20 of its 24"), (b"<html>", "does not start"), (b"", "cannot be read")],
)
def test_a_damaged_file_is_refused(tmp_path, content, message):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path)


def test_a_file_that_unpacks_to_too_much_is_refused_by_its_header(tmp_path):
    header = struct.pack(">HBB3I", 0, 8, 3, 2**13, 2**10, 2**10)
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(header))
    with pytest.raises(InputError, match=r"unpacks to at least 8,192 MB.*limit is 2,048 MB"):
        load(tmp_path)
