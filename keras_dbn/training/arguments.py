"""From `Model.fit`'s ways of giving data to checked rows."""

from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.training.feeds import map_present
from keras_dbn.training.rows import Rows

DEFAULT_BATCH_SIZE = 32


def as_dataset_rows(x: Any, batch_size: int | None) -> Rows | None:
    """Returns a data set as dense batches, or None if `x` is not a data set.

    A data set is taken to be batched already, unless its elements are vectors, or `batch_size` is
    given and their first axis has another fixed size.
    """
    if isinstance(x, Rows):
        return x if x.is_dataset else None
    if not isinstance(x, tf.data.Dataset):
        return None
    specs = tf.nest.flatten(x.element_spec)
    if any(isinstance(spec, tf.SparseTensorSpec) for spec in specs):
        x = x.map(lambda *parts: map_present(_dense, parts))
    if shape := specs[0].shape:
        unbatched = shape.rank < 2 or (batch_size and shape[0] not in (None, batch_size))
        if unbatched and (shape.rank == 0 or shape[0] is not None):
            x = x.batch(batch_size or DEFAULT_BATCH_SIZE)
    return Rows(x)


def as_columns(x: Any, y: Any = None, sample_weight: Any = None, class_weight: Any = None) -> tuple:
    """Returns (x, y, sample_weight) as `Rows` of one length, or as structures of them."""
    if x is None:
        raise InputError("There is no data: `x` is None.")
    if class_weight is not None:
        if sample_weight is not None or y is None:
            raise InputError("`class_weight` needs `y`, and cannot be given with `sample_weight`.")
        labels = np.asarray(y).reshape(len(y), -1)
        labels = labels.argmax(axis=1) if labels.shape[1] > 1 else labels[:, 0]
        sample_weight = np.float32([class_weight.get(label, 1) for label in labels.tolist()])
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


def sample_of(x: Any, batch_size: int | None) -> tf.Tensor:
    """Returns a few hundred rows of an RBM's input."""
    return rows_of(x, batch_size).sample(256)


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
    return Rows.of(part)


def _dense(values: Any) -> tf.Tensor:
    return tf.sparse.to_dense(values) if isinstance(values, tf.SparseTensor) else values
