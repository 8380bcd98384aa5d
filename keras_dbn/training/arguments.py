"""From `Model.fit`'s ways of giving data to checked rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.training.feeds import map_present
from keras_dbn.training.rows import Rows

DEFAULT_BATCH_SIZE = 32


def as_dataset_rows(x: Any, batch_size: int | None) -> Rows | None:
    """Returns a data set as dense batches, or None if `x` is not a data set.

    A data set is taken to be batched already, unless its elements are vectors, hold a scalar such
    as a label, or have a first axis of a fixed size other than a given `batch_size`.
    """
    if isinstance(x, Rows):
        return x if x.is_dataset else None
    if not isinstance(x, tf.data.Dataset):
        return None
    specs = tf.nest.flatten(x.element_spec)
    if any(isinstance(spec, tf.SparseTensorSpec) for spec in specs):
        x = x.map(lambda *parts: map_present(dense, parts))
    shape = specs[0].shape
    is_row = any(spec.shape.rank == 0 for spec in specs)
    if shape.rank and shape[0] is not None:
        is_row |= shape.rank == 1 or batch_size not in (None, shape[0])
    return Rows(x.batch(batch_size or DEFAULT_BATCH_SIZE) if is_row else x)


def as_columns(x: Any, y: Any = None, sample_weight: Any = None) -> tuple:
    """Returns (x, y, sample_weight) as `Rows` of one length, or as structures of them."""
    if x is None:
        raise InputError("There is no data: `x` is None.")
    data = tuple(map(_as_rows, (x, y, sample_weight)))
    lengths = {
        name: [len(rows) for rows in tf.nest.flatten(part)]
        for name, part in zip(("x", "y", "sample_weight"), data, strict=True)
        if part is not None
    }
    if len(set(tf.nest.flatten(lengths))) > 1:
        found = " and ".join(f"{name} has {', '.join(map(str, n))}" for name, n in lengths.items())
        raise InputError(f"The data must have one number of rows, but {found}.")
    if not lengths["x"][0]:
        raise InputError("The data is empty: x has no rows.")
    return data


def weighted_by_class(data: tuple, class_weight: dict[int, float]) -> tuple:
    """Gives each row its class's weight, which is 1 for a class that is not listed."""
    x, y, sample_weight = data
    if not isinstance(class_weight, Mapping):
        raise InputError(
            f"`class_weight` must map class numbers to weights, such as {{0: 1, 1: 5}}, not "
            f"{class_weight!r}."
        )
    if sample_weight is not None or not isinstance(y, Rows):
        raise InputError("`class_weight` needs one `y`, and cannot be given with `sample_weight`.")
    labels = y.read().reshape(len(y), -1)
    labels = labels.argmax(axis=1) if labels.shape[1] > 1 else labels[:, 0].round()
    return x, y, Rows(np.array([class_weight.get(label, 1) for label in labels.tolist()], "f4"))


def rows_of(x: Any, batch_size: int | None) -> Rows:
    """Returns the one input of an RBM as rows."""
    rows = as_dataset_rows(x, batch_size)
    if rows is None:
        rows = as_columns(x)[0]
    spec = rows.source.element_spec if isinstance(rows, Rows) and rows.is_dataset else None
    if not isinstance(rows, Rows) or isinstance(spec, dict):
        raise InputError(
            "An RBM takes one array of rows, not a dictionary or a list of arrays. For a TFDS data "
            "set, pass as_supervised=True."
        )
    return rows


def split_off_validation(data: tuple, fraction: float) -> tuple[tuple, tuple]:
    """Holds out the last `fraction` of the rows, as `Model.fit` does."""
    count = len(tf.nest.flatten(data)[0])
    kept = int(count * (1 - fraction))
    if not 0 < kept < count:
        raise InputError(f"validation_split={fraction} leaves no rows on one side, out of {count}.")
    return (
        map_present(lambda rows: rows.subset(np.arange(kept)), data),
        map_present(lambda rows: rows.subset(np.arange(kept, count)), data),
    )


def _as_rows(part: Any) -> Any:
    if part is None:
        return None
    if isinstance(part, dict):
        return {name: _as_rows(values) for name, values in part.items()}
    # A list of arrays is several inputs; a list of numbers, or of lists, is one.
    if isinstance(part, list | tuple) and part and hasattr(part[0], "shape") and part[0].shape:
        return [Rows.of(values) for values in part]
    # Text is for a lookup layer. pandas and TensorFlow hand it over as objects.
    values = np.asarray(part) if hasattr(part, "__array__") else np.empty(0)
    if values.dtype == object and all(isinstance(value, str | bytes) for value in values.flat):
        return Rows(values)
    return Rows.of(part)


def dense(values: Any) -> Any:
    """Returns a sparse tensor as a dense one, and anything else as it is."""
    return tf.sparse.to_dense(values) if isinstance(values, tf.SparseTensor) else values
