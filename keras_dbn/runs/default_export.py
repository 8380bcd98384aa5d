"""Exporting to saved_models/NAME, without putting unrelated data sets behind one server."""

import io
import itertools
import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd

from keras_dbn.export import export_saved_model
from keras_dbn.export.versions import newest_version
from keras_dbn.recommender.served import HISTORIES_FILE
from keras_dbn.serving import SCHEMA_FILE, Serving
from keras_dbn.tasks import TASKS, Forecast, Recommend
from keras_dbn.text import text_of

EXPORTS = Path("saved_models")

Schema = dict[str, Any]


def export_by_name(model: Any, name: str) -> tuple[Path, list[str]]:
    """Adds a version to NAME, NAME_2 or a later one: the first with this data, or else a free one.

    Returns the version's folder, and a note if it is not in NAME.
    """
    EXPORTS.mkdir(exist_ok=True)
    # Two runs that end together would both find the same folder free.
    with filelock.FileLock(EXPORTS / ".lock"):
        taken = _newest_versions(name)
        differences = {
            folder: _difference(version, model.serving()) for folder, version in taken.items()
        }
        related = (folder for folder, difference in differences.items() if not difference)
        names = itertools.chain(related, [name], (f"{name}_{n}" for n in itertools.count(2)))
        chosen = next(folder for folder in names if not differences.get(folder))
        version = export_saved_model(model, EXPORTS / chosen)
    if not differences.get(name):
        return version, []
    return version, [
        f"{EXPORTS / name} holds a model of other data ({differences[name]}), so this one is in "
        f"{EXPORTS / chosen}. `export_dir` names a folder outright."
    ]


def _newest_versions(name: str) -> dict[str, Path]:
    """Returns the newest export in each of NAME, NAME_2 and so on, in that order."""
    pattern = re.compile(rf"{re.escape(name)}(_[0-9]+)?")
    folders = [path for path in EXPORTS.iterdir() if pattern.fullmatch(path.name) and path.is_dir()]
    folders.sort(key=lambda path: (len(path.name), path.name))
    return {path.name: version for path in folders if (version := newest_version(path))}


def _difference(version: Path, serving: Serving) -> str | None:
    """Says what shows that an export has unrelated data or another target, if anything does."""
    new = serving.schema
    try:
        old = json.loads((version / "assets" / SCHEMA_FILE).read_bytes())
        if _kind(old) != _kind(new):
            return f"it takes {_kind(old)}"
        if _kind(new) == "ratings":
            histories = version / "assets" / HISTORIES_FILE
            are_alike = _alike_ratings(histories, io.BytesIO(serving.assets[HISTORIES_FILE]))
            return None if are_alike else "it has other users and items"
        if _kind(new).startswith("a table") and not _alike_columns(old, new):
            return "it has other columns"
        if _kind(new) == "arrays" and not _alike_shapes(old, new):
            return "its rows have another shape"
        if not _alike_values(old, new):
            return "its values are of another size"
        targets = [_folded(schema["target_names"]) for schema in (old, new)]
        if all(targets) and targets[0] != targets[1]:
            return f"it predicts {', '.join(map(repr, old['target_names']))}"
        if "classes" in old and "classes" in new:
            is_alike = _alike(_folded(old["classes"]), _folded(new["classes"]))
            return None if is_alike else "it has other classes"
    except (OSError, KeyError, TypeError, ValueError):
        return "it does not say what it was trained on"
    return None


def _kind(schema: Schema) -> str:
    if isinstance(TASKS.get(schema["task"]), Recommend):
        return "ratings"
    if isinstance(TASKS.get(schema["task"]), Forecast):
        return "a table of series"
    return "a table" if "columns" in schema else "arrays"


def _alike_values(old: Schema, new: Schema) -> bool:
    """Whether most standardised columns have a mean within five spreads of the one before."""
    first, second = (
        schema.get("encoder", {}).get("config", {}).get("numbers", {}).get("standardised")
        for schema in (old, new)
    )
    if not (first and second and first["positions"]) or first["positions"] != second["positions"]:
        return True
    shifts = np.subtract(first["offsets"], second["offsets"])
    return bool(np.median(np.abs(shifts) / np.minimum(first["scales"], second["scales"])) < 5)


def _alike_columns(old: Schema, new: Schema) -> bool:
    """Leaves out the targets. A shared one proves nothing, since so many are called `label`."""
    targets = _folded([*old["target_names"], *new["target_names"]])
    return _alike(_folded(old["columns"]) - targets, _folded(new["columns"]) - targets)


def _alike_shapes(old: Schema, new: Schema) -> bool:
    configs = [schema["encoder"]["config"] for schema in (old, new)]
    smaller, larger = sorted(math.prod(config["shape"]) for config in configs)
    if not all(config["image_shape"] for config in configs):
        return smaller >= 0.9 * larger
    # Classes with names identify a folder of images at any `image_size`.
    are_named = all(isinstance(schema.get("classes", [0])[0], str) for schema in (old, new))
    return are_named or smaller == larger


def _alike_ratings(*histories: Any) -> bool:
    """Compares items, or (user, item) pairs where items are numbered: any two sets share those."""
    old, new = (pd.read_parquet(each, columns=["user", "item"]) for each in histories)
    is_numbered = pd.to_numeric(new["item"].unique().astype(str), errors="coerce")
    columns = ["item"] if np.isnan(is_numbered).any() else ["user", "item"]
    hashes = [pd.util.hash_pandas_object(rows[columns], index=False) for rows in (old, new)]
    fewer, more = sorted((each.drop_duplicates() for each in hashes), key=len)
    return bool(fewer.isin(more).mean() >= 0.6)


def _alike(old: set[str], new: set[str]) -> bool:
    """Whether one set only adds to the other, up to doubling it, or few members have changed."""
    share = 0.5 if old <= new or new <= old else 0.75
    return len(old & new) >= share * max(len(old), len(new))


def _folded(names: Iterable[Any]) -> set[str]:
    return {" ".join(text_of(name).casefold().split()) for name in names}
