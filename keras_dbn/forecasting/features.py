"""From windows to the machine's context, and from its visible units back to values."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.forecasting import context
from keras_dbn.forecasting.clock import Clock
from keras_dbn.forecasting.even_steps import Grid, Windows
from keras_dbn.forecasting.linear_path import GAINS, Pairs
from keras_dbn.forecasting.smoother import Smoothed, Smoother

_BOUND = 4.0
_MOST_COLUMNS = 2500
_CHUNK_CELLS = 2**21


def in_chunks(grid: Grid, origins: np.ndarray) -> Iterator[tuple[np.ndarray, Windows]]:
    cells = len(origins) * (grid.lags + grid.horizon) * grid.targets.shape[1]
    for chunk in np.array_split(origins, 1 + cells // _CHUNK_CELLS):
        yield chunk, grid.windows(chunk)


@dataclasses.dataclass(frozen=True)
class Features:
    """A visible unit is one target's departure from its smoother, at one step ahead.

    Attributes:
        smoothers: One for each target.
        units: The size of each target's departures, which a visible unit counts in.
        offsets, factors: Standardise the context.
    """

    smoothers: list[Smoother]
    units: list[float]
    offsets: list[float]
    factors: list[float]

    @classmethod
    def fit(
        cls, smoothers: list[Smoother], clock: Clock, grid: Grid, origins: np.ndarray
    ) -> tuple[Self, Pairs]:
        """Returns the features, and what they make of these origins."""
        unfitted, contexts, departures = cls(smoothers, [], [], []), [], []
        for chunk, windows in in_chunks(grid, origins):
            smoothed = unfitted.smoothed(windows)
            columns, blocks = _columns(smoothed, windows, clock)
            contexts.append(np.asarray(columns, "float32"))
            departures.append(unfitted.departures(smoothed, grid.futures(chunk)))
        columns, futures = np.concatenate(contexts), np.concatenate(departures)
        known = (~np.isnan(futures)).sum(axis=(0, 2)).clip(1)
        units = np.sqrt(np.nansum(futures**2, axis=(0, 2)) / known).clip(1e-6)
        offsets, spreads = columns.mean(axis=0, dtype=float), columns.std(axis=0, dtype=float)
        gains = np.array([GAINS.get(name, 1.0) for name in blocks])
        # Where training's history was too short to reach a lag, it seems to vary too little.
        spreads[blocks == context.SURPRISES] = spreads[blocks == context.SURPRISES].max(initial=0)
        factors = np.where(spreads > 1e-4, gains / spreads.clip(1e-4), 0)
        features = cls(smoothers, units.tolist(), offsets.tolist(), factors.tolist())
        visible = (futures / units[:, None]).reshape(len(origins), -1).astype("float32")
        standard = features._standardised(columns, blocks).numpy()
        return features, Pairs(standard, visible, grid.positions[origins], blocks, grid.horizon)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {"smoothers": list(map(Smoother.from_config, config["smoothers"]))}
        return cls(**config | parts)

    def smoothed(self, windows: Windows) -> list[Smoothed]:
        names = tf.convert_to_tensor(windows.names, tf.string)
        return [
            each(windows.targets[:, at], names, windows.positions)
            for at, each in enumerate(self.smoothers)
        ]

    def context(self, smoothed: list[Smoothed], windows: Windows, clock: Clock) -> tf.Tensor:
        return self._standardised(*_columns(smoothed, windows, clock))

    def departures(self, smoothed: list[Smoothed], futures: np.ndarray) -> np.ndarray:
        """Takes and returns arrays of (origins, targets, steps), as `restored` does."""
        pairs = enumerate(zip(self.smoothers, smoothed, strict=True))
        return np.stack([each.departures(own, futures[:, at]) for at, (each, own) in pairs], axis=1)

    def restored(self, smoothed: list[Smoothed], departures: tf.Tensor) -> tf.Tensor:
        pairs = enumerate(zip(self.smoothers, smoothed, strict=True))
        return tf.stack(
            [each.restored(own, departures[:, at]) for at, (each, own) in pairs], axis=1
        )

    def from_visible(self, visible: tf.Tensor) -> tf.Tensor:
        """Returns the departures that visible rows stand for."""
        shape = (-1, len(self.smoothers), self.smoothers[0].horizon)
        return tf.reshape(tf.cast(visible, tf.float64), shape) * np.array(self.units)[:, None]

    def _standardised(self, columns: Any, blocks: np.ndarray) -> tf.Tensor:
        offsets, factors = np.array([self.offsets, self.factors], "float32")
        bounds = np.where(np.isin(blocks, context.BOUNDED), _BOUND, np.inf).astype("float32")
        return tf.clip_by_value((tf.cast(columns, tf.float32) - offsets) * factors, -bounds, bounds)


def _columns(
    smoothed: list[Smoothed], windows: Windows, clock: Clock
) -> tuple[tf.Tensor, np.ndarray]:
    """Returns the raw context, and the name of each column's block."""
    blocks = context.own_blocks(smoothed) | context.outside_blocks(windows, clock)
    names = np.repeat(list(blocks), [each.shape[1] for each in blocks.values()])
    if len(names) > _MOST_COLUMNS:
        raise InputError(
            f"The context needs {len(names):,} values, and the limit is {_MOST_COLUMNS:,}. Name "
            "fewer columns in `target`, or leave some out with `ignore_columns`."
        )
    return tf.concat(list(blocks.values()), axis=1), names
