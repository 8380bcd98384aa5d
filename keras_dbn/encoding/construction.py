"""Making an encoder, from data or from its config."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from keras_dbn.columns import Table, read_columns
from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.encoding import format_1
from keras_dbn.encoding.array_rules import fit_array
from keras_dbn.encoding.arrays import MatrixEncoder, RangeEncoder
from keras_dbn.encoding.channel_scaling import WindowEncoder
from keras_dbn.encoding.encoder import Encoder
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.encoding.table_rules import Trends, fit_table
from keras_dbn.errors import InputError
from keras_dbn.formats import require_format

ENCODERS: list[type[Encoder]] = [MatrixEncoder, RangeEncoder, TableEncoder, WindowEncoder]


def fit_encoder(
    x: Any,
    rows: Any,
    *,
    visible_units: str | None = None,
    binarize: bool = False,
    given: Collection[str] = (),
    trends: Trends | None = None,
    has_targets: bool = False,
    for_filters: bool = False,
) -> Encoder:
    """Chooses and fits an encoding, looking only at the training rows.

    Args:
        x: A `Table`, a data frame, an array of any shape, a memory map or a sparse matrix.
        rows: The positions of the training rows, as integers, a mask or a slice.
        visible_units: "bernoulli" or "gaussian" for all numbers, or None to choose from the data.
        binarize: The caller will sample the units, so numbers must be scaled to [0, 1].
        given: The columns whose kind the user has said, which are kept even if they look like ids.
        trends: By default, all are carried on.
        has_targets: Whether numbers also get quantiles, and categories may get `Effects`.
        for_filters: Whether an array's channels are standardised, and not each of its positions.
    """
    if visible_units not in (None, "bernoulli", "gaussian"):
        raise InputError(f"`visible_units` must be bernoulli or gaussian, not {visible_units!r}.")
    if binarize and visible_units == "gaussian":
        raise InputError("`binarize` needs Bernoulli units. Drop it or `visible_units='gaussian'`.")
    visible_units = "bernoulli" if binarize else visible_units
    if isinstance(x, pd.DataFrame):
        x = read_columns(x, {})
    elif not isinstance(x, Table | Windows):
        x = x.tocsr() if scipy.sparse.issparse(x) else np.asanyarray(x)
    shape = x.values.shape if isinstance(x, Table) else x.shape
    rows = np.sort(np.arange(shape[0])[rows]) if shape and 0 not in shape else []
    if not len(rows):
        raise InputError(f"There are no values to train on in data of shape {shape}.")

    encoder: Encoder
    if isinstance(x, Table):
        encoder = fit_table(x, rows, visible_units, given, trends or Trends(), has_targets)
    elif isinstance(x, Windows):
        encoder = WindowEncoder.fit(x, rows, visible_units, has_targets)
    else:
        encoder = fit_array(x, rows, visible_units, has_targets, for_filters)
    if not encoder.width:
        raise InputError(
            f"No column of the {len(rows)} sample(s) is left to learn from. "
            + " ".join(encoder.notes)
        )
    return encoder


def encoder_from_config(config: dict[str, Any], format_1_zone: str = "utc") -> Encoder:
    """Returns the encoder whose `get_config` gave `config`, in this format or an earlier one."""
    kind = {encoder.__name__: encoder for encoder in ENCODERS}[config["class_name"]]
    fields = config["config"]
    if require_format(config.get("format", 1), "The encoding") == 1 and kind is TableEncoder:
        fields = format_1.migrated(fields, format_1_zone)
    return kind.from_fields(fields)
