"""Making an encoder, from data or from its config."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from keras_dbn.encoding.array_rules import fit_array
from keras_dbn.encoding.arrays import MatrixEncoder, RangeEncoder
from keras_dbn.encoding.encoder import Encoder
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.encoding.table_rules import fit_table
from keras_dbn.errors import InputError

ENCODERS: list[type[Encoder]] = [MatrixEncoder, RangeEncoder, TableEncoder]


def fit_encoder(
    x: Any,
    rows: Any,
    *,
    visible_units: str | None = None,
    ignore_columns: Sequence[object] = (),
    categorical_columns: Sequence[object] = (),
    numeric_columns: Sequence[object] = (),
    binarize: bool = False,
) -> Encoder:
    """Chooses and fits an encoding, looking only at the training rows.

    Args:
        x: A data frame, an array of any shape, a memory map or a sparse matrix.
        rows: The positions of the training rows, as integers, a mask or a slice.
        visible_units: "bernoulli" or "gaussian" for all numbers, or None to choose from the data.
        ignore_columns: Names of a table's columns to leave out.
        categorical_columns: Names of a table's columns to treat as categories.
        numeric_columns: Names of a table's columns to keep as numbers, even if they look like ids.
        binarize: The caller will sample the units, so numbers must be scaled to [0, 1].
    """
    if visible_units not in (None, "bernoulli", "gaussian"):
        raise InputError(f"--visible_units must be bernoulli or gaussian, not {visible_units!r}.")
    if binarize and visible_units == "gaussian":
        raise InputError("--binarize needs Bernoulli units. Drop it or --visible_units=gaussian.")
    visible_units = "bernoulli" if binarize else visible_units
    if scipy.sparse.issparse(x):
        x = x.tocsr()
    elif not isinstance(x, pd.DataFrame):
        x = np.asanyarray(x)
    rows = np.sort(np.arange(x.shape[0])[rows]) if x.ndim and 0 not in x.shape else []
    if not len(rows):
        raise InputError(f"There are no values to train on in data of shape {x.shape}.")

    encoder: Encoder
    named = ignore_columns, categorical_columns, numeric_columns
    if isinstance(x, pd.DataFrame):
        encoder = fit_table(x, rows, visible_units, *named)
    elif any(map(len, named)):
        raise InputError(
            "--ignore_columns, --categorical_columns and --numeric_columns need a table, but the "
            "data is an array. Drop them, or pass a table."
        )
    else:
        encoder = fit_array(x, rows, visible_units)
    if not encoder.width:
        raise InputError(
            f"No column of the {len(rows)} sample(s) is left to learn from. "
            + " ".join(encoder.notes)
        )
    return encoder


def encoder_from_config(config: dict[str, Any]) -> Encoder:
    """Returns the encoder whose `get_config` gave `config`."""
    classes = {encoder.__name__: encoder for encoder in ENCODERS}
    return classes[config["class_name"]].from_fields(config["config"])
