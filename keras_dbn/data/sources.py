"""Chooses the reader for whatever `source` names."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from keras_dbn.columns import Column
from keras_dbn.data.catalogue import read_digits, read_tfds
from keras_dbn.data.damage import existing
from keras_dbn.data.examples import Examples
from keras_dbn.data.idx import holds_idx, read_idx_folder
from keras_dbn.data.image_files import ENDINGS
from keras_dbn.data.images import read_image_folder
from keras_dbn.data.matlab import read_mat
from keras_dbn.data.numpy_files import load_npy, read_npy, read_npz
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.recordings.cutting import Layout
from keras_dbn.data.recordings.window_examples import read_recordings
from keras_dbn.data.tables.table_examples import read_table
from keras_dbn.errors import InputError

_TFDS_NAME = re.compile(r"[A-Za-z]\w*(/([\w=,-]|\.\d)+)?(:\d+\.[\d*]+\.[\d*]+)?")
_ARRAY_READERS = {".npy": read_npy, ".npz": read_npz, ".mat": read_mat}
_REMEDIES = {
    (".xlsb", ".ods", ".numbers"): "Save it as .xlsx or CSV.",
    (".json", ".jsonl", ".xml", ".arff", ".feather"): "Save it as CSV or Parquet.",
    (".pkl", ".pickle", ".joblib"): "A pickle can run code. Save the data as .npz or Parquet.",
    (".flac", ".mp3", ".ogg", ".m4a", ".aif", ".aiff"): "Save it as .wav.",
    (".zip", ".tar", ".tgz"): "Unpack it first.",
    (*ENDINGS, "-ubyte", "-ubyte.gz"): "Give its folder.",
}


def load(
    source: str | os.PathLike[str],
    *,
    target: str | int | Sequence[str | int] | None = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008
    like: Mapping[str, Column | str] | Layout | None = None,
) -> Examples:
    """Reads `digits`, a TFDS name, an IDX or image folder, `.npz`, `.npy`, `.mat` or a table.

    A file or folder that exists wins over a TFDS name. With `options.window`, it holds recordings.

    Args:
        target: A table's label column or columns, by name or by position from 0 (-1 is the
            last). A name wins over a position.
        like: For a test or prediction table, the training file's `columns`, or only the kind of
            each: `number`, `text` or `date`. Other columns but the targets stay as written.
            For later recordings, training's `x.layout`.
    """
    if target is None:
        target = ()
    elif isinstance(target, str) or not isinstance(target, Iterable):
        target = [target]
    targets = [str(key) for key in target]
    if isinstance(like, Layout) or options.window:
        return _recordings(source, targets, options, like if isinstance(like, Layout) else None)
    if options.hop or options.variable or str(source).lower().endswith(".wav"):
        raise InputError(
            "Recordings, and `hop` and `variable`, need `window`: the number of samples in a row, "
            "such as 1024. A model that was trained without it takes no recordings."
        )
    is_name = isinstance(source, str) and not os.path.exists(source)
    if source == "digits" or (is_name and _TFDS_NAME.fullmatch(str(source))):
        _refuse_targets(source, targets)
        return read_digits() if source == "digits" else read_tfds(str(source), options)
    if source == "":
        raise InputError("`source` is empty. Give a file, a folder or a TFDS name.")
    path = existing(source)
    if path.is_dir():
        _refuse_targets(source, targets)
        return (read_idx_folder if holds_idx(path) else read_image_folder)(path, options)
    if path.suffix.lower() in _ARRAY_READERS:
        _refuse_targets(source, targets)
        return _ARRAY_READERS[path.suffix.lower()](path, options)
    _refuse_kind(path)
    return read_table(path, targets, options, like or {})


def _recordings(
    source: str | os.PathLike[str], targets: list[str], options: ReadOptions, like: Layout | None
) -> Examples:
    if source in ("", "digits") or str(source).lower().endswith(".npz"):
        raise InputError(
            f"`window` cuts .mat, .npy and .wav files and tables, but `source` is {str(source)!r}."
        )
    path = existing(source)
    if path.is_file():
        _refuse_kind(path)
        is_npy = path.suffix.lower() == ".npy"
        if (
            like
            and is_npy
            and load_npy(path, options).shape[1:] == (like.window, len(like.channels))
        ):
            return read_npy(path, options)  # These are windows already.
    return read_recordings(path, targets, options, like)


def _refuse_kind(path: Path) -> None:
    for endings, remedy in _REMEDIES.items():
        if path.name.lower().endswith(endings):
            raise InputError(f"{path} is a kind of file that is not read directly. {remedy}")


def _refuse_targets(source: object, targets: Sequence[str]) -> None:
    if targets:
        raise InputError(
            f"`target` names a table's column, but {source} is not a table. Leave it out: "
            "labels come from the file's y, the image subfolders or the data set itself."
        )
