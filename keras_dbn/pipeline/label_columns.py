"""The labels of an unsupervised run, which only the machine that draws rows learns."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import Column, Table, is_labelled, read_columns
from keras_dbn.columns.labels import is_one_hot
from keras_dbn.encoding import Encoder, holds_classes
from keras_dbn.encoding.arrays import KEY
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.encoding.table_rules import Trends, fit_table


def label_table(
    y: np.ndarray | None, x: Any, columns: dict[str, Column] | None, names: Sequence[str]
) -> Table | None:
    """Returns the labels as a table. Those that have no `names` are called `label`."""
    if y is None or not is_labelled(y).any():
        return None
    if columns and names:
        return Table(pd.DataFrame(y, columns=list(names)).infer_objects(), columns, [])
    y = np.where(is_labelled(y), y.argmax(axis=1), np.nan) if is_one_hot(y) else y
    if y.size > len(y) or "label" in map(str, getattr(x, "columns", ())):
        return None
    kind = Column("text" if holds_classes(y)[0] else "number")
    return read_columns(pd.DataFrame({"label": y.ravel()}), {"label": kind})


def label_encoder(labels: Table | None, rows: np.ndarray, encoder: Encoder) -> TableEncoder | None:
    """Returns one whose keys follow the `encoder`'s, or None if no label is worth modelling."""
    if labels is None:
        return None
    own = fit_table(labels, rows, None, (), Trends(), has_targets=False)
    header = [*getattr(encoder, "header", [KEY]), *own.header]
    return dataclasses.replace(own, header=header) if own.columns else None
