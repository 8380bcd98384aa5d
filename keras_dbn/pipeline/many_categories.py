"""Giving the columns that have too many categories for a unit each their mean targets."""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd

from keras_dbn.columns.cells import as_text
from keras_dbn.columns.names import column_notes
from keras_dbn.encoding.categories import POOL_NAME, spellings
from keras_dbn.encoding.effects import Effects, are_pooled
from keras_dbn.encoding.table import TableEncoder

_MOST_TARGETS = 8
_FEWEST_POOLED = 10


def with_effects(
    encoder: TableEncoder,
    table: pd.DataFrame,
    y: np.ndarray,
    folds: Callable[[], np.ndarray],
    is_settled: bool,
) -> tuple[TableEncoder, np.ndarray | None, list[str]]:
    """Returns the encoder, the last units of these labelled rows for training, and a note.

    `y` are encoded targets. An encoder that `is_settled` keeps its units, which learn them.
    """
    table = table.rename(columns=str)
    widths = {name: effects.width for name, effects in encoder.effects.items()}
    if y.ndim == 1:  # The commonest classes. One class follows from the others.
        classes = pd.Series(y).value_counts().index[:-1]
        y = y[:, None] == classes.to_numpy()
    if not is_settled:
        many = [
            name
            for name, units in encoder.categories.items()
            if POOL_NAME in units.names
            and are_pooled(*spellings(as_text(table[name])), units).sum() >= _FEWEST_POOLED
        ]
        widths = dict.fromkeys(many, min(y.shape[1], _MOST_TARGETS))
    if not widths:
        return encoder, None, []
    numbers = folds()
    fitted = {
        name: Effects.fit(
            table[name],
            encoder.categories[name],
            y[:, np.arange(width) % y.shape[1]].astype(float),
            numbers,
        )
        for name, width in widths.items()
    }
    encoder = dataclasses.replace(encoder, effects={name: each[0] for name, each in fitted.items()})
    note = "Rare categories are told apart by their mean target in: {}."
    return (
        encoder,
        np.hstack([each[1] for each in fitted.values()]),
        column_notes({note: [*widths]}),
    )
