"""The windows of some recordings, without a copy of the samples that they share."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_dbn.training import Rows

_WANTED_WINDOWS = 6000
_MOST_OVERLAP = 32  # Windows that are closer than this part of their length show nothing new.


@dataclasses.dataclass(frozen=True)
class Layout:
    """How training read its recordings, and so how later ones are read.

    Attributes:
        window: The samples in a row.
        hop: The samples from the start of one window to that of the next.
        channels: The signals' names without a file's own prefix, or their positions.
        variable: The patterns that picked them, if any did.
        rate: Samples a second, or for each unit of a time column; None if no file says.
    """

    window: int
    hop: int
    channels: list[str]
    variable: list[str]
    rate: float | None


@dataclasses.dataclass(frozen=True, eq=False)
class Windows:
    """Stands for a float32 array of shape (windows, window, channels).

    Attributes:
        rows: The windows, among those that start at every sample of the joined recordings.
        places: For each window its `file`, its `start` there, and the number of its `recording`.
    """

    layout: Layout
    rows: Rows
    places: pd.DataFrame
    dtype = np.dtype(np.float32)
    ndim = 3

    @classmethod
    def cut(cls, samples: np.ndarray, recordings: pd.DataFrame, layout: Layout) -> Self:
        """Cuts (samples, channels). Each recording has a `file`, `start`, `length` and `offset`."""
        counts = (recordings["length"] - layout.window) // layout.hop + 1
        each = recordings.loc[recordings.index.repeat(counts)]
        steps = each.groupby(level=0).cumcount().to_numpy() * layout.hop
        places = each[["file"]].assign(start=each["start"] + steps, recording=each.index)
        # Unlike `sliding_window_view`, this keeps the chain of bases by which pages are released.
        shape = (len(samples) - layout.window + 1, layout.window, samples.shape[1])
        strides = (samples.strides[0], *samples.strides)
        every = np.ndarray(shape, samples.dtype, samples, strides=strides).view(type(samples))
        rows = Rows(every, each["offset"].to_numpy() + steps)
        return cls(layout, rows, places.reset_index(drop=True))

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self), *self.rows.source.shape[1:])

    @property
    def offsets(self) -> np.ndarray:
        """Where each window starts in the joined recordings."""
        return np.asarray(self.rows.index)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.rows.read(rows)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def subset(self, rows: np.ndarray) -> Self:
        places = self.places.iloc[rows].reset_index(drop=True)
        return dataclasses.replace(self, rows=self.rows.subset(rows), places=places)

    def apart(self, rows: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Returns those of `rows` that share no sample with a `held` window."""
        taken, own, reach = np.sort(self.offsets[held]), self.offsets[rows], self.layout.window - 1
        first = np.searchsorted(taken, own - reach)
        return rows[first == np.searchsorted(taken, own + reach, side="right")]


def default_hop(lengths: np.ndarray, window: int) -> int:
    """Overlaps the windows of a small data set, until there are some thousands."""
    hop = int(np.sum(lengths - window)) // _WANTED_WINDOWS
    return int(np.clip(hop, max(1, window // _MOST_OVERLAP), window))
