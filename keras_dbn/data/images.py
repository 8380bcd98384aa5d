"""Folders of images, with one subfolder for each class."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import PIL.Image

from keras_dbn.data.damage import reading
from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.data.options import CHANNELS, ReadOptions
from keras_dbn.data.spooling import gather
from keras_dbn.errors import InputError

MAX_DEFAULT_SIDE = 64
_FORMATS = "BMP, GIF, JPEG or PNG"
_LUMA = np.array([0.299, 0.587, 0.114])
_TEST_FOLDERS = ("test", "validation", "valid", "val")


def read_image_folder(folder: Path, options: ReadOptions) -> Examples:
    """Returns uint8 images of shape (rows, height, width, channels), labelled by subfolder.

    Subfolders `train` and `test` (or `validation`) are splits, not classes.
    """
    name = folder_name(folder.resolve().name)
    inside = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    tests = [inside[split] for split in _TEST_FOLDERS if split in inside]
    has_splits = "train" in inside and inside.keys() & {*_TEST_FOLDERS}
    train = inside["train"] if has_splits else folder
    options, note = _with_defaults(train, options)
    test = _read(name, tests[0], options) if has_splits else None
    if test is not None:
        note += f" The folder {tests[0].name} is the test set."
    found = _read(name, train, options)
    return dataclasses.replace(found, test=test, notes=(note, *found.notes))


def _open(folder: Path, options: ReadOptions) -> tuple[Any, list[Path]]:
    """Returns Keras's data set of the folder's images, one at a time, and their relative paths."""
    import keras

    try:
        dataset = keras.utils.image_dataset_from_directory(
            folder,
            labels=None,
            # TensorFlow cannot decode a colour BMP or a GIF as grey, so `_read` converts them.
            color_mode="rgba" if options.color_mode == "rgba" else "rgb",
            image_size=options.image_size or (1, 1),
            interpolation="area",
            batch_size=None,
            shuffle=False,
            follow_links=True,
            data_format="channels_last",
            verbose=False,
        )
    except ValueError as error:
        raise _no_images(folder) from error
    files = [Path(file).relative_to(folder) for file in dataset.file_paths]
    if all(map(_is_hidden, files)):
        raise _no_images(folder)
    return dataset, files


def _no_images(folder: Path) -> InputError:
    return InputError(
        f"{folder} must hold {_FORMATS} images, or IDX files such as train-images-idx3-ubyte, "
        "but it has neither. For a table or ratings, give the path of the file."
    )


def _is_hidden(file: Path) -> bool:
    return any(part.startswith(".") or part == "__MACOSX" for part in file.parts)


def _with_defaults(folder: Path, options: ReadOptions) -> tuple[ReadOptions, str]:
    """Fills in the commonest size, scaled down to the cap, and colour if any image has it."""
    sizes: collections.Counter[tuple[int, int]] = collections.Counter()
    coloured = False
    if not (options.image_size and options.color_mode):
        for file in _open(folder, options)[1]:
            if not _is_hidden(file):
                path = folder / file
                errors = PIL.Image.DecompressionBombError
                with reading(path, "an image", errors), PIL.Image.open(path) as image:
                    sizes[image.height, image.width] += 1
                    coloured |= image.mode == "P" or PIL.Image.getmodebase(image.mode) != "L"
    size = options.image_size
    if size is None:
        usual = sizes.most_common(1)[0][0]
        size = tuple(max(1, round(side * min(1, MAX_DEFAULT_SIDE / max(usual)))) for side in usual)
    mode = options.color_mode or ("rgb" if coloured else "grayscale")
    note = f"Read the images as {size[0]}x{size[1]} {mode}; --image_size and --color_mode set this."
    return dataclasses.replace(options, image_size=size, color_mode=mode), note


def _read(name: str, folder: Path, options: ReadOptions) -> Examples:
    dataset, listed = _open(folder, options)
    files = [file for file in listed if not _is_hidden(file)]
    images = _pixels(dataset, listed, folder)
    if options.color_mode == "grayscale":
        images = (image @ _LUMA for image in images)
    shape = (len(files), *dataset.element_spec.shape[:2], CHANNELS[str(options.color_mode)])
    x = gather(map(np.rint, images), shape, np.dtype(np.uint8), options)
    labels = [file.parts[0] if len(file.parts) > 1 else None for file in files]
    notes = []
    if any(labels) and None in labels:
        notes.append(f"{labels.count(None):,} images outside the class folders have no label.")
    known = PIL.Image.registered_extensions()
    others = {
        path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in known
    }
    if others := {file for file in others.difference(listed) if not _is_hidden(file)}:
        notes.append(f"Left out {len(others):,} files, such as {min(others)}: not {_FORMATS}.")
    return Examples(
        name,
        x,
        np.array(labels, object) if any(labels) else None,
        notes=tuple(notes),
        cells=pd.DataFrame({"file": [file.as_posix() for file in files]}),
    )


def _pixels(dataset: Any, files: list[Path], folder: Path) -> Iterator[np.ndarray]:
    import tensorflow as tf

    # Keras lists hidden files too, such as macOS's ._photo.jpg. Its iterator outlives an error.
    images = iter(dataset)
    for file in files:
        if _is_hidden(file):
            with contextlib.suppress(tf.errors.OpError):
                next(images)
            continue
        try:
            yield next(images).numpy()
        except tf.errors.OpError as error:
            raise InputError(
                f"{folder / file} cannot be read as a {_FORMATS} image. If it is damaged or cut "
                "short, replace or remove it. A JPEG or GIF cannot be read as --color_mode=rgba."
            ) from error
