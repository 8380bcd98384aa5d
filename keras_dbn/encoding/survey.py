"""What an array holds, found without ever holding all of it."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
import scipy.sparse

from keras_dbn.encoding.arrays import finite_numbers

CHUNK_CELLS = 2_000_000
SAMPLE_CELLS = 4_000_000
FEWEST_SAMPLE_ROWS = 100
GRID_ROWS = 500
LEAST_NEIGHBOUR_CORRELATION = 0.05
LEAST_COMEBACK = 0.25  # 8x8 digits have 0.3 or more, and correlated sensors about 0.1.


@dataclasses.dataclass
class Survey:
    """Facts about all of the training rows, and a seeded sample of them.

    Attributes:
        levels: Distinct values, among them the least and the greatest. There are more than
            two here exactly when the data has more than two.
        has_gaps: Whether any value is NaN.
        sample: Flat, dense rows.
    """

    levels: np.ndarray
    has_gaps: bool
    sample: np.ndarray

    @classmethod
    def of(cls, x: Any, rows: np.ndarray) -> Self:
        width = math.prod(x.shape[1:])
        is_sparse = scipy.sparse.issparse(x)
        stored_per_row = x.nnz // x.shape[0] + 1 if is_sparse else width
        step = max(1, CHUNK_CELLS // stored_per_row)
        levels: set[float] = set()
        has_gaps = False
        for start in range(0, len(rows), step):
            chunk = x[rows[start : start + step]]
            if is_sparse and chunk.nnz < math.prod(chunk.shape):
                levels.add(0.0)
            values = finite_numbers(chunk.data if is_sparse else chunk).ravel()
            if values.dtype.kind == "f" and (gaps := np.isnan(values)).any():
                has_gaps, values = True, values[~gaps]
            if values.size:
                low, high = values.min(), values.max()
                third = values[np.argmax((values != low) & (values != high))]
                levels.update(map(float, (low, high, third)))

        size = max(FEWEST_SAMPLE_ROWS, SAMPLE_CELLS // width)
        if len(rows) > size:
            rows = np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
        sample = finite_numbers(x[rows]).reshape(len(rows), width)
        return cls(np.array(sorted(levels)), has_gaps, sample)

    @property
    def low(self) -> float:
        return float(self.levels[0])

    @property
    def high(self) -> float:
        return float(self.levels[-1])

    @property
    def is_whole(self) -> bool:
        """Whether the sample holds only whole numbers and gaps."""
        return self.sample.dtype.kind != "f" or not np.any(self.sample % 1 > 0)

    @property
    def is_grid(self) -> bool:
        """Whether the columns vary together as the pixels of an image do.

        Their correlation fades along a line of pixels, and comes back at the pixel below.
        """
        rows = np.nan_to_num(self.sample[:: math.ceil(len(self.sample) / GRID_ROWS)].astype(float))
        width = rows.shape[1]
        power = np.abs(np.fft.rfft(rows - rows.mean(axis=0), 2 * width)) ** 2
        covariance = np.fft.irfft(power.mean(axis=0))
        by_lag = covariance[1 : width // 3 + 2] / (covariance[0] or 1)
        comeback = by_lag - np.minimum.accumulate(by_lag).clip(min=0)
        return bool(by_lag[0] > LEAST_NEIGHBOUR_CORRELATION and comeback.max() > LEAST_COMEBACK)
