"""What scikit-learn passes as `X`, in the forms that the pipeline takes."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from keras_dbn.columns.labels import as_targets, gap_words_among, is_labelled
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.quantities import as_quantities
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.tasks import Supervised
from keras_dbn.training.rows import MEMORY_BYTES
from keras_dbn_settings import Settings


def training_inputs(estimator: BaseEstimator, x: Any, y: Any, settings: Settings) -> Any:
    """Returns a table or an array, and records the number and the names of its columns.

    A frame of numbers without column names is an array. An array is a table if the settings pick
    out some of its columns.
    """
    x = _as_pandas(x)
    named = settings.ignore_columns or settings.categorical_columns or settings.numeric_columns
    is_table = named or settings.group_column
    if isinstance(x, pd.DataFrame):
        has_names = any(isinstance(name, str) for name in x.columns)
        is_table = is_table or has_names or any(kind.kind not in "biuf" for kind in x.dtypes)
    inputs = _table(estimator, x) if is_table else _array(estimator, x)
    validate_data(estimator, x if isinstance(x, pd.DataFrame) else inputs, y, skip_check_array=True)
    return inputs


def later_inputs(estimator: BaseEstimator, x: Any, encoder: Encoder) -> Any:
    """Returns new rows in the form that the training rows took, if they have the same columns."""
    x = _as_pandas(x)
    inputs = _table(estimator, x) if isinstance(encoder, TableEncoder) else _array(estimator, x)
    named = x if isinstance(x, pd.DataFrame) else inputs
    validate_data(estimator, named, reset=False, skip_check_array=True)
    return inputs.set_axis(encoder.header, axis=1) if isinstance(encoder, TableEncoder) else inputs


def with_gaps(y: Any, task: Supervised, classes: Iterable = ()) -> Any:
    """Returns targets with None for words such as NA, unless they are among training's `classes`.

    Quantities that are written as text become numbers.
    """
    if y is None or (targets := as_targets(y)).dtype.kind not in "OU":
        return y
    if not task.has_classes:
        return as_targets(as_quantities(targets))
    labels, known = pd.DataFrame(targets, dtype=object), set(map(str, classes))
    words = gap_words_among(known | set(map(str, targets[is_labelled(targets)].flat)))
    is_gap = labels.isin(set(words) - known)
    return as_targets(labels.mask(is_gap, None)) if is_gap.any(axis=None) else y


def _as_pandas(x: Any) -> Any:
    """Converts the tables of Polars and Arrow."""
    return x.to_pandas() if hasattr(x, "to_pandas") else x


def _table(estimator: BaseEstimator, x: Any) -> pd.DataFrame:
    if isinstance(x, pd.DataFrame) and not x.empty:
        return x
    x = x.toarray() if scipy.sparse.issparse(x) else x
    # NumPy would turn the numbers in a list into text, if there is text beside them.
    dtype = None if isinstance(x, np.ndarray) else object
    cells = check_array(x, dtype=dtype, ensure_all_finite=False, estimator=estimator)
    return pd.DataFrame(cells).infer_objects()


def _array(estimator: BaseEstimator, x: Any) -> Any:
    # The encoder refuses infinities, a block at a time.
    array = check_array(x, "csr", ensure_all_finite=False, allow_nd=True, estimator=estimator)
    # Maps are shuffled in another way, and joblib hands its workers even small arrays as maps.
    return x if isinstance(x, np.memmap) and x.nbytes > MEMORY_BYTES else array
