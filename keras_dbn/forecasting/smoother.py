"""One target's scale and its best linear forecast from its own past, under a `Variogram`."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.linalg
import tensorflow as tf

from keras_dbn.forecasting.variogram import Variogram
from keras_dbn.samplers.gibbs import repeat

_HASHES = 2**48  # JSON holds these exactly. An export keeps no series' name as text.
_FILLING_STEPS = 8
_LONGEST_STRETCH = 200  # Unless a few seasons are longer.
_ZERO = np.float64(0)


class Smoothed(NamedTuple):
    """Windows in the smoother's units, and what it expects of the steps after them."""

    past: tf.Tensor  # Newest first, with no gaps.
    surprises: tf.Tensor  # What each older lag adds to the newer ones, in standard deviations.
    is_seen: tf.Tensor  # 1 for each surprise within the series' history.
    future: tf.Tensor
    deviation: tf.Tensor  # That of the future.
    centre: tf.Tensor
    scale: tf.Tensor
    indices: tf.Tensor  # Those of the future.


@dataclasses.dataclass(frozen=True)
class Smoother:
    """Its unit is a series' usual step, after a Box-Cox transform.

    Attributes:
        power: The transform's: 1 for none, 0 for the logarithm.
        least: The least training value. Under half of it, the transform goes on as a line.
        series: The hashes of the names that `centres` and `scales` are for.
        indices: What each step of a season is divided by before the transform.
    """

    lags: int
    horizon: int
    power: float
    least: float
    series: list[int]
    centres: list[float]
    scales: list[float]
    variogram: Variogram
    indices: Sequence[float] = (1.0,)

    @classmethod
    def fit(
        cls, series: Mapping[str, np.ndarray], lags: int, horizon: int, season: int, power: float
    ) -> Self:
        series = {name: each for name, each in series.items() if (~np.isnan(each)).any()}
        least = min(float(np.nanmin(each)) for each in series.values())
        unfitted = cls(lags, horizon, power, least, [], [], [], Variogram(season, {}))
        values = [np.asarray(unfitted._transformed(each)) for each in series.values()]
        known = [each[~np.isnan(each)] for each in values]
        centres = [float(each.mean()) for each in known]
        steps = [float(np.sqrt(np.mean(np.diff(each, prepend=each[0]) ** 2))) for each in known]
        usual = float(np.median([step for step in steps if step] or [1.0]))
        scales = [step or usual for step in steps]
        span = min(lags + horizon, max(_LONGEST_STRETCH, 2 * season + horizon))
        scaled = (each / scale for each, scale in zip(values, scales, strict=True))
        variogram = Variogram.fit(scaled, season, max(span, 3 * season))
        hashes = tf.strings.to_hash_bucket_fast(list(series), _HASHES).numpy().tolist()
        return cls(lags, horizon, power, least, hashes, centres, scales, variogram)

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {"variogram": Variogram(**config["variogram"])}
        return cls(**config | parts)

    def __call__(self, windows: Any, names: Any, positions: Any) -> Smoothed:
        """Takes raw values as (origins, lags), and each origin's series and position."""
        steps = tf.cast(positions, tf.int64)[:, None]
        indices = [
            tf.gather(np.array(self.indices), (steps + offsets) % len(self.indices))
            for offsets in (-np.arange(self.lags), np.arange(1, self.horizon + 1))
        ]
        values = self._transformed(windows / indices[0])
        centre, scale = self._scaling(values, names)
        values = (values - centre) / scale
        is_gap = tf.math.is_nan(values)
        is_seen = tf.cast(tf.cumsum(tf.cast(~is_gap, tf.int32), 1, reverse=True) > 0, tf.float64)
        values, is_seen = self._filled(values, is_seen), is_seen[:, 1:]
        surprises = is_seen * (values @ self._whitening)
        changes = surprises @ self._factor[:, : self.lags - 1].T
        past, future = tf.split(values[:, :1] + changes, [self.lags - 1, -1], axis=1)
        is_unseen = 1 - tf.pad(is_seen, [[0, 0], [0, self.horizon]])
        variance = is_unseen @ self._factor[self.lags - 1 :].T ** 2
        past = tf.concat([values[:, :1], past], axis=1)
        return Smoothed(
            past, surprises, is_seen, future, tf.sqrt(variance), centre, scale, indices[1]
        )

    def departures(self, smoothed: Smoothed, futures: Any) -> tf.Tensor:
        """Returns how far raw future values lie from what is expected."""
        values = self._transformed(futures / smoothed.indices)
        return (values - smoothed.centre) / smoothed.scale - smoothed.future

    def restored(self, smoothed: Smoothed, departures: Any) -> tf.Tensor:
        """Undoes `departures`."""
        values = (smoothed.future + departures) * smoothed.scale + smoothed.centre
        return self._untransformed(values) * smoothed.indices

    def _untransformed(self, values: tf.Tensor) -> tf.Tensor:
        if self.power == 1:
            return values
        low = self.least / 2
        edge = self._transformed(np.float64(low))
        above = tf.maximum(values, edge)
        above = above ** (1 / self.power) if self.power else tf.exp(above)
        return above + tf.minimum(values - edge, 0) / self._slope_at(low)

    def _transformed(self, values: Any) -> tf.Tensor:
        values = tf.convert_to_tensor(values, tf.float64)
        if self.power == 1:
            return values
        low = self.least / 2
        under = tf.where(values < low, values - low, _ZERO)
        above = (values - under) ** self.power if self.power else tf.math.log(values - under)
        return above + under * self._slope_at(low)

    def _slope_at(self, value: float) -> float:
        return (self.power or 1) * value ** (self.power - 1)

    def _scaling(self, values: tf.Tensor, names: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns training's centre and scale, or for a new series those of its window."""
        order = np.argsort(self.series)
        stored = np.array([self.centres, self.scales]).T[order]
        hashes, series = tf.strings.to_hash_bucket_fast(names, _HASHES), np.take(self.series, order)
        nearest = tf.minimum(tf.searchsorted(series, hashes), len(series) - 1)
        step = tf.sqrt(_mean(tf.square(values[:, 1:] - values[:, :-1])))
        own = tf.stack([_mean(values), tf.where(step > 0, step, np.median(self.scales))], axis=1)
        is_known = tf.gather(series, nearest) == hashes
        return tuple(tf.split(tf.where(is_known[:, None], tf.gather(stored, nearest), own), 2, 1))

    def _filled(self, values: tf.Tensor, is_seen: tf.Tensor) -> tf.Tensor:
        """Fills gaps with what makes the window least surprising, by conjugate gradients."""
        is_gap = tf.math.is_nan(values)
        rows = tf.where(tf.reduce_any(is_gap & (is_seen > 0), axis=1))
        start = carried_forward(tf.gather_nd(values, rows))
        # The search only finds a correction, so float32 will do, at a third of the time.
        is_open, is_seen = (
            tf.cast(tf.gather_nd(each, rows), tf.float32)
            for each in (is_gap & (is_seen > 0), is_seen[:, 1:])
        )
        whitening = self._whitening.astype("float32")

        def slope(windows: tf.Tensor) -> tf.Tensor:
            return is_open * ((is_seen * (windows @ whitening)) @ whitening.T)

        def ratio(*pairs: tf.Tensor) -> tf.Tensor:
            above, below = (tf.reduce_sum(each, axis=1, keepdims=True) for each in pairs)
            return above / (below + 1e-12)

        def advance(_: tf.Tensor, state: tuple) -> tuple:
            correction, left, direction = state
            change = slope(direction)
            length = ratio(left**2, direction * change)
            now_left = left - length * change
            onward = now_left + ratio(now_left**2, left**2) * direction
            return correction + length * direction, now_left, onward

        left = -slope(tf.cast(start - start[:, :1], tf.float32))
        correction, *_ = repeat(_FILLING_STEPS, advance, (tf.zeros_like(left), left, left))
        filled = start + tf.cast(correction, tf.float64)
        return tf.tensor_scatter_nd_update(tf.where(is_gap, _ZERO, values), rows, filled)

    @functools.cached_property
    def _factor(self) -> np.ndarray:
        """The Cholesky factor for the changes from the origin: back in time, and then ahead.

        In this order a shorter history is a leading block, so one factor serves all lengths.
        """
        steps = np.append(-np.arange(1, self.lags), np.arange(1, self.horizon + 1))
        return np.linalg.cholesky(self.variogram.covariance(steps))

    @functools.cached_property
    def _whitening(self) -> np.ndarray:
        """The matrix from a window to its surprises."""
        older = self.lags - 1
        changes = np.hstack([-np.ones((older, 1)), np.eye(older)])
        return scipy.linalg.solve_triangular(self._factor[:older, :older], changes, lower=True).T


def carried_forward(windows: tf.Tensor) -> tf.Tensor:
    """Fills each gap, along the last axis, with the next older value or else 0."""
    for power in range((windows.shape[-1] - 1).bit_length()):
        older = tf.concat([windows[..., 2**power :], windows[..., -(2**power) :]], axis=-1)
        windows = tf.where(tf.math.is_nan(windows), older, windows)
    return tf.where(tf.math.is_nan(windows), _ZERO, windows)


def _mean(values: tf.Tensor) -> tf.Tensor:
    is_known = ~tf.math.is_nan(values)
    total = tf.reduce_sum(tf.where(is_known, values, _ZERO), axis=1)
    return tf.math.divide_no_nan(total, tf.reduce_sum(tf.cast(is_known, tf.float64), axis=1))
