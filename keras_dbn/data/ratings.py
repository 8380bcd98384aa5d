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

from keras_dbn.data.damage import existing, reading
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.cells import Cells, find_column, is_blank, loose_name, matches
from keras_dbn.data.tables.grid import Grid, read_grid
from keras_dbn.data.tables.kinds import convert
from keras_dbn.data.tables.parquet import as_cells, read_parquet
from keras_dbn.data.tables.table import PARQUET, table_name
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
    frame, order, notes = _read(path, asked, options)
    # Arrow would keep the memory of the file's text, which is far larger than the frame.
    pa.default_memory_pool().release_unused()
    if order is not None:
        frame = frame.take(order)
    if "rating" in frame and (unrated := frame["rating"].isna()).any():
        if unrated.all():
            raise InputError(
                f"{path} has only gaps for ratings. Choose another "
                "--rating_column, or give only --user_column and --item_column."
            )
        frame = frame[~unrated].copy()
        for role in ("user", "item"):
            frame[role] = frame[role].cat.remove_unused_categories()
        notes.append(f"Left out {unrated.sum():,} rows without a rating.")
    return Ratings(table_name(path), frame.reset_index(drop=True), tuple(notes))


def read_titles(path: str | os.PathLike[str]) -> dict[str, str]:
    """Returns the title of each id: the columns with such names, or else the first two."""
    path = existing(path)
    grid = _grid(path, ReadOptions(), ["title"])
    if len(grid.columns) < 2:
        raise InputError(f"--items needs a column of ids and one of titles, but {path} has one.")
    ids = _named(grid.columns, (*_USUAL_NAMES["item"][:3], "id")) or grid.columns[0]
    others = [column for column in grid.columns if column is not ids]
    titles = _named(others, ("title", "movietitle", "name")) or others[0]
    keys, values = (column.distinct.take(column.codes).to_pylist() for column in (ids, titles))
    return {key: title for key, title in zip(keys, values, strict=True) if key and title}


def _read(
    path: Path, asked: dict[str, str | int], options: ReadOptions
) -> tuple[pd.DataFrame, np.ndarray | None, list[str]]:
    """Returns the rows as they stand in the file, their order in time, and notes."""
    grid = _grid(path, options, [str(key) for key in asked.values() if not str(key).isdigit()])
    roles = _roles(grid, asked, path)
    notes = [*grid.notes, _describe(roles)]
    order = _time_order(roles["time"], grid.delimiter, options) if "time" in roles else None
    if order is not None:
        notes.append(f"Ordered the rows by {roles['time'].name!r}.")
    columns = {role: _ids(roles[role]) for role in ("user", "item")}
    if column := roles.get("rating"):
        found, remarks = convert([column], {column.name: "number"}, grid.delimiter, options)
        columns["rating"] = found[column.name].astype(np.float64, copy=False)
        notes += remarks
    return pd.DataFrame(columns, copy=False), order, notes


def _grid(path: Path, options: ReadOptions, known: list[str]) -> Grid:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the path of a file in it.")
    if path.suffix.lower() in PARQUET:
        columns = [as_cells(column, path) for _, column in read_parquet(path).items()]
        return Grid(columns, True, None, [])
    return read_grid(path, options, known)


def _named(columns: Sequence[Cells], names: Sequence[str]) -> Cells | None:
    by_name = {loose_name(column.name): column for column in columns}
    return next((by_name[name] for name in names if name in by_name), None)


def _roles(grid: Grid, asked: dict[str, str | int], path: Path) -> dict[str, Cells]:
    """Returns the columns of the user and the item, and of any rating and time."""
    columns = grid.columns
    usual = {role: _named(columns, names) for role, names in _USUAL_NAMES.items()}
    has_times = matches(columns[-1].rows(0, 100).distinct, _UNIX_TIME).all()
    if not grid.has_header and len(columns) == 4 and has_times:
        usual = dict(zip(_USUAL_NAMES, columns, strict=True))
    elif len(columns) == 2 and not (asked or usual["user"] or usual["item"]):
        usual = dict(zip(("user", "item"), columns, strict=True))
    if asked.keys() & {"user", "item"}:
        usual.pop("rating", None)

    roles = {
        role: grid.by_name[find_column(list(grid.by_name), key, f"{role}_column", path)]
        for role, key in asked.items()
    }
    if len(set(roles.values())) < len(roles):
        raise InputError("--user_column, --item_column and --rating_column must all differ.")
    for role, column in usual.items():
        if column is not None and column not in roles.values():
            roles.setdefault(role, column)
    if not {"user", "item"} <= roles.keys():
        raise InputError(
            f"{path} has the columns {', '.join(list(grid.by_name)[:30])}. Say which are the "
            "users, the items and any ratings, by name or by position from 0, with "
            "--user_column, --item_column and --rating_column."
        )
    return roles


def _describe(roles: dict[str, Cells]) -> str:
    note = f"Users are in {roles['user'].name!r} and items in {roles['item'].name!r}"
    if "rating" in roles:
        return f"{note}, with ratings in {roles['rating'].name!r}."
    return f"{note}. Each row counts as an interaction; --rating_column names any ratings."


def _ids(column: Cells) -> pd.Categorical:
    if (blank := is_blank(column.distinct)).any():
        raise column.refusal(blank, "is not an id. Fill the cell, or delete the row.")
    return pd.Categorical.from_codes(column.codes, pd.Index(column.distinct, dtype="str"))


def _time_order(column: Cells, delimiter: str | None, options: ReadOptions) -> np.ndarray | None:
    """Returns the rows from oldest to newest; None if the column does not hold times."""
    if pc.all(pc.match_substring_regex(column.written, r"^\d{1,18}$")).as_py():
        # Millions of distinct Unix times would take the general path several times the memory.
        times = column.written.cast(pa.int64()).to_numpy()
    else:
        times = convert([column], {}, delimiter, options)[0][column.name]
    return np.argsort(times, kind="stable") if times.dtype.kind in "ifM" else None
