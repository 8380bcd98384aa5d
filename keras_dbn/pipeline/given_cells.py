"""The cells that a user fixes in the rows that are drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import read_columns
from keras_dbn.columns.names import listed, names_like
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.arrays import KEY
from keras_dbn.encoding.categories import POOL_NAME
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import InputError

# Where a blank is a category, as beside a tick, only an unknown word stands for a gap.
_UNKNOWN = "\x01unknown"


def blank_inputs(encoders: Sequence[Encoder], count: int) -> dict[str, np.ndarray]:
    """Returns the inputs of rows in which every cell is a gap."""
    inputs = {}
    for encoder in encoders:
        for key, spec in encoder.input_specs.items():
            gap = np.nan if spec.dtype.is_floating else ""
            inputs[key] = np.full((count, *spec.shape[1:]), gap, spec.dtype.as_numpy_dtype)
        if isinstance(encoder, TableEncoder):
            for name in encoder.categories:
                inputs[encoder.keys[name]][:] = _UNKNOWN
    return inputs


def given_inputs(
    given: Mapping[Any, Any], encoders: Sequence[Encoder], bounds: Mapping[str, list[float]]
) -> dict[str, np.ndarray]:
    """Returns the inputs of one row that has only these cells. It refuses what it cannot draw."""
    if not isinstance(given, Mapping):
        raise InputError(f"`given` must map the names of columns to values, not be {given!r}.")
    inputs = blank_inputs(encoders, 1)
    tables = [each for each in encoders if isinstance(each, TableEncoder)]
    owners = {name: each for each in tables for name in each.columns}
    for key, value in given.items():
        (name,) = names_like([str(key)], owners)
        if name not in owners:
            known = f"Its columns are {listed(list(owners), 30)}." if owners else _no_names(inputs)
            raise InputError(f"`given` names {key!r}, which the model does not draw. {known}")
        inputs[owners[name].keys[name]] = _cell(owners[name], name, value, bounds.get(name))
    return inputs


def _no_names(inputs: dict[str, np.ndarray]) -> str:
    return (
        f"It learned from an array of rows of the shape {inputs[KEY].shape[1:]}, and no labels: "
        "those of images and of very wide rows are not modelled."
    )


def _cell(encoder: TableEncoder, name: str, value: Any, bounds: list[float] | None) -> np.ndarray:
    column, start = encoder.columns[name], f"`given` has {value!r} for {name!r}"
    try:
        read = read_columns(pd.DataFrame({name: [value]}, dtype=object), {name: column}).values
    except InputError as error:
        raise InputError(f"{start}, which is no {column.kind} like those of training.") from error
    cell = encoder.as_input(name, read[name])
    inputs = blank_inputs([encoder], 1) | {encoder.keys[name]: cell}
    number = float(encoder.values(inputs)[0, encoder.value_names.index(name)])
    if name in encoder.categories and np.isnan(number):
        names = [each for each in encoder.categories[name].names if each != POOL_NAME]
        raise InputError(f"{start}, but its categories are {listed(names, 30)}.")
    if np.isnan(number):
        raise InputError(f"{start}, which is a gap. Leave the column out to have it drawn.")
    if name in encoder.categories:  # As the file spells it, unless it is too rare to have a name.
        spelled = encoder.categories[name].names[int(number)]
        return cell if spelled == POOL_NAME else encoder.as_input(name, pd.Series([spelled]))
    if bounds and not bounds[0] <= number <= bounds[1]:
        shown = np.array(bounds).astype("datetime64[s]") if column.kind == "date" else bounds
        raise InputError(f"{start}, but training's values lay from {shown[0]} to {shown[1]}.")
    return cell
