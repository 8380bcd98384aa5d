"""Data sets known by name: scikit-learn's digits and the TFDS catalogue."""

import difflib
from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.data.options import CHANNELS, ReadOptions
from keras_dbn.data.spooling import CHUNK_BYTES, gather
from keras_dbn.errors import InputError


def read_digits() -> Examples:
    """Returns scikit-learn's 1,797 digits: 8x8, with values from 0 to 16."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    return Examples("digits", digits.images.astype(np.uint8), digits.target)


def read_tfds(name: str, options: ReadOptions) -> Examples:
    """Returns the set's supervised pair, with `test` or else `validation` as the test split."""
    builder = _prepared_builder(name)
    splits = [split for split, info in builder.info.splits.items() if info.num_examples]
    if not splits or ("train" not in splits and len(splits) > 1):
        raise InputError(
            f"{name} needs a train split, but it has {', '.join(splits) or 'none'}. "
            "Save the rows that you want as .npz, and give that to `source`."
        )
    train = "train" if "train" in splits else splits[0]
    test, notes = None, []
    for split in ("test", "validation"):
        if test is None and split in splits and split != train:
            x, y = _read_split(builder, split, options)
            # TFDS gives the label -1 to a split whose answers are not published.
            if y is not None and (y == -1).all():
                notes.append(f"The {split} split of {name} has no labels, so it is not used.")
            else:
                test = Examples(folder_name(name), x, y)
                if split != "test":
                    notes.append(f"The {split} split of {name} is the test set.")
    x, y = _read_split(builder, train, options)
    return Examples(folder_name(name), x, y, test, notes=tuple(notes))


def _prepared_builder(name: str) -> Any:
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(name)
    except (tfds.core.DatasetNotFoundError, ValueError, TypeError, AssertionError) as error:
        known = ["digits", *tfds.list_builders(with_community_datasets=False)]
        if name.split("/")[0].split(":")[0] in known:
            raise InputError(f"TFDS cannot open {name}: {error}") from error
        close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.75)
        raise InputError(
            f"{name} is not a file, a folder or a TFDS data set. "
            + (f"Did you mean {close[0]}?" if close else "Check the path or the name.")
        ) from error
    if not builder.is_prepared():
        _keys(builder)
        try:
            builder.download_and_prepare()
        except Exception as error:  # Each data set's own code runs here, and may raise anything.
            raise InputError(
                f"TFDS could not download and prepare {name}: {str(error).strip()}\n"
                "It needs the internet the first time. Without it, set TFDS_DATA_DIR to a "
                "prepared copy, or give `source` a file or a folder."
            ) from error
    return builder


def _keys(builder: Any) -> tuple[str, str | None]:
    """Returns the names of the inputs and the labels, which must be numeric tensors."""
    features = builder.info.features
    default = ("image", "label") if "image" in features else (None, None)
    keys: Any = builder.info.supervised_keys or default

    def numeric(key: Any) -> bool:
        dtype = features[key].np_dtype if isinstance(key, str) and key in features else None
        return dtype is not None and not isinstance(dtype, dict) and np.dtype(dtype).kind in "biuf"

    if not numeric(keys[0]):
        raise InputError(
            f"{builder.name} must have one image or numeric array as its input, but its features "
            f"are {', '.join(features.keys())}. Save it as a table or .npz for `source`."
        )
    labelled = numeric(keys[1]) and keys[1] != keys[0] and len(features[keys[1]].shape) <= 1
    return keys[0], keys[1] if labelled and None not in features[keys[1]].shape else None


def _read_split(
    builder: Any, split: str, options: ReadOptions
) -> tuple[np.ndarray, np.ndarray | None]:
    import tensorflow as tf
    import tensorflow_datasets as tfds

    x_key, y_key = _keys(builder)
    feature = builder.info.features[x_key]
    shape, dtype = tuple(feature.shape), np.dtype(feature.np_dtype)
    is_image = isinstance(feature, tfds.features.Image)
    if is_image:
        channels = CHANNELS[options.color_mode] if options.color_mode else shape[2]
        shape = (*(options.image_size or shape[:2]), channels)
    if None in shape:
        remedy = "Give `image_size`, such as 32,32, and `color_mode` if the colours vary too."
        raise InputError(
            f"{builder.name} needs inputs of one size, but theirs vary: {feature.shape}. "
            + (remedy if is_image else "Save them at one size as .npz for `source`.")
        )

    def pair(example: dict[str, Any]) -> tuple[Any, Any]:
        x = example[x_key]
        return x if shape == x.shape else _convert(x, shape), example[y_key] if y_key else 0

    config = tfds.ReadConfig(try_autocache=False, skip_prefetch=True)
    dataset = builder.as_dataset(split=split, read_config=config)
    # tf.data takes time for every place in a batch, also those that the data does not fill.
    rows = int(np.clip(CHUNK_BYTES // (np.prod(shape) * dtype.itemsize), 1, 500))
    labels = []

    def chunks() -> Iterator[np.ndarray]:
        for x, y in dataset.map(tf.autograph.experimental.do_not_convert(pair)).batch(rows):
            labels.append(y.numpy())
            yield x.numpy()

    try:
        x = gather(chunks(), (builder.info.splits[split].num_examples, *shape), dtype, options)
    except tf.errors.OpError as error:
        raise InputError(
            f"The {split} split of {builder.name} is damaged. Delete {builder.data_dir}, and "
            "TFDS will prepare it again."
        ) from error
    return x, np.concatenate(labels) if y_key else None


def _convert(image: Any, shape: tuple[int, ...]) -> Any:
    """Returns the image with this height, width and number of channels."""
    import tensorflow as tf

    pixels = tf.image.resize(image, shape[:2], antialias=True)
    if pixels.shape[2] != shape[2]:
        # Repeating the channels turns grey into colour, and leaves colour as it is.
        pixels = tf.ensure_shape(tf.tile(pixels, [1, 1, 3])[..., :3], (*shape[:2], 3))
        if shape[2] == 1:
            pixels = tf.image.rgb_to_grayscale(pixels)
        elif shape[2] == 4:
            pixels = tf.pad(pixels, [[0, 0], [0, 0], [0, 1]], constant_values=255)
    return tf.cast(tf.round(pixels) if image.dtype.is_integer else pixels, image.dtype)
