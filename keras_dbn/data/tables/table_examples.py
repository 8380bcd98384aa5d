"""Reads a table into inputs and targets, matching a training file's columns if asked."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from keras_dbn.columns import Column, Hints, read_columns
from keras_dbn.columns.kinds import given_kinds
from keras_dbn.columns.names import find_columns, is_position, names_like
from keras_dbn.data.examples import Examples, folder_name
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.grid import read_grid
from keras_dbn.errors import InputError


def read_table(
    path: Path, targets: Sequence[str], options: ReadOptions, like: Mapping[str, Column | str]
) -> Examples:
    """Returns the table's columns, with `targets` as the labels."""
    expected = list(like) or [name for name in targets if not is_position(name)]
    cells, header, delimiter, notes = read_grid(path, options, expected, complete=bool(like))
    if like and not header:
        cells.columns = _names_by_position(list(cells), list(like), targets, path)
    names = names_like(list(cells), like)
    try:
        target_names = find_columns(names, targets, "target")
    except InputError as error:
        raise InputError(f"In {path}, {error}") from None
    if len(target_names) == len(names):
        raise InputError(
            f"{path} has no columns beside its target, {target_names[0][:60]!r}. "
            "If its columns were not told apart, give `delimiter`."
        )

    known = {name: Column(each) if isinstance(each, str) else each for name, each in like.items()}
    if like:  # A later file need not have every column, and may have others.
        for name in names:
            if known.setdefault(name, Column("unused")).kind == "unused" and name in target_names:
                del known[name]
    else:
        known = given_kinds(names, options.categorical_columns, options.numeric_columns)
    hints = Hints(options.decimal, options.day_first, delimiter)
    table = read_columns(cells.set_axis(names, axis=1), known, hints, target_names, is_file=True)
    return Examples(
        table_name(path),
        table.values.drop(columns=target_names),
        _labels(table.values[target_names]) if target_names else None,
        target_names=tuple(target_names),
        notes=(*notes, *table.notes),
        cells=cells.reset_index(drop=True),
        columns=table.columns,
        delimiter=delimiter,
        header=header,
    )


def table_name(path: Path) -> str:
    return folder_name(Path(path.name.removesuffix(".gz")).stem)


def _names_by_position(
    names: list[str], like: list[str], targets: Sequence[str], path: Path
) -> list[str]:
    """Returns the training file's names for the columns of a file without a header."""
    if len(names) == len(like):
        return like
    if set(like) <= set(names):
        return names
    features = [name for name in like if name not in targets]
    if len(names) == len(features):
        return features
    if len(names) == len(like) + len(targets) and all(map(is_position, targets)):
        labels = find_columns(names, targets, "target")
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
                    "`target`, or name it in `categorical_columns`."
                )
        y = targets.astype(object).where(targets.notna(), None).to_numpy(copy=True)
    return y[:, 0] if y.shape[1] == 1 else y
