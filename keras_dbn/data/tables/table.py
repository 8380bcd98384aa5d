"""Reads a table into inputs and targets, matching a training file's columns if asked."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.cells import clean_name, find_column, loose_name
from keras_dbn.data.tables.grid import read_grid
from keras_dbn.data.tables.kinds import convert
from keras_dbn.data.tables.parquet import convert_frame, read_parquet
from keras_dbn.errors import InputError

PARQUET = (".parquet", ".pq")


def read_table(
    path: Path, targets: Sequence[str | int], options: ReadOptions, like: Mapping[str, str]
) -> Examples:
    """Returns the table's columns, with `targets` as the labels."""
    grid = None
    if path.suffix.lower() in PARQUET:
        cells = read_parquet(path)
    else:
        known = list(like) or [str(name) for name in targets if not _is_position(name)]
        grid = read_grid(path, options, known, complete=bool(like))
        written = {name: pd.array(column.written, "str") for name, column in grid.by_name.items()}
        cells = pd.DataFrame(written)
    if like and grid and not grid.has_header:
        cells.columns = _names_by_position(list(cells), list(like), targets, path)
    names = _names_like(list(cells), like)

    target_names = list(dict.fromkeys(find_column(names, key, "target", path) for key in targets))
    if len(target_names) == len(names):
        raise InputError(
            f"{path} has no columns beside its target, {target_names[0][:60]!r}. "
            "If its columns were not told apart, give --delimiter."
        )
    # A later file follows the training file's kinds, and need not have every column.
    categorical = () if like else options.categorical_columns or ()
    kinds = {find_column(names, key, "categorical_columns", path): "text" for key in categorical}
    kinds |= {name: "text" for name in names if like and name not in target_names} | dict(like)
    if grid:
        pairs = zip(grid.columns, names, strict=True)
        columns = [dataclasses.replace(column, name=name) for column, name in pairs]
        converted, notes = convert(columns, kinds, grid.delimiter, options)
        notes = grid.notes + notes
    else:
        converted, notes = convert_frame(cells.set_axis(names, axis=1), kinds, path, options)

    frame = pd.DataFrame(converted)
    return Examples(
        table_name(path),
        frame.drop(columns=target_names),
        _labels(frame[target_names]) if target_names else None,
        target_names=tuple(target_names),
        notes=tuple(notes),
        cells=cells,
    )


def table_name(path: Path) -> str:
    return folder_name(Path(path.name.removesuffix(".gz")).stem)


def _is_position(key: str | int) -> bool:
    return bool(re.fullmatch(r"-?\d+", str(key)))


def _names_like(names: list[str], like: Mapping[str, str]) -> list[str]:
    """Gives a column the training file's name where the two differ only in case or spacing."""
    for simplify in (clean_name, loose_name):
        present = set(names)
        absent = {simplify(name): name for name in like if name not in present}
        names = [name if name in like else absent.pop(simplify(name), name) for name in names]
    return names


def _names_by_position(
    names: list[str], like: list[str], targets: Sequence[str | int], path: Path
) -> list[str]:
    """Returns the training file's names for the columns of a file without a header."""
    if len(names) == len(like):
        return like
    if set(like) <= set(names):
        return names
    features = [name for name in like if name not in targets]
    if len(names) == len(features):
        return features
    if len(names) == len(like) + len(targets) and all(map(_is_position, targets)):
        labels = {find_column(names, key, "target", path) for key in targets}
        rest = iter(like)
        return [name if name in labels else next(rest, name) for name in names]
    raise InputError(
        f"{path} has no header, so its columns are matched by position, but it has {len(names)} "
        f"where {len(like)} are expected ({', '.join(like[:30])}). Add a header row."
    )


def _labels(targets: pd.DataFrame) -> np.ndarray:
    if all(dtype.kind in "if" for dtype in targets.dtypes):
        y = targets.to_numpy(copy=True)
    else:
        for name, column in targets.items():
            if column.dtype.kind == "M":
                raise InputError(
                    f"A target holds classes or numbers, but {name!r} holds dates. Choose another "
                    "--target, or name it in --categorical_columns."
                )
        y = targets.astype(object).where(targets.notna(), None).to_numpy(copy=True)
    return y[:, 0] if y.shape[1] == 1 else y
