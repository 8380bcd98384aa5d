"""The even steps that a series takes, in ops that training and serving share.

A time is a count, or seconds since 1970. A position is the number of a step.
"""

import dataclasses
import math
from typing import Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.encoding.dates import DAY, Calendar
from keras_dbn.errors import InputError

WEEK, YEAR = 7 * DAY, 365.2425 * DAY
_MONDAY = 4 * DAY
_MONTH_STARTS = np.arange("1600-01", "2400-01", dtype="M8[M]").astype("M8[s]").astype(float)
_UNITS = {"week": WEEK, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
# A logger's clock may jitter around one of these.
_USUAL_STEPS = np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30]).ravel().tolist()
_USUAL_STEPS += [3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12, 24, 168)]
_COMMON = 0.15  # The share of the intervals that makes one of them a candidate for the step.
UNEVEN = (
    "The times are not evenly spaced. Resample the rows to an even step, or name the time in "
    "`ignore_columns` to take the rows as they stand."
)


@dataclasses.dataclass(frozen=True)
class Clock:
    """Maps times to the nearest step, and steps back to times.

    Attributes:
        unit: "count", "second" or "month".
        step: Its length in that unit.
        start: The time, or for months the month's number, of position 0.
        day: For months, the seconds from the start of the month. Beyond its end is its last day.
        span: The seconds that training's dates cover.
        open: The steps of a week that the series has, if it skips nights or weekends.
    """

    unit: str
    step: float = 1.0
    start: float = 0.0
    day: float = 0.0
    span: float = 0.0
    open: list[int] = dataclasses.field(default_factory=list)

    @classmethod
    def fit(cls, times: np.ndarray, series: np.ndarray, is_dated: bool) -> Self:
        """Finds the step from the times and the number of each one's series."""
        rows = pd.DataFrame({"series": series, "time": times}).drop_duplicates()
        rows = rows.sort_values(["series", "time"])
        times, is_next = rows["time"].to_numpy(), np.diff(rows["series"]) == 0
        intervals = np.diff(times)[is_next]
        if not len(intervals):
            raise InputError(
                "No series has two different times. Check `time_column` and `group_column`."
            )
        if not is_dated:
            rough = np.array([float(f"{each:.2g}") for each in intervals])
            steps = np.round(intervals / intervals[rough == _common(rough).min()].mean())
            return cls("count", float(intervals.sum() / steps.sum()), float(times[0]))
        if np.median(intervals) < 0.9:
            raise InputError(
                "The rows are under a second apart. Count the steps in a column of numbers, or "
                "name the time in `ignore_columns` to take the rows as they stand."
            )
        span = float(np.ptp(times))
        is_in_weeks = not (intervals % WEEK).any() and np.mean(intervals == 5 * WEEK) < _COMMON
        if np.quantile(intervals, _COMMON) > 26 * DAY and np.ptp(intervals) and not is_in_weeks:
            months = np.searchsorted(_MONTH_STARTS, times, "right") - 1
            step = np.gcd.reduce(_common(np.diff(months)[is_next]))
            # The last business day counts as the last day.
            at_end = np.mean(_MONTH_STARTS[months + 1] - times <= 4 * DAY) > 0.9
            day = _mode(times - _MONTH_STARTS[months])
            day = 30 * DAY + day % DAY if at_end and np.ptp(times - _MONTH_STARTS[months]) else day
            return cls("month", float(step), _mode(months % step), day, span)
        usual = np.take(_USUAL_STEPS, abs(intervals[:, None] / _USUAL_STEPS - 1).argmin(axis=1))
        if np.mean(intervals == _mode(intervals)) < 0.9:
            intervals = np.where(abs(intervals / usual - 1) < 0.1, usual, intervals)
        step = np.gcd.reduce(_common(intervals.round().astype(int)))
        clock = cls("second", float(step), _MONDAY + _mode((times - _MONDAY) % step), span=span)
        return dataclasses.replace(clock, open=clock._open_steps(times))

    def _open_steps(self, times: np.ndarray) -> list[int]:
        if DAY % self.step or self.step < 60:
            return []
        per_day, steps = int(DAY // self.step), self.positions(times).numpy().astype(int)
        weekdays = np.bincount(steps // per_day % 7, minlength=7)
        hours = np.bincount(steps % per_day, minlength=per_day)
        is_open = np.outer(
            (weekdays > weekdays.max() / 10) | (self.span < 2 * WEEK),
            (hours > hours.max() / 10) | (self.span < 4 * DAY),
        )
        return [] if is_open.all() else np.flatnonzero(is_open).tolist()

    @property
    def is_dated(self) -> bool:
        return self.unit != "count"

    @property
    def seasons(self) -> list[int]:
        """The steps in each cycle of the calendar, shortest first."""
        if self.unit != "second":
            counts = [12 / self.step] if self.is_dated else []
        elif self.open:
            days = len({step * self.step // DAY for step in self.open})
            counts = [len(self.open) / days, len(self.open)]
        else:
            counts = [DAY / self.step, WEEK / self.step, 52 * WEEK / self.step]
        return [int(count) for count in counts if count > 1 and count % 1 == 0]

    def __str__(self) -> str:
        if not self.is_dated:
            return f"{self.step:g}"
        units = _UNITS if self.unit == "second" else {"year": 12, "month": 1}
        unit = next(name for name, length in units.items() if self.step % length == 0)
        count = self.step / units[unit]
        skipping = f", with {len(self.open)} steps in a week" if self.open else ""
        return f"{count:g} {unit}{'s' * (count > 1)}{skipping}"

    def positions(self, times: tf.Tensor) -> tf.Tensor:
        """Returns float64 positions; NaN for a gap, and for a time that the series skips."""
        counts = times = tf.convert_to_tensor(times, tf.float64)
        if self.unit == "month":
            counts = (
                tf.cast(tf.searchsorted(_MONTH_STARTS, times, "right") - 1, tf.float64) + 0 * times
            )
            return tf.floor((counts - self.start) / self.step)
        steps = tf.floor((counts - self.start) / self.step + 0.5)
        if not self.open:
            return steps
        ranks = np.full(int(WEEK // self.step), np.nan)
        ranks[self.open] = range(len(self.open))
        in_week = tf.cast(
            tf.where(tf.math.is_nan(steps), np.float64(0), steps) % len(ranks), tf.int32
        )
        return steps // len(ranks) * len(self.open) + tf.gather(ranks, in_week)

    def times(self, positions: tf.Tensor) -> tf.Tensor:
        positions = tf.convert_to_tensor(positions, tf.float64)
        if self.open:
            in_week = tf.gather(
                np.array(self.open, float), tf.cast(positions % len(self.open), tf.int32)
            )
            positions = positions // len(self.open) * (WEEK // self.step) + in_week
        counts = self.start + positions * self.step
        if self.unit != "month":
            return counts
        last_days = np.diff(_MONTH_STARTS) - DAY + self.day % DAY
        return tf.gather(
            _MONTH_STARTS[:-1] + last_days.clip(max=self.day), tf.cast(counts, tf.int32)
        )

    def read(self, written: tf.Tensor) -> tf.Tensor:
        """Returns the times that ISO 8601 strings, or counts, stand for."""
        return self._calendar.features(written)[:, 0] if self.is_dated else written

    def written(self, times: tf.Tensor) -> tf.Tensor:
        return self._calendar.as_text(times) if self.is_dated else times

    def as_column(self, times: np.ndarray) -> np.ndarray:
        """Returns times in the type that a data frame would have."""
        if self.is_dated:
            return pd.to_datetime(times, unit="s").as_unit("us").to_numpy()
        return times.round(9) if (times % 1).any() else times.astype(int)

    def named(self, position: float) -> str:
        """Returns a step's time, for a message."""
        time = pd.Series(self.as_column(self.times(np.array([position])).numpy()))[0]
        return str(time).removesuffix(" 00:00:00")

    def cycles(self, positions: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns columns that tell where each step lies in the week and in the year."""
        times, week = self.times(positions)[:, None], []
        step = self.step * (YEAR / 12 if self.unit == "month" else 1)
        # Seen less than twice, a cycle would only be a curve that tells the rows apart.
        has_day, has_week, has_year = (
            2 * step <= each <= self.span / 2 for each in (DAY, WEEK, YEAR)
        )
        if has_day:
            week.append(_waves(times / DAY, 4))
        if has_week:
            week.append(tf.cast(times // DAY % 7 == np.arange(7.0), tf.float64))
        cycles = {"week": tf.concat(week, axis=1)} if week else {}
        return cycles | ({"year": _waves(times / YEAR, 2)} if has_year else {})

    @property
    def _calendar(self) -> Calendar:
        parts = (self.step, self.start) if self.unit == "second" else (self.day,)
        return Calendar(any(part % DAY for part in parts), False, False, False)


def _waves(turns: tf.Tensor, count: int) -> tf.Tensor:
    angles = 2 * math.pi * (turns % 1) * np.arange(1.0, count + 1)
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)


def _mode(values: np.ndarray) -> float:
    return float(pd.Series(values).mode()[0])


def _common(intervals: np.ndarray) -> np.ndarray:
    distinct, counts = np.unique(intervals[intervals > 0], return_counts=True)
    if not (is_common := counts >= _COMMON * len(intervals)).any():
        raise InputError(UNEVEN)
    return distinct[is_common]
