"""Chooses the reader for whatever `--dataset` names."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from keras_dbn.data.catalogue import read_digits, read_tfds
from keras_dbn.data.examples import Examples
from keras_dbn.data.idx import read_idx_folder
from keras_dbn.data.numpy_files import read_npy, read_npz
from keras_dbn.data.options import ReadOptions


def load(
    source: str | os.PathLike[str],
    *,
    target: str | int | Sequence[str | int] | None = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    like: Mapping[str, str] | None = None,
) -> Examples:
    path = Path(source).expanduser()
    if source == "digits":
        return read_digits()
    if path.is_dir():
        return read_idx_folder(path, options)
    if not path.exists():
        return read_tfds(str(source), options)
    return {".npy": read_npy, ".npz": read_npz}[path.suffix.lower()](path, options)
