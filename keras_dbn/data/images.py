"""Folders of images, with one subfolder for each class."""

import collections
import dataclasses
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import pandas as pd
import PIL.Image

from keras_dbn.data.class_folders import folder_labels, split_folders, visible_files
from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.data.image_files import ENDINGS, FORMATS, read_header, read_pixels
from keras_dbn.data.options import CHANNELS, ReadOptions
from keras_dbn.data.spooling import gather
from keras_dbn.errors import InputError

MAX_DEFAULT_SIDE = 64
_FORMATS = f"{', '.join(FORMATS[:-1])} or {FORMATS[-1]}"


def read_image_folder(folder: Path, options: ReadOptions) -> Examples:
    """Returns uint8 images of shape (rows, height, width, channels), labelled by subfolder.

    Subfolders `train` and `test` (or `validation`) are splits, not classes.
    """
    name = folder_name(folder.resolve().name)
    train, held = split_folders(folder)
    files, notes = _list(train)
    test_files = _list(held)[0] if held else []
    sizes, are_grey, depths = zip(*(read_header(train / file) for file in files), strict=True)
    usual = collections.Counter(sizes).most_common(1)[0][0]
    scale = min(1, MAX_DEFAULT_SIDE / max(usual))
    size = options.image_size or tuple(max(1, round(side * scale)) for side in usual)
    mode = options.color_mode or ("grayscale" if all(are_grey) else "rgb")
    # One depth for all files keeps a dark image darker than a bright one.
    bits = max([*depths, *(read_header(held / file).bits for file in test_files if held)])

    def read(root: Path, files: list[str]) -> Examples:
        with ThreadPool() as pool:
            images = pool.imap(lambda file: read_pixels(root / file, size, mode, bits), files, 8)
            x = gather(images, (len(files), *size, CHANNELS[mode]), np.dtype(np.uint8), options)
        return Examples(name, x, folder_labels(files), cells=pd.DataFrame({"file": files}))

    note = f"Read the images as {size[0]}x{size[1]} {mode}; `image_size` and `color_mode` set this."
    if bits > 8:
        note += f" In the 16-bit files, {2**bits - 1:,} is white."
    if held:
        note += f" The folder {held.name} is the test set."
    test = read(held, test_files) if held else None
    return dataclasses.replace(read(train, files), test=test, notes=(note, *notes))


def _list(folder: Path) -> tuple[list[str], list[str]]:
    """Returns the images' relative paths, folder by folder, and notes on the odd ones."""
    known = PIL.Image.registered_extensions()
    files: list[str] = []
    others: list[str] = []
    for file in visible_files(folder):
        if (ending := Path(file).suffix.lower()) in known:
            (files if ending in ENDINGS else others).append(file)
    if not files:
        raise InputError(
            f"{folder} must hold {_FORMATS} images, or IDX files such as train-images-idx3-ubyte, "
            "but it has neither. For a table or ratings, give the path of the file. "
            "For recordings, give `window`."
        )
    notes = []
    if 0 < (loose := sum("/" not in file for file in files)) < len(files):
        notes.append(f"{loose:,} images outside the class folders have no label.")
    if others:
        notes.append(f"Left out {len(others):,} files, such as {min(others)}: not {_FORMATS}.")
    return files, notes
