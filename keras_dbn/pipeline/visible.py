"""Raw data as rows of visible units."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.arrays import KEY, ArrayEncoder
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.training import Rows

_CHUNK_VALUES = 2**21


def row_shape(encoder: Encoder) -> tuple[int, ...]:
    """Returns the shape of a row for the network: the data's own, if each value is one unit."""
    if isinstance(encoder, ArrayEncoder) and math.prod(encoder.shape) == encoder.width:
        return tuple(encoder.shape)
    return (encoder.width,)


def encode(encoder: Encoder, inputs: dict[str, Any]) -> tf.Tensor:
    """Returns the network's input for the export's inputs."""
    return tf.reshape(encoder.encode(inputs), (-1, *row_shape(encoder)))


def take(x: Any, rows: Any) -> Any:
    """Returns some rows of a table, or of an array, a memory map or a sparse matrix, densely."""
    return x.iloc[rows] if isinstance(x, pd.DataFrame) else Rows(x).read(rows)


def input_chunks(x: Any, encoder: Encoder, rows: Any = None) -> Iterator[dict[str, np.ndarray]]:
    """Yields rows that have been read as the export's inputs, a bounded number at a time."""
    if scipy.sparse.issparse(x):
        x = x.tocsr()
    elif not isinstance(x, pd.DataFrame | Windows):
        x = np.asanyarray(x)
    rows = np.arange(x.shape[0]) if rows is None else rows
    size = min(16384, max(1, _CHUNK_VALUES // max(1, encoder.width)))
    for start in range(0, max(1, len(rows)), size):
        yield encoder.inputs(take(x, rows[start : start + size]))


def unknown_values(x: Any, encoder: Encoder) -> list[str]:
    """Returns a sentence on the cells that are no known category, if there are any."""
    if not (isinstance(encoder, TableEncoder) and encoder.categories):
        return []
    counts = np.sum([encoder.count_unknown(each) for each in input_chunks(x, encoder)], axis=0)
    found = zip(encoder.text_names, counts, strict=True)
    by_column = ", ".join(f"{count:,} in {name!r}" for name, count in found if count)
    return [f"Values that training never saw are taken as gaps: {by_column}."] * bool(by_column)


def encoded_rows(x: Any, encoder: Encoder, binarize: bool, has_gaps: bool) -> Rows:
    """Encodes the rows now, or in each batch if they are compact (as images are) or streamed."""
    is_array = isinstance(encoder, ArrayEncoder) and not isinstance(x, pd.DataFrame)
    source = x.rows if isinstance(x, Windows) else x
    if is_array and (x.dtype.itemsize <= 2 or not Rows.of(source).fits_on_device):
        encoder.inputs(x[:1])  # Refuses another shape.
        rows = Rows.of(source).then(lambda raw, _: encode(encoder, {KEY: raw}), has_gaps)
    else:
        rows = Rows(np.concatenate([encode(encoder, each) for each in input_chunks(x, encoder)]))
    return rows.then(_binarized, has_gaps) if binarize else rows


def _binarized(values: tf.Tensor, key: noise.Key) -> tf.Tensor:
    return tf.where(tf.math.is_nan(values), values, noise.coin_flips(key, values))


def as_matrix(rows: Rows) -> np.ndarray:
    return np.concatenate([np.reshape(chunk, (len(chunk), -1)) for chunk in rows.chunks()])
