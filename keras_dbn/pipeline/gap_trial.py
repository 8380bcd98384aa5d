"""Measuring fills on cells that are hidden for the purpose."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_dbn.encoding import Encoder
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.pipeline.extra_machines import values_of

_LARGEST_SHARE = 0.1
_MOST_CELLS = 3000
_FEWEST_CELLS = 10


@dataclasses.dataclass(frozen=True, eq=False)
class GapTrial:
    """Rows that have been read, with more gaps than they came with.

    Attributes:
        truth: All their cells, as `Encoder.values` gives them.
        is_hidden: Which of those are the new gaps.
    """

    encoder: Encoder
    x: Any
    truth: np.ndarray
    is_hidden: np.ndarray

    @classmethod
    def of(cls, x: Any, encoder: Encoder, seed: int) -> Self:
        """Hides a tenth of the cells, or a few thousand of a large table's."""
        truth = values_of(x, encoder)
        # Its own stream, since a user who tries it out may have made the gaps with this very seed.
        draws = np.random.default_rng(seed).spawn(1)[0].random(truth.shape)
        is_hidden = (draws < min(_LARGEST_SHARE, _MOST_CELLS / truth.size)) & ~np.isnan(truth)
        for signed in (truth, -truth):  # Training must still see each column's bounds.
            is_hidden[np.nan_to_num(signed, nan=np.inf).argmin(0), range(truth.shape[1])] = False
        if not isinstance(encoder, TableEncoder):
            return cls(encoder, np.where(is_hidden.reshape(x.shape), np.nan, x), truth, is_hidden)
        x = x.rename(columns=str)
        for name, hidden in zip(encoder.columns, is_hidden.T, strict=True):
            if name in encoder.categories and "" in encoder.categories[name].names:
                hidden[:] = False  # Beside a tick, a blank is a value.
            x[name] = x[name].mask(hidden)
        return cls(encoder, x, truth, is_hidden)

    def report(self, fills: Any) -> list[str]:
        """Returns sentences on the errors of `fills`, beside those of the mean and the mode."""
        guesses = pd.DataFrame(values_of(fills, self.encoder))
        truth, rest = pd.DataFrame(self.truth), pd.DataFrame(self.truth).mask(self.is_hidden)
        is_text = np.isin(self.encoder.value_names, [*getattr(self.encoder, "categories", ())])
        is_scored = self.is_hidden & (rest.nunique() > 1).to_numpy()
        lines = []
        if (cells := is_scored & ~is_text).sum() >= _FEWEST_CELLS:
            ours, mean = (
                np.sqrt(np.mean(((truth - each) / truth.std()).to_numpy()[cells] ** 2))
                for each in (guesses, rest.mean())
            )
            lines.append(
                f"On {cells.sum():,} hidden numbers, the RMSE is {ours:.3f} standard deviations; "
                f"the column's mean gives {mean:.3f}."
            )
        if (cells := is_scored & is_text).sum() >= _FEWEST_CELLS:
            ours, mode = (
                (truth != each).to_numpy()[cells].mean() for each in (guesses, rest.mode().iloc[0])
            )
            lines.append(
                f"On {cells.sum():,} hidden categories, the error rate is {ours:.1%}; the "
                f"column's mode gives {mode:.1%}."
            )
        return lines or ["There are too few cells to measure the error on."]
