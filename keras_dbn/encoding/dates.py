"""ISO 8601 strings as numeric columns: a trend, and the position in each calendar cycle."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

ISO_DATE = (
    r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
    r"(?:[T ](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?(?:Z|[+-][0-9:]+)?)?"
)
DAY = 86_400
EPOCH = "1970-01-01T00:00:00"


@dataclasses.dataclass
class Calendar:
    """The features of one date column. A cycle is used if the training dates span it."""

    has_times: bool
    time_of_day: bool
    weekday: bool
    season: bool

    @classmethod
    def fit(cls, dates: np.ndarray) -> Self:
        seconds = cls(False, False, False, False).features(dates).numpy()[:, 0]
        seconds = seconds[~np.isnan(seconds)]
        days = float(np.ptp(seconds)) / DAY
        return cls(
            has_times=bool(np.any(seconds % DAY)),
            time_of_day=days >= 1 and bool(np.ptp(seconds % DAY)),
            weekday=days >= 7,
            season=days >= 360,
        )

    @property
    def cycle_count(self) -> int:
        """The number of features after the trend."""
        return 2 * self.time_of_day + 7 * self.weekday + 2 * self.season

    def features(self, dates: Any) -> tf.Tensor:
        """Returns float64 columns, NaN for "". The first is the seconds since 1970."""
        dates, codes = tf.unique(tf.convert_to_tensor(dates, tf.string))
        dates = tf.strings.strip(dates)
        is_gap = dates == ""
        year, month, day, hour, minute, second = _fields(tf.where(is_gap, EPOCH, dates))
        days = _days_since_1970(year, month, day)
        time = 3600 * hour + 60 * minute + second
        features = [days * DAY + time]
        if self.time_of_day:
            features.append(_on_circle(time / DAY))
        if self.weekday:
            features.append(tf.cast(days % 7 == np.arange(7.0), tf.float64))
        if self.season:
            features.append(_on_circle((month - 1 + (day - 1) / 31) / 12))
        distinct = tf.where(is_gap[:, None], np.float64("nan"), tf.concat(features, axis=1))
        return tf.gather(distinct, codes)

    def as_text(self, seconds: tf.Tensor) -> tf.Tensor:
        """Returns seconds since 1970 as ISO 8601 strings, with "" for NaN."""
        is_gap, step = tf.math.is_nan(seconds), 1 if self.has_times else DAY
        seconds = step * tf.cast(
            tf.round(tf.where(is_gap, np.float64(0), seconds) / step), tf.int64
        )
        year, month, day = _civil(seconds // DAY)
        text = tf.strings.join([_digits(year, 4), _digits(month), _digits(day)], "-")
        if self.has_times:
            clock = [seconds // 3600 % 24, seconds // 60 % 60, seconds % 60]
            text += "T" + tf.strings.join([_digits(part) for part in clock], ":")
        return tf.where(is_gap, "", text)


def as_iso(column: pd.Series) -> np.ndarray:
    """Returns times as the strings that the graph takes, with "" for gaps."""
    times, codes = np.unique(column.to_numpy(), return_inverse=True)
    return np.where(np.isnat(times), "", np.datetime_as_string(times, "s")).astype(object)[codes]


def _fields(dates: tf.Tensor) -> list[tf.Tensor]:
    """Returns columns of year to second as they are written; a time means its local clock."""
    wrong = tf.where(tf.strings.regex_full_match(dates, ISO_DATE), "", dates)
    message = "Expected a date such as 2024-01-31 or 2024-01-31T08:30:00, but got"
    # `tf.debugging.Assert` puts this op behind a branch, which costs more than the op.
    check = tf.raw_ops.Assert(
        condition=tf.reduce_all(wrong == ""), data=[message, tf.unique(wrong).y]
    )
    with tf.control_dependencies([check]):
        digits = tf.strings.regex_replace(dates, r"^(.{16}(?::..)?).*", r"\1")
    digits = tf.strings.regex_replace(digits, r"[^0-9]", "") + "000000"
    number = tf.strings.to_number(tf.strings.substr(digits, 0, 14), tf.float64)
    fields = number[:, None] // [1e10, 1e8, 1e6, 1e4, 1e2, 1] % [1e4, 100, 100, 100, 100, 100]
    return tf.split(fields, 6, axis=1)


def _days_since_1970(year: tf.Tensor, month: tf.Tensor, day: tf.Tensor) -> tf.Tensor:
    # Years are counted from March, which puts the leap day last.
    year -= tf.cast(month < 3, tf.float64)
    leap_days = year // 4 - year // 100 + year // 400
    days_before_month = (153 * ((month + 9) % 12) + 2) // 5
    return 365 * year + leap_days + days_before_month + day - 719_469


def _civil(days: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Undoes `_days_since_1970`, in integers. Four centuries have 146,097 days."""
    quarters = 4 * (days + 719_468) + 3
    century, quarters = quarters // 146_097, quarters % 146_097 // 4 * 4 + 3
    year, fifths = 100 * century + quarters // 1461, quarters % 1461 // 4 * 5 + 2
    month = fifths // 153 + 2
    return year + month // 12, month % 12 + 1, fifths % 153 // 5 + 1


def _digits(numbers: tf.Tensor, width: int = 2) -> tf.Tensor:
    return tf.strings.as_string(numbers, width=width, fill="0")


def _on_circle(turns: tf.Tensor) -> tf.Tensor:
    angle = 2 * math.pi * turns
    # Rounded, so that sin(0) and sin(pi) are one value and not a column to standardise.
    return tf.round(tf.concat([tf.sin(angle), tf.cos(angle)], axis=1) * 1e9) / 1e9
