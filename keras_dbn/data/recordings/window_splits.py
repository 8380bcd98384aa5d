"""Holds windows out so that no sample is on both sides: whole recordings, or their latest parts."""

import math
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import is_labelled
from keras_dbn.data.class_folders import folder_labels
from keras_dbn.data.copies import row_hashes
from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.errors import InputError

_MANY_RECORDINGS = 5
_HASHED_WINDOWS = 16  # Enough of a recording to know a copy by, even if most of it is silence.

Sides = tuple[np.ndarray, np.ndarray, str]  # The kept rows, the held rows and a note.


def split_windows(x: Windows, y: Any, fraction: float, rows: np.ndarray, **rules: Any) -> Sides:
    """Does what `split_rows` does. A class keeps some of its windows, however few it has."""
    table = _described(x, y, rows, 2, **rules)
    taken = np.round(fraction * table["units"]).clip(1, table["units"] - 1)
    latest = np.round(fraction * table["room"]).clip(1, table["room"] - 1)
    is_latest = (table["room"] >= 2) & (table["later"] < latest)
    held = table.index[np.where(table["is_whole"], table["turn"] < taken, is_latest)].to_numpy()
    if not len(held):
        raise _too_short(x, "hold any out")
    kept = x.apart(rows, held)
    note = f"Held out {len(held):,} of {len(rows):,} windows: {_method(table, 'the latest part')}."
    if between := len(rows) - len(kept) - len(held):
        note += f" The {between:,} that overlap them are not used."
    if lacking := table["stratum"].nunique() - table.loc[held, "stratum"].nunique():
        note += f" Classes that are too short to give any: {lacking:,}."
    return kept, held, note


def fold_windows(x: Windows, y: Any, count: int, rows: np.ndarray, **rules: Any) -> list[Sides]:
    """Does what `cross_validation_rows` does: a stretch is tested after the earlier ones."""
    table = _described(x, y, rows, count + 1, **rules)
    is_cut = ~table["is_whole"] & (table["room"] > count)
    # The first stretch is longer by the windows that overlap the second.
    stretch = (count - 1 - table["later"] * (count + 1) // table["room"].clip(1)).where(is_cut, -1)
    # Each class is dealt from another fold on, so that the folds come out even.
    dealt = table["turn"] + table["stratum"].map(table.groupby("stratum")["units"].first().cumsum())
    folds = (dealt % count).where(table["is_whole"], stretch)
    pairs = []
    for fold in range(count):
        held, later = (table.index[each].to_numpy() for each in (folds == fold, stretch > fold))
        if len(held):
            pairs.append((x.apart(np.setdiff1d(rows, later), held), held))
    if len(pairs) < 2:
        raise _too_short(x, f"make {count} `folds`")
    note = f"{len(pairs)} folds of {len(rows):,} windows: {_method(table, 'stretches')}."
    note += " A stretch is tested after training on earlier ones." * bool(is_cut.any())
    note += f" The recordings do not allow {count}." * (len(pairs) < count)
    return [(kept, held, note) for kept, held in pairs]


def _described(
    x: Windows,
    y: Any,
    rows: np.ndarray,
    needed: int,
    *,
    how: str = "auto",
    stratify: bool,
    seed: int | None,
    groups: Any = None,
) -> pd.DataFrame:
    """Returns a line for each labelled row. A recording with `room` for `needed` can be cut.

    Its class is a `stratum` of so many `units`, which are recordings with their copies, and its
    own has a random `turn` among those. `later` counts the windows after it in its recording, and
    `room` all the windows there but those that one cut loses.
    """
    if groups is not None:
        raise InputError("Windows are grouped by their recordings, and take no other `groups`.")
    rows = rows if y is None else rows[is_labelled(y[rows])]
    table = x.places.iloc[rows]
    classes = y[rows] if stratify and y is not None else folder_labels(table["file"].tolist())
    frame = pd.DataFrame(np.zeros(len(rows)) if classes is None else classes, table.index)
    by_recording = table.groupby("recording")["start"]
    lost = math.ceil(x.layout.window / x.layout.hop) - 1
    table = table.assign(
        stratum=frame.groupby(list(frame), dropna=False, sort=False).ngroup(),
        later=by_recording.cumcount(ascending=False),
        room=by_recording.transform("size") - lost,
    )
    # Where the label moves within a recording, there are no classes of recordings.
    if (table.groupby("recording")["stratum"].nunique() > 1).any():
        table["stratum"] = 0
    glanced = table[table["later"] % (1 + (table["room"] + lost) // _HASHED_WINDOWS) == 0]
    hashes = pd.Series(row_hashes(x.subset(glanced.index.to_numpy())), glanced["recording"])
    hashes = hashes.groupby(level=0).sum()
    units = pd.factorize(table["recording"].map(hashes))[0]
    table["turn"] = np.random.default_rng(seed).permutation(len(hashes))[units]
    table["turn"] = table.groupby("stratum")["turn"].rank(method="dense").astype(int) - 1
    by_class = table.groupby("stratum")
    table["units"] = by_class["turn"].transform("nunique")
    fewest = {"auto": _MANY_RECORDINGS, "random": 2, "ordered": math.inf}[how]
    is_short = by_class["room"].transform("max") < needed
    return table.assign(is_whole=table["units"] >= np.where(is_short, 2, fewest))


def _method(table: pd.DataFrame, part: str) -> str:
    if table["is_whole"].all():
        return "whole recordings, at random"
    of_each = f"{part} of each recording"
    if table["is_whole"].any():
        return f"whole recordings where a class has many, and else {of_each}"
    return of_each


def _too_short(x: Windows, purpose: str) -> InputError:
    return InputError(
        f"The recordings are too few and too short to {purpose}, since windows of "
        f"{x.layout.window:,} samples may share none across a split. Add recordings, or give a "
        "smaller `window`."
    )
