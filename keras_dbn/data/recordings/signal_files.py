"""The signals in one file, with their rate. Nothing here decides which of them are channels."""

import dataclasses
import re
import struct
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.io import wavfile

from keras_dbn.columns import Column
from keras_dbn.columns.names import loose_name, words_of
from keras_dbn.data.damage import reading
from keras_dbn.data.matlab import numeric_variables
from keras_dbn.data.numpy_files import load_npy
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.spooling import CHUNK_BYTES, gather
from keras_dbn.data.tables.parquet import PARQUET
from keras_dbn.data.tables.table_examples import read_table
from keras_dbn.data.tables.workbook import WORKBOOKS
from keras_dbn.errors import InputError

ARRAY_ENDINGS = (".mat", ".npy", ".wav")
TABLE_ENDINGS = (".csv", ".tsv", ".txt", ".dat", ".gz", *WORKBOOKS, *PARQUET)
MOST_CHANNELS = 256
RATE_TOLERANCE = 0.02  # A logger's time stamps jitter.
_RATE_NAMES = re.compile(r"fs|sr|srate|sampl(e|ing)(rate|freq|frequency)")
_TIME_WORDS = {"t", "time", "timestamp", "seconds", "sec", "ms", "zeit", "temps", "tiempo"}
_OWN_PREFIX = re.compile(r"([A-Za-z]*\d+_?)[A-Za-z]")  # As X097_ is in X097_DE_time.
_GLANCE = 2000  # Samples enough to tell a clock.


class Signal(NamedTuple):
    length: int
    is_clock: bool
    is_constant: bool


@dataclasses.dataclass(frozen=True, eq=False)
class Recording:
    """A file's signals by name or, where it has no names, by position from "0".

    Attributes:
        values: Their samples, which may be dropped to save memory.
        prefix: What all the names began with, and other files' names may not.
        y: A table's targets at each sample, with how their `columns` were read.
    """

    path: Path
    signals: dict[str, Signal]
    values: dict[str, np.ndarray]
    rate: float | None
    prefix: str = ""
    y: np.ndarray | None = None
    columns: dict[str, Column] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()


def read_recording(path: Path, targets: Sequence[str], options: ReadOptions) -> Recording:
    readers = {".mat": _read_mat, ".npy": _read_npy, ".wav": _read_wav}
    if (reader := readers.get(path.suffix.lower())) is None:
        return _read_table(path, targets, options)
    if targets:
        raise InputError(
            f"`target` names a table's column, but {path} is not a table. Leave it out, and give "
            "a folder that has a subfolder for each class."
        )
    return reader(path, options)


def _read_mat(path: Path, options: ReadOptions) -> Recording:
    values, rate = dict[str, np.ndarray](), None
    for name, array in numeric_variables(path, options).items():
        if array.size == 1 and _RATE_NAMES.fullmatch(loose_name(name.rpartition(".")[2])):
            rate = float(array.item())
        columns = _columns(array)
        values |= {f"{name}.{at}" if len(columns) > 1 else name: columns[at] for at in columns}
    prefixes = {found[1] if (found := _OWN_PREFIX.match(name)) else "" for name in values}
    prefix = prefixes.pop() if len(prefixes) == 1 else ""
    values = {name.removeprefix(prefix): signal for name, signal in values.items()}
    return _described(path, values, rate, prefix=prefix)


def _read_npy(path: Path, options: ReadOptions) -> Recording:
    array = load_npy(path, options)
    if not (values := _columns(array)):
        raise InputError(
            f"{path} must hold real numbers of shape (samples,) or (samples, channels), with at "
            f"most {MOST_CHANNELS} channels, but it has {array.dtype} of shape {array.shape}. "
            "If its rows are windows already, drop `window`."
        )
    return _described(path, values, None)


def _read_wav(path: Path, options: ReadOptions) -> Recording:
    """Full scale is 1 at every depth. SciPy aligns 24 bits with the top of 32."""
    damage = (struct.error, UnboundLocalError, ZeroDivisionError, TypeError)  # From bad headers.
    with (
        reading(path, "a PCM or float .wav file", *damage),
        warnings.catch_warnings(record=True, action="always") as complaints,
    ):
        try:
            rate, raw = wavfile.read(path, mmap=options.streams(path.stat().st_size))
        except ValueError:  # Only whole files of 1, 2, 4 or 8 bytes a sample can be mapped.
            rate, raw = wavfile.read(path)
    full = 1.0 if raw.dtype.kind == "f" else 2.0 ** (8 * raw.dtype.itemsize - 1)
    raw = raw[:, None] if raw.ndim == 1 else raw
    step = CHUNK_BYTES // 8 // raw.shape[1]
    chunks = (
        raw[at : at + step] / full - (raw.dtype.kind == "u") for at in range(0, len(raw), step)
    )
    samples = gather(chunks, raw.shape, np.dtype(np.float32), options)
    is_cut = any("EOF" in str(each.message) for each in complaints)
    notes = (f"{path} ends before its header says, after {len(raw):,} samples.",) * is_cut
    values = {str(at): each for at, each in enumerate(samples.T)}
    return _described(path, values, float(rate), notes=notes)


def _read_table(path: Path, targets: Sequence[str], options: ReadOptions) -> Recording:
    table = read_table(path, targets, dataclasses.replace(options, keep_empty_rows=False), {})
    dates = [each for _, each in table.x.items() if each.dtype.kind == "M"]
    rate = _rate((dates[0] - dates[0].min()).dt.total_seconds().to_numpy()) if dates else None
    numbers: pd.DataFrame = table.x.select_dtypes("number")
    if numbers.empty:
        raise InputError(
            f"{path} has no column of numbers to read as a signal. If its columns were not told "
            "apart, give `delimiter`, such as `delimiter='space'`."
        )
    values = {str(name): each.to_numpy(float) for name, each in numbers.items()}
    columns = {name: (table.columns or {})[name] for name in table.target_names}
    return _described(path, values, rate, y=table.y, columns=columns, notes=table.notes)


def _columns(array: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the signals of a vector or a matrix, whose longer axis is time. Others have none."""
    array = array.squeeze()
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        return {}
    across = np.atleast_2d(array.T if array.shape[0] >= array.shape[-1] else array)
    return {} if len(across) > MOST_CHANNELS else {str(at): each for at, each in enumerate(across)}


def _described(
    path: Path, values: dict[str, np.ndarray], rate: float | None, **more: Any
) -> Recording:
    if not values:
        raise InputError(
            f"{path} holds no signal. That is a vector of real numbers, or a matrix of them with "
            f"at most {MOST_CHANNELS} channels."
        )
    signals = {}
    for name, samples in values.items():
        is_time = bool(_TIME_WORDS.intersection(words_of(name)))
        is_clock = _is_clock(samples, is_time)
        if is_clock and is_time and rate is None:
            rate = _rate(samples)
        is_constant = not (len(samples) and np.fmin.reduce(samples) < np.fmax.reduce(samples))
        signals[name] = Signal(len(samples), is_clock, is_constant)
    return Recording(path, signals, values, rate, **more)


def _is_clock(samples: np.ndarray, is_time: bool) -> bool:
    """Whether the values rise in a straight line or, under a name such as `time`, hardly fall."""
    seen = samples[:: 1 + len(samples) // _GLANCE].astype(float)
    seen = seen[np.isfinite(seen)]
    if len(seen) < 3 or seen[-1] <= seen[0]:
        return False
    if is_time:
        return bool(np.mean(np.diff(seen) < 0) < 0.02)
    return bool(np.ptp(seen - np.linspace(seen[0], seen[-1], len(seen))) < 1e-3 * np.ptp(seen))


def _rate(times: np.ndarray) -> float | None:
    """Measures over many steps, because times are rounded. Uneven times have no rate."""
    lag = 1 + len(times) // 20
    spans = pd.Series(times[::lag], dtype=float).diff().abs().dropna()
    low, usual, high = spans.quantile([0.25, 0.5, 0.75])
    return lag / usual if high - low < RATE_TOLERANCE * usual else None
