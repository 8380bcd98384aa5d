"""Files of (user, item, rating) rows, and of item titles."""

import dataclasses
import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_dbn.columns import Column, Hints, read_columns
from keras_dbn.columns.cells import WHOLE_NUMBER, Cells, matches
from keras_dbn.columns.names import find_column, is_position, loose_name
from keras_dbn.data.damage import existing, reading
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.grid import Grid, read_grid
from keras_dbn.data.tables.table_examples import table_name
from keras_dbn.errors import InputError

_UNIX_TIME = r"\d{9,10}"
_MOVIELENS_ROW = rf"\d+(\t|::)\d+\1[0-5](\.\d)?\1{_UNIX_TIME}"
_USUAL_NAMES = {
    "user": ("userid", "user", "customerid", "customer"),
    "item": ("itemid", "movieid", "productid", "item", "movie", "product"),
    "rating": ("rating",),
    "time": ("timestamp", "datetime", "date", "time", "createdat", "ratedat"),
}


@dataclasses.dataclass(frozen=True, eq=False)
class Ratings:
    """Who met which item, oldest first where the file has times. Repeated pairs are kept.

    Attributes:
        name: The file's name, safe as a folder name.
        frame: `user` and `item`, as categoricals of the strings written, and `rating`
            (float64) if the file has ratings.
        notes: Sentences for the user on what was decided.
    """

    name: str
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()


def looks_like_ratings(path: str | os.PathLike[str]) -> bool:
    """Returns whether the file is laid out as MovieLens's u.data, ratings.dat or ratings.csv."""
    path = Path(path).expanduser()
    if not path.is_file():
        return False
    with reading(path, "a table"), path.open(encoding="utf-8-sig", errors="replace") as file:
        lines = [line.strip() for line in file.read(2000).splitlines()[:20] if line.strip()]
    if lines and re.fullmatch(r"\W*userId\W+movieId\W+rating\W+timestamp\W*", lines[0]):
        return True
    return bool(lines) and all(re.fullmatch(_MOVIELENS_ROW, line) for line in lines)


def read_ratings(
    path: str | os.PathLike[str],
    *,
    user_column: str | int | None = None,
    item_column: str | int | None = None,
    rating_column: str | int | None = None,
    options: ReadOptions = ReadOptions(),  # noqa: B008
) -> Ratings:
    """Reads MovieLens's layouts, or any table of users and items.

    With no column given, they are found by MovieLens's layout or by their usual names. Once the
    user or the item column is given, ratings come from `rating_column` only.
    """
    path = existing(path)
    given = {"user": user_column, "item": item_column, "rating": rating_column}
    asked = {role: key for role, key in given.items() if key is not None}
    frame, notes = _read(path, asked, options)
    # Arrow would keep the memory of the file's text, which is far larger than the frame.
    pa.default_memory_pool().release_unused()
    if "rating" in frame and (unrated := frame["rating"].isna()).any():
        if unrated.all():
            raise InputError(
                f"{path} has only gaps for ratings. Choose another "
                "`rating_column`, or give only `user_column` and `item_column`."
            )
        frame = frame[~unrated].copy()
        for role in ("user", "item"):
            frame[role] = frame[role].cat.remove_unused_categories()
        notes.append(f"Left out {unrated.sum():,} rows without a rating.")
    return Ratings(table_name(path), frame.reset_index(drop=True), tuple(notes))


def read_titles(path: str | os.PathLike[str]) -> dict[str, str]:
    """Returns the title of each id: the columns with such names, or else the first two."""
    path = existing(path)
    cells = _grid(path, ReadOptions(), ["title"]).cells
    if cells.shape[1] < 2:
        raise InputError(
            f"A file of titles needs a column of ids and one of titles, but {path} has one."
        )
    ids = _named(list(cells), (*_USUAL_NAMES["item"][:3], "id")) or cells.columns[0]
    others = list(cells.columns.drop(ids))
    titles = Cells(cells[_named(others, ("title", "movietitle", "name")) or others[0]])
    pairs = zip(
        _ids(Cells(cells[ids])), titles.distinct.take(titles.codes).to_pylist(), strict=True
    )
    return {key: title for key, title in pairs if key and title}


def _read(
    path: Path, asked: dict[str, str | int], options: ReadOptions
) -> tuple[pd.DataFrame, list[str]]:
    """Returns the rows, oldest first, and notes."""
    grid = _grid(path, options, [str(key) for key in asked.values() if not is_position(key)])
    roles = _roles(grid, asked, path)
    hints = Hints(options.decimal, options.day_first, grid.delimiter)
    note = f"Users are in {roles['user']!r} and items in {roles['item']!r}"
    frame = pd.DataFrame()
    for role in ("user", "item"):
        cells = Cells(grid.cells[roles[role]])
        cells.refuse(matches(cells.distinct, ""), "is not an id. Fill the cell, or delete the row.")
        frame[role] = _ids(cells)
    if name := roles.get("rating"):
        table = read_columns(grid.cells[[name]], {name: Column("number")}, hints)
        frame["rating"] = table.values[name].astype(np.float64)
        notes = [*grid.notes, f"{note}, with ratings in {name!r}.", *table.notes]
    else:
        note += ". Each row counts as an interaction; `rating_column` names any ratings."
        notes = [*grid.notes, note]
    if (name := roles.get("time")) and (times := _times(grid.cells[name], hints)) is not None:
        frame = frame.take(np.argsort(times, kind="stable"))
        notes.append(f"Ordered the rows by {name!r}.")
    return frame, notes


def _grid(path: Path, options: ReadOptions, known: list[str]) -> Grid:
    if path.is_dir() or path.suffix.lower() in (".npy", ".npz", ".mat"):
        raise InputError(
            f"Ratings are read from a table with a row for each user and item, but {path} is "
            + ("a folder. Give a file in it." if path.is_dir() else "an array. Save it as CSV.")
        )
    return read_grid(path, options, known)


def _named(columns: Sequence[str], names: Sequence[str]) -> str | None:
    by_name = {loose_name(column): column for column in columns}
    return next((by_name[name] for name in names if name in by_name), None)


def _roles(grid: Grid, asked: dict[str, str | int], path: Path) -> dict[str, str]:
    """Returns the columns of the user and the item, and of any rating and time."""
    columns = list(grid.cells)
    usual = {role: _named(columns, names) for role, names in _USUAL_NAMES.items()}
    has_times = matches(Cells(grid.cells.iloc[:100, -1]).distinct, _UNIX_TIME).all()
    if not grid.header and len(columns) == 4 and has_times:
        usual = dict(zip(_USUAL_NAMES, columns, strict=True))
    elif len(columns) == 2 and not (asked or usual["user"] or usual["item"]):
        usual = dict(zip(("user", "item"), columns, strict=True))
    if asked.keys() & {"user", "item"}:
        usual.pop("rating", None)

    roles = {role: find_column(columns, key, f"{role}_column") for role, key in asked.items()}
    if len(set(roles.values())) < len(roles):
        raise InputError("`user_column`, `item_column` and `rating_column` must all differ.")
    for role, column in usual.items():
        if column is not None and column not in roles.values():
            roles.setdefault(role, column)
    if not {"user", "item"} <= roles.keys():
        raise InputError(
            f"{path} has the columns {', '.join(columns[:30])}. Say which are the users, the "
            "items and any ratings, by name or by position from 0, with `user_column`, "
            "`item_column` and `rating_column`."
        )
    return roles


def _ids(cells: Cells) -> pd.Categorical:
    ids = pc.replace_substring_regex(cells.distinct, WHOLE_NUMBER, r"\1").dictionary_encode()
    codes = ids.indices.to_numpy()[cells.codes]
    return pd.Categorical.from_codes(codes, pd.Index(ids.dictionary, dtype="str"))


def _times(column: pd.Series, hints: Hints) -> np.ndarray | None:
    if column.dtype == "str" and column.str.fullmatch(r"\d{1,18}").all():
        # Millions of distinct Unix times would take the general path several times the memory.
        return pa.array(column).cast(pa.int64()).to_numpy()
    times = read_columns(column.to_frame(), {}, hints).values.iloc[:, 0]
    return times.to_numpy() if times.dtype.kind in "ifM" else None
