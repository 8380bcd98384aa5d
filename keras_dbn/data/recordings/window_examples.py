"""Reads a recording, or a folder of them, into windows and their labels."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from keras_dbn.columns.names import listed
from keras_dbn.data.class_folders import folder_labels, split_folders, visible_files
from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.recordings.channels import choose_channels, common_rate, find_channels
from keras_dbn.data.recordings.cutting import Layout, Windows, default_hop
from keras_dbn.data.recordings.signal_files import (
    ARRAY_ENDINGS,
    TABLE_ENDINGS,
    Recording,
    read_recording,
)
from keras_dbn.data.spooling import CHUNK_BYTES, gather
from keras_dbn.data.tables.table_examples import table_name
from keras_dbn.errors import InputError


def read_recordings(
    path: Path, targets: Sequence[str], options: ReadOptions, like: Layout | None
) -> Examples:
    """Returns `Windows`, labelled by a table's targets or by subfolder.

    Later data is read `like` training's. Only a `hop` or a `variable` that is given differs.
    """
    train, test = split_folders(path) if path.is_dir() else (path, None)
    name = folder_name(path.resolve().name) if path.is_dir() else table_name(path)
    examples = _read(name, train, targets, options, like)
    if test is None:
        return examples
    held = _read(name, test, targets, options, like or examples.x.layout)
    notes = (*examples.notes, f"The folder {test.name} is the test set.")
    return dataclasses.replace(examples, test=held, notes=notes)


def _read(
    name: str, path: Path, targets: Sequence[str], options: ReadOptions, like: Layout | None
) -> Examples:
    if like and options.window not in (None, like.window):
        raise InputError(f"The model takes windows of {like.window:,} samples. Drop `window`.")
    window = like.window if like else int(options.window or 0)
    variable = list(options.variable or (like.variable if like else ()))
    by_file, notes = _recordings(path, targets, options)
    files, recordings = list(by_file), list(by_file.values())
    channels, more = (like.channels, []) if like else choose_channels(recordings, variable, window)
    is_new = like is not None and variable != like.variable
    names = [find_channels(each, channels, variable, window, is_new=is_new) for each in recordings]
    rate = common_rate(recordings, like.rate if like else None)
    lengths = np.array(
        [each.signals[own[0]].length for each, own in zip(recordings, names, strict=True)]
    )
    _refuse_short(recordings, lengths, window)

    parts = _parts(files, recordings, lengths, window)
    hop = options.hop or (like.hop if like else default_hop(parts["length"].to_numpy(), window))
    chunks = (
        chunk
        for each, own in zip(recordings, names, strict=True)
        for chunk in _chunks(
            each if each.values else read_recording(each.path, targets, options), own
        )
    )
    samples = gather(chunks, (int(lengths.sum()), len(channels)), np.dtype(np.float32), options)
    x = Windows.cut(samples, parts, Layout(window, int(hop), channels, variable, rate))
    y = folder_labels(x.places["file"].tolist())
    if targets:
        y = np.concatenate([each.y for each in recordings])[x.offsets + window - 1]
    if not targets and 0 < (loose := sum("/" not in file for file in files)) < len(files):
        notes.append(f"{loose:,} recordings outside the class folders have no label.")
    if unused := lengths.sum() - parts["length"].sum():
        notes.append(f"Left out {unused:,} samples, where a label lasts less than a window.")
    on_files = list(dict.fromkeys(note for each in recordings for note in each.notes))
    return Examples(
        name,
        x,
        y,
        target_names=tuple(recordings[0].columns),
        notes=(_summary(x, len(files), is_later=like is not None), *more, *notes, *on_files[:3]),
        cells=x.places[["file", "start"]],
        columns=recordings[0].columns or None,
    )


def _summary(x: Windows, files: int, is_later: bool) -> str:
    layout = x.layout
    return (
        f"Cut {files:,} recording{'s' * (files > 1)} into {len(x):,} windows of {layout.window:,} "
        f"samples{' (`window`)' * (not is_later)}, one every {layout.hop:,} (`hop`), with the "
        f"channel{'s' * (len(layout.channels) > 1)} {listed(layout.channels)} (`variable`)"
        + (f", at a rate of {layout.rate:,.6g}." if layout.rate else ".")
    )


def _recordings(
    path: Path, targets: Sequence[str], options: ReadOptions
) -> tuple[dict[str, Recording], list[str]]:
    """Reads each file, and keeps the samples of as many as memory may hold."""
    if not path.is_dir():
        return {path.name: read_recording(path, targets, options)}, []
    files = visible_files(path)
    endings = {file: Path(file).suffix.lower() for file in files}
    sizes: collections.Counter[str] = collections.Counter()
    for file, ending in endings.items():
        if ending in (*ARRAY_ENDINGS, *TABLE_ENDINGS):
            sizes[ending] += (path / file).stat().st_size
    if not sizes:
        raise InputError(f"{path} must hold .mat, .npy or .wav files or tables, but it has none.")
    # Tables of another kind than the recordings are taken for notes, unless they fill a folder.
    kinds = {*ARRAY_ENDINGS, sizes.most_common(1)[0][0]}
    filled = {Path(file).parent for file in files if endings[file] in kinds} | {Path()}
    found, size = {}, 0
    for file, ending in endings.items():
        if ending in kinds or (ending in sizes and Path(file).parent not in filled):
            recording = read_recording(path / file, targets, options)
            size += sum(each.nbytes for each in recording.values.values())
            found[file] = (
                dataclasses.replace(recording, values={}) if options.streams(size) else recording
            )
    others = [file for file in files if file not in found]
    return found, [f"Not taken for recordings: {listed(others, 3)}."] * bool(others)


def _refuse_short(recordings: list[Recording], lengths: np.ndarray, window: int) -> None:
    if count := int(np.sum(lengths < window)):
        others = f" In all, {count:,} files are." * (count > 1)
        raise InputError(
            f"{recordings[lengths.argmin()].path} has {lengths.min():,} samples, so it is shorter "
            f"than the window of {window:,}.{others} Give longer recordings, or train with a "
            "smaller `window`."
        )


def _parts(
    files: list[str], recordings: list[Recording], lengths: np.ndarray, window: int
) -> pd.DataFrame:
    """Returns what windows are cut from: the files, divided where a lasting target changes."""
    parts, offsets = [], np.cumsum(lengths) - lengths
    for file, recording, length, offset in zip(files, recordings, lengths, offsets, strict=True):
        bounds = np.array([0, length])
        if recording.y is not None:
            table = pd.DataFrame(recording.y)
            codes = table.groupby(list(table), dropna=False, sort=False).ngroup()
            changes = np.flatnonzero(np.diff(codes, prepend=-1, append=-1))
            sizes = np.diff(changes)
            bounds = changes if sizes[sizes >= window].sum() > length / 2 else bounds
        for start, size in zip(bounds[:-1], np.diff(bounds), strict=True):
            parts += [(file, start, size, offset + start)] * int(size >= window)
    return pd.DataFrame(parts, columns=["file", "start", "length", "offset"])


def _chunks(recording: Recording, names: list[str]) -> Iterator[np.ndarray]:
    signals, step = [recording.values[name] for name in names], CHUNK_BYTES // 8 // len(names)
    for start in range(0, len(signals[0]), step):
        with np.errstate(over="ignore"):
            chunk = np.stack([each[start : start + step] for each in signals], 1, dtype=np.float32)
        for sample, channel in np.argwhere(np.isinf(chunk))[:1]:
            raise InputError(
                f"In {recording.path}, sample {start + sample:,} of {names[channel]!r} is infinite "
                "or too large for float32. Use NaN for a missing value."
            )
        yield chunk
