"""Holds rows out, without leaking later dates, copies or a group's other rows into training."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse.csgraph

from keras_dbn.columns import is_labelled
from keras_dbn.data.copies import first_copies
from keras_dbn.data.order import time_order
from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.data.recordings.window_splits import fold_windows, split_windows
from keras_dbn.errors import InputError


class Split(NamedTuple):
    """Row numbers in ascending order, and a sentence on how they were chosen."""

    kept: np.ndarray
    held: np.ndarray
    note: str


def split_rows(
    x: Any,
    y: np.ndarray | None,
    fraction: float,
    *,
    how: str = "auto",
    groups: Any = None,
    stratify: bool,
    seed: int | None,
    rows: np.ndarray | None = None,
) -> Split:
    """Holds out about `fraction` of the labelled rows, and at least one unless it is 0.

    Unlabelled rows are never held. Those of a held group are not kept either, so a group never
    lies on both sides. Nor do copies of a row that chance cannot explain, or the samples of
    `Windows`.

    Args:
        how: `ordered` holds the latest rows if `x` is a table sorted by a date, else the last
            rows. `random` draws them. `auto` is `ordered` for a table sorted by a date whose
            dates allow a cut, else `random`.
        groups: A value for each row of `x`. A row with a gap is a group of its own.
        stratify: Whether `y` holds classes. A random draw then keeps their shares, and a class
            of one row is never held.
        rows: The rows to split, such as an earlier split's `kept`; by default, all.
    """
    _check(x, y, fraction, how, groups)
    rows = np.arange(x.shape[0]) if rows is None else np.sort(rows)
    if fraction == 0:
        return Split(rows, rows[:0], "No rows are held out.")
    stratify = stratify and y is not None
    if isinstance(x, Windows):
        rules = {"how": how, "groups": groups, "stratify": stratify, "seed": seed}
        return Split(*split_windows(x, y, fraction, rows, **rules))
    labelled, copy_of, group_of, units = _units(x, y, groups, stratify, rows)
    if len(units) < 2 or units["class_size"].max() < 2:
        raise _too_few(len(labelled), len(units))

    chosen, method = None, ""
    names, times = time_order(x) if how != "random" else ({}, None)
    column = ", ".join(names)
    if times is not None:
        starts = pd.Series(times[labelled]).groupby(group_of[labelled]).min()
        chosen = _latest(units.assign(time=starts), fraction, near=how == "auto")
        method = f"the latest by {column}, because the table is sorted by it"
    if chosen is None and how == "ordered":
        chosen = _latest(units.assign(time=units["first_row"]), fraction, near=False)
        method = "the last in the data's order"
    if chosen is None:
        chosen = _drawn(units, fraction, np.random.default_rng(seed))
        method = "at random" + (", in each class's share" if stratify else "")
        if times is not None:
            method += f" (the dates in {column} are too few to split by)"

    held = labelled[np.isin(group_of[labelled], chosen)]
    kept = rows[~np.isin(group_of[rows], chosen)]
    note = f"Held out {len(held):,} of {len(rows):,} rows, {method}"
    note += "." if groups is None else ", keeping each group whole."
    if copies := np.count_nonzero(copy_of[rows] != rows):
        note += f" Copies of a row stay on its side ({copies:,} in all)."
    if unused := len(rows) - len(kept) - len(held):
        note += f" The held groups' {unused:,} unlabelled rows are not used."
    return Split(kept, held, note)


class Folds(NamedTuple):
    """The fold of each row of the data, or -1. Ordered folds are numbered from the earliest."""

    numbers: np.ndarray
    is_ordered: bool


def fold_rows(
    x: Any,
    y: np.ndarray | None,
    count: int,
    *,
    how: str = "auto",
    groups: Any = None,
    stratify: bool,
    seed: int | None,
    rows: np.ndarray | None = None,
) -> Folds:
    """Deals the labelled rows into `count` folds, or as many as they allow, as `split_rows` would.

    Ordered folds are stretches of time. An unlabelled row has a fold only through its group.
    """
    _check(x, y, 0, how, groups)
    rows = np.arange(x.shape[0]) if rows is None else np.sort(rows)
    labelled, _, group_of, units = _units(x, y, groups, stratify and y is not None, rows)
    times = time_order(x)[1] if how != "random" else None
    folds = None
    if times is not None:
        starts = pd.Series(times[labelled]).groupby(group_of[labelled]).min()
        if _latest(units.assign(time=starts), 1 / count, near=how == "auto") is not None:
            folds = _stretches(units, starts, count)
    if folds is None and how == "ordered":
        folds = _stretches(units, units["first_row"], count)
    is_ordered = folds is not None
    if folds is None:
        units = units.sample(frac=1, random_state=np.random.default_rng(seed))
        units = units.sort_values(["stratum", "size"], kind="stable")
        folds = pd.Series(np.arange(len(units)) % count, units.index)
    numbers = np.full(x.shape[0], -1)
    numbers[rows] = folds.reindex(group_of[rows], fill_value=-1)
    return Folds(numbers, is_ordered)


def cross_validation_rows(x: Any, y: np.ndarray | None, count: int, **rules: Any) -> list[Split]:
    """Returns `count` splits, or as many as there can be. `rules` are those of `fold_rows`.

    Ordered rows are cut into one stretch more, and each but the first is held in turn. Only rows
    from before it are then kept, even of a group that began earlier or without a label.
    """
    rows = np.arange(x.shape[0]) if rules.get("rows") is None else np.sort(rules["rows"])
    if isinstance(x, Windows):
        return [Split(*sides) for sides in fold_windows(x, y, count, **rules | {"rows": rows})]
    numbers, is_ordered = fold_rows(x, y, count, **rules)
    if is_ordered:
        rules["how"] = "ordered"
        numbers, _ = fold_rows(x, y, count + 1, **rules)
    times = time_order(x)[1]
    if times is None or len(np.unique(times[numbers >= 0])) < 2:
        times = np.arange(x.shape[0])
    labelled, pairs = rows if y is None else rows[is_labelled(y[rows])], []
    for number in range(1 if is_ordered else 0, numbers.max() + 1):
        held, kept = labelled[numbers[labelled] == number], rows[numbers[rows] != number]
        if is_ordered:
            kept = kept[times[kept] < times[held].min()]
        if np.isin(kept, labelled).any():
            pairs.append((kept, held))
    if len(pairs) < 2:
        remedy = "Give `split='random'`" if is_ordered else "Choose another `group_column`"
        raise InputError(
            f"`folds` needs two folds or more, but there are too few rows, groups or dates among "
            f"the {len(rows):,} that are not test rows. {remedy}, add rows, or drop `folds`."
        )
    method = "in order, each tested after training on earlier rows" if is_ordered else "at random"
    note = f"{len(pairs)} folds of {len(rows):,} rows, {method}"
    note += "." if rules.get("groups") is None else ", keeping each group whole."
    note += f" The rows do not allow {count}." * (len(pairs) < count)
    return [Split(kept, held, note) for kept, held in pairs]


def _stretches(units: pd.DataFrame, starts: pd.Series, count: int) -> pd.Series:
    sizes = units["size"].groupby(starts).sum()
    by_time = (sizes.cumsum() - sizes / 2) * count // sizes.sum()
    return starts.map(by_time.rank(method="dense") - 1).fillna(0).astype(int)


def _units(
    x: Any, y: np.ndarray | None, groups: Any, stratify: bool, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, pd.DataFrame]:
    """Returns the labelled rows, each row's first copy and unit, and a line for each unit.

    A unit is what moves as one: a group, or a row with its copies where there are no groups.
    """
    labelled = rows if y is None else rows[is_labelled(y[rows])]
    copy_of = first_copies(x)
    group_of = _group_numbers(groups, copy_of)
    classes = _class_numbers(y[labelled]) if stratify and y is not None else labelled * 0
    per_row = pd.DataFrame({"row": labelled, "unit": group_of[labelled], "stratum": classes})
    per_row["class_size"] = np.bincount(classes)[classes]
    by_unit = per_row.sort_values(["class_size", "stratum"], kind="stable").groupby("unit")
    units = by_unit[["stratum", "class_size"]].first()
    units = units.assign(size=by_unit.size(), first_row=by_unit["row"].min())
    return labelled, copy_of, group_of, units


def _check(x: Any, y: np.ndarray | None, fraction: float, how: str, groups: Any) -> None:
    if how not in ("auto", "random", "ordered"):
        raise InputError(f"`how` must be auto, random or ordered, but it is {how!r}.")
    if not 0 <= fraction < 1:
        raise InputError(f"The share of rows to hold out must be in [0, 1), but it is {fraction}.")
    for name, values in (("labels", y), ("group values", groups)):
        if values is not None and len(values) != x.shape[0]:
            raise InputError(f"There are {x.shape[0]:,} rows but {len(values):,} {name}.")


def _too_few(num_rows: int, num_units: int) -> InputError:
    if num_rows < 2:
        cause = f"that needs two labelled rows or more, and there are {num_rows}. Add rows"
    elif num_units < 2:
        cause = "they are all in one group. Choose another `group_column`"
    else:
        cause = "every class has only one row. Check `target`, or give `task='regress'`"
    return InputError(f"No rows can be held out: {cause}.")


def _group_numbers(groups: Any, copy_of: np.ndarray) -> np.ndarray:
    """Numbers the groups in order of appearance. Two that share a copied row are one."""
    if groups is None:
        return copy_of
    own = np.arange(len(copy_of))
    first = pd.Series(own).groupby(np.asarray(groups)).transform("first").fillna(pd.Series(own))
    links = (np.tile(own, 2), np.concatenate([first.to_numpy(int), copy_of]))
    graph = scipy.sparse.coo_array((np.ones(2 * len(own)), links), shape=(len(own), len(own)))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def _class_numbers(y: np.ndarray) -> np.ndarray:
    frame = pd.DataFrame(y)
    return frame.groupby(list(frame.columns), sort=False).ngroup().to_numpy()


def _latest(units: pd.DataFrame, fraction: float, *, near: bool) -> np.ndarray | None:
    """Returns the units after the best cut; None if there is none, or none `near` the fraction."""
    total = units["size"].sum()
    units = units[units["class_size"] > 1]
    shares = units.groupby("time")["size"].sum()[::-1].cumsum().iloc[:-1] / total
    if near:
        shares = shares[shares.between(fraction / 4, max(0.5, (1 + fraction) / 2))]
    if shares.empty:
        return None
    return units.index[units["time"] >= (shares - fraction).abs().idxmin()].to_numpy()


def _drawn(units: pd.DataFrame, fraction: float, random: np.random.Generator) -> np.ndarray:
    """Returns units in each stratum's share, leaving each stratum at least one."""
    units = units[units["class_size"] > 1].sample(frac=1, random_state=random)
    chosen, owed = [], 0.0
    for _, sizes in units.groupby("stratum", sort=False)["size"]:
        if len(sizes) > 1:
            # What rounding leaves over is carried to the next stratum, so the total is right.
            owed += fraction * sizes.sum()
            for unit, size in sizes.iloc[:-1].items():
                if size <= 2 * owed:
                    chosen.append(unit)
                    owed -= size
    if not chosen:
        chosen = [units.sort_values(["size", "class_size"], ascending=[True, False]).index[0]]
    return np.array(chosen)
