"""The user's own columns, as opposed to the visible units that are made of them."""

from typing import Any

import pandas as pd

from keras_dbn.encoding import Encoder
from keras_dbn.encoding.table import TableEncoder


def own_columns(encoder: Encoder, x: Any) -> list:
    """Returns the names that the model reads in a table, or a matrix's positions.

    Pixels are no columns, nor are the values of rows with several dimensions.
    """
    if isinstance(x, pd.DataFrame) and isinstance(encoder, TableEncoder):
        return [name for name in x.columns if str(name) in encoder.columns]
    return [] if encoder.image_shape or x.ndim != 2 else list(range(x.shape[1]))
