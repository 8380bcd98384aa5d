"""One column cut into bins."""

import dataclasses
from typing import Any, Self

import numpy as np

KNOTS = 17  # The quantiles that are kept of each bin, among them its two ends.
_MOST_DECIMALS = 12


@dataclasses.dataclass
class Levels:
    """The bins of a column, from the lowest up. Each category is a bin of its own.

    Attributes:
        knots: For each bin, evenly spaced quantiles of the values in it.
        means: Their mean. It is NaN for a category that is too rare to have been named.
        shares: The share of the column's values in each bin.
        step: All values are whole steps apart, or it is 0. It counts in the last of `decimals`.
        repeats: Whether few values recur, so that one between two of them would be a new one.
    """

    name: str
    is_ordered: bool
    knots: list[list[float]]
    means: list[float]
    shares: list[float]
    decimals: int = 0
    step: int = 0
    repeats: bool = True

    @classmethod
    def of_numbers(cls, name: str, column: np.ndarray, most: int) -> Self:
        """Cuts at about `most` quantiles. A value that is common enough gets a bin to itself."""
        values = np.sort(column[~np.isnan(column)])
        if not len(values):
            return cls(name, True, [[0.0] * KNOTS], [np.nan], [1.0])
        distinct, first, counts = np.unique(values, return_index=True, return_counts=True)
        if len(distinct) > most:
            weights = np.minimum(counts, len(values) / most)
            weights *= most / weights.sum()
            numbers = np.floor(np.cumsum(weights) - weights / 2)
            is_heavy = weights >= 1
            first = first[np.r_[True, (np.diff(numbers) > 0) | is_heavy[1:] | is_heavy[:-1]]]
        bins = np.split(values, first[1:])
        repeats = bool(np.sum(counts == 1) < len(values) / 10)
        how: Any = {"method": "nearest" if repeats else "linear"}
        knots = [np.quantile(each, np.linspace(0, 1, KNOTS), **how).tolist() for each in bins]
        means = [float(each[0] + np.mean(each - each[0])) for each in bins]
        shares = [len(each) / len(values) for each in bins]
        return cls(name, True, knots, means, shares, *_decimals_and_step(distinct), repeats)

    @classmethod
    def of_categories(cls, name: str, positions: np.ndarray, is_named: list[bool]) -> Self:
        counts = np.bincount(positions[~np.isnan(positions)].astype(int), minlength=len(is_named))
        numbers = np.arange(len(is_named), dtype=float)
        knots, means = np.tile(numbers, (KNOTS, 1)).T, np.where(is_named, numbers, np.nan)
        shares = counts / max(1, counts.sum())
        return cls(name, False, knots.tolist(), means.tolist(), shares.tolist(), step=1)

    @property
    def count(self) -> int:
        return len(self.means)

    @property
    def bounds(self) -> tuple[float, float]:
        return self.knots[0][0], self.knots[-1][-1]

    @property
    def cuts(self) -> np.ndarray:
        """The values halfway between neighbouring bins."""
        knots = np.array(self.knots)
        return knots[:-1, -1] / 2 + knots[1:, 0] / 2


def _decimals_and_step(distinct: np.ndarray) -> tuple[int, int]:
    """Returns the fewest decimals that write all the values, and the largest step between them."""
    with np.errstate(over="ignore"):
        narrow = distinct.astype(np.float32)
    stored = narrow if np.array_equal(narrow, distinct) else distinct
    for decimals in range(_MOST_DECIMALS + 1):
        whole = np.round(distinct * 10.0**decimals)
        if np.abs(whole).max() > 2**52:
            break
        if np.array_equal((whole / 10.0**decimals).astype(stored.dtype), stored):
            return decimals, int(np.gcd.reduce((whole - whole[0]).astype(np.int64)))
    return 0, 0
