"""Folders of IDX files, the format in which MNIST is published."""

import gzip
import math
import re
import struct
from pathlib import Path
from typing import IO, cast

import numpy as np

from keras_dbn.data.damage import ARRAY_MB, check_expansion, reading
from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.spooling import read_array
from keras_dbn.errors import InputError

_NAME = re.compile(r"(?:.*[-_])?(train|t10k|test)[-_](images|labels)[-_.]idx\d[-_]\w+(?:\.gz)?")
_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def holds_idx(folder: Path) -> bool:
    return bool(_files(folder))


def read_idx_folder(folder: Path, options: ReadOptions) -> Examples:
    """Returns the `train` files, with the `t10k` or `test` files as their test split."""
    files = _files(folder)
    name = folder_name(folder.resolve().name)

    def read(split: str, test: Examples | None = None) -> Examples | None:
        images, labels = files.get((split, "images")), files.get((split, "labels"))
        if images is None and labels is not None:
            raise InputError(f"{labels} has no images beside it. Add the {split} images' file.")
        if images is None:
            return test
        y = None if labels is None else np.array(_read(labels, options), np.int64)
        return Examples(name, _read(images, options), y, test)

    return cast(Examples, read("train", read("test")))


def _files(folder: Path) -> dict[tuple[str, str], Path]:
    files: dict[tuple[str, str], Path] = {}
    for path in sorted(folder.iterdir()):
        match = _NAME.fullmatch(path.name.lower())
        if match and path.is_file() and not path.name.startswith("."):
            first = files.setdefault((match[1].replace("t10k", "test"), match[2]), path)
            if first.name[: match.start(1)] != path.name[: match.start(1)]:
                raise InputError(
                    f"{folder} holds more than one data set ({first.name} and {path.name}). "
                    "Give each its own folder."
                )
    return files


def _read(path: Path, options: ReadOptions) -> np.ndarray:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with reading(path, "an IDX file", struct.error), opener(path, "rb") as stream:
        zeros, code, rank = struct.unpack(">HBB", stream.read(4))
        if zeros or code not in _TYPES or not rank:
            raise ValueError("it does not start as one")
        shape = struct.unpack(f">{rank}I", stream.read(4 * rank))
        dtype = np.dtype(_TYPES[code])
        if opener is gzip.open:
            check_expansion(path, math.prod(shape) * dtype.itemsize, ARRAY_MB)
        array = read_array(cast(IO[bytes], stream), shape, dtype, options)
        # Reading to the end is also what makes gzip check its sum.
        if stream.read(1):
            raise ValueError(f"it is longer than its stated shape, {shape}")
        return array
