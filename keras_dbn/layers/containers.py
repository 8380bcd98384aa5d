"""Reading the containers in which people keep rows."""

from typing import Any

import keras
import numpy as np
import scipy.sparse

from keras_dbn.errors import InputError


def as_array(data: Any) -> np.ndarray:
    """Returns a dense array, with NaN for a masked or null cell. A memory map stays one."""
    if scipy.sparse.issparse(data):
        return data.toarray()
    try:
        # NumPy would read a `PyDataset`'s batches as rows.
        values = np.asanyarray(None if isinstance(data, keras.utils.PyDataset) else data)
    except ValueError as error:
        raise InputError(f"Expected rows of one length, but: {error}") from error
    if not values.ndim:
        raise InputError(
            f"Expected an array or a sparse matrix, but got {type(data).__name__}. `fit` also "
            "takes a tf.data.Dataset; for a generator, use tf.data.Dataset.from_generator."
        )
    if values.dtype.kind == "O":
        try:
            values = np.asarray(data.astype("float64"))
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"Expected numbers, but: {error}") from error
    return np.ma.filled(values * 1.0, np.nan) if np.ma.is_masked(values) else values
