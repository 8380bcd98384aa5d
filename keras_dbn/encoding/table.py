"""The encoder for tables."""

import collections
import dataclasses
import functools
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.encoding import cells
from keras_dbn.encoding.categories import Categories, CategoryColumns
from keras_dbn.encoding.dates import Calendar
from keras_dbn.encoding.encoder import Encoder, Inputs, Units
from keras_dbn.encoding.notes import listed
from keras_dbn.encoding.numbers import Numbers
from keras_dbn.errors import InputError


@dataclasses.dataclass
class Column:
    """A column that the model reads: its name, its input's key, and its kind."""

    name: str | int | float
    key: str
    kind: str


@dataclasses.dataclass(kw_only=True)
class TableEncoder(Encoder):
    """Takes one input for each column: float64 for numbers, strings for text and dates.

    `decode` gives a float64 matrix with `columns` in order: a number as itself, a category as
    its position in the schema's list, and a date as seconds since 1970.

    Attributes:
        header: The names of all the training table's columns, used or not.
        columns: Those that are read, in the table's order.
        numbers: Encodes the numeric columns and then the features of each date.
        calendars: The features of each date column, by key.
        categories: The categories of each text column, by key.
    """

    header: list[str]
    columns: list[Column]
    numbers: Numbers
    calendars: dict[str, Calendar]
    categories: dict[str, Categories]

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        parts = {
            "columns": [Column(**column) for column in fields["columns"]],
            "numbers": Numbers.from_fields(fields["numbers"]),
            "calendars": {key: Calendar(**value) for key, value in fields["calendars"].items()},
            "categories": {key: Categories(**value) for key, value in fields["categories"].items()},
        }
        return super().from_fields(fields | parts)

    @property
    def column_kinds(self) -> dict[str, str]:
        return {str(column.name): column.kind for column in self.columns}

    @functools.cached_property
    def input_specs(self) -> dict[str, tf.TensorSpec]:
        return {
            column.key: tf.TensorSpec(
                [None], tf.float64 if column.kind == "number" else tf.string, name=column.key
            )
            for column in self.columns
        }

    def schema(self) -> dict[str, Any]:
        columns: dict[str, dict[str, Any]] = {}
        for column in self.columns:
            columns[str(column.name)] = {"key": column.key, "kind": column.kind}
            if column.kind == "text":
                columns[str(column.name)]["categories"] = self.categories[column.key].names()
        decoded = [str(column.name) for column in self.columns]
        return {"columns": columns, "decoded_columns": decoded} | super().schema()

    def inputs(self, x: Any) -> dict[str, np.ndarray]:
        """Matches a frame's columns by name, and an array's by position."""
        if not isinstance(x, pd.DataFrame):
            if np.shape(x)[1:] != (len(self.header),):
                raise InputError(
                    f"The model takes a table with the columns {listed(self.header)}, but this "
                    f"is an array of shape {np.shape(x)}. Pass a table with those columns."
                )
            x = pd.DataFrame(x, columns=self.header)
        x = x.set_axis([str(name) for name in x.columns], axis=1)
        needed = self.column_kinds
        if missing := [name for name in needed if name not in x.columns]:
            raise InputError(
                f"The table lacks these columns: {listed(missing)}. It has "
                f"{listed(list(x.columns))}. Add them, with empty cells for unknown values."
            )
        refuse_repeats(name for name in x.columns if name in needed)
        return {
            column.key: cells.CONVERTERS[column.kind](x[str(column.name)])
            for column in self.columns
        }

    def encode(self, inputs: Inputs) -> tf.Tensor:
        visible = self.numbers.encode(self._matrix(inputs))
        if not self.categories:
            return visible
        return tf.concat([visible, self._text_columns.encode(self._text(inputs))], axis=1)

    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        widths = [categories.width for _, categories in self._groups()]
        numeric, *groups = tf.split(visible, [self.width - sum(widths), *widths], axis=1)
        parts = [self.numbers.decode(numeric)]
        keys: list[str | None] = [*self._keys("number")]
        for key in self._keys("date"):
            keys += [key, *[None] * self.calendars[key].cycle_count]
        for (key, categories), group in zip(self._groups(), groups, strict=True):
            parts.append(categories.decode(group)[:, None])
            keys.append(key)
        positions = {key: position for position, key in enumerate(keys)}
        order = [positions[column.key] for column in self.columns]
        return tf.gather(tf.concat(parts, axis=1), order, axis=1)

    def novelty(self, inputs: Inputs) -> tf.Tensor:
        novelty = self.numbers.novelty(self._matrix(inputs))
        if not self.categories:
            return novelty
        return novelty + self._text_columns.novelty(self._text(inputs))

    def to_frame(self, decoded: Any) -> pd.DataFrame:
        frame = {}
        for column, numbers in zip(self.columns, np.asarray(decoded).T, strict=True):
            values = pd.Series(numbers)
            if column.kind == "text":
                names = self.categories[column.key].names()
                values = values.map(pd.Series(names, np.arange(len(names), dtype=float)))
            elif column.kind == "date":
                values = pd.Series(numbers.round().astype("datetime64[s]"))
                if not self.calendars[column.key].has_times:
                    values = values.dt.round("D")
            frame[column.name] = values
        return pd.DataFrame(frame)

    def _keys(self, kind: str) -> list[str]:
        return [column.key for column in self.columns if column.kind == kind]

    def _groups(self) -> list[tuple[str, Categories]]:
        """Returns the text columns with the yes/no ones first, beside the other Bernoulli units."""
        groups = [(key, self.categories[key]) for key in self._keys("text")]
        return sorted(groups, key=lambda group: group[1].count > 2)

    @functools.cached_property
    def _text_columns(self) -> CategoryColumns:
        return CategoryColumns([categories for _, categories in self._groups()])

    def _text(self, inputs: Inputs) -> tf.Tensor:
        return _stacked(inputs, [key for key, _ in self._groups()], tf.string)

    def _matrix(self, inputs: Inputs) -> tf.Tensor:
        parts = [self.calendars[key].features(inputs[key]) for key in self._keys("date")]
        if keys := self._keys("number"):
            parts.insert(0, tf.transpose(_stacked(inputs, keys, tf.float64)))
        if not parts:
            return tf.zeros([tf.shape(inputs[self.columns[0].key])[0], 0], tf.float64)
        return tf.concat(parts, axis=1)

    def _units(self) -> Units:
        groups = [run for _, categories in self._groups() for run in categories.units()]
        return self.numbers.units() + groups


def _stacked(inputs: Inputs, keys: list[str], dtype: tf.DType) -> tf.Tensor:
    """Returns a row for each key. Stacking them as columns would copy one value at a time."""
    return tf.stack([tf.convert_to_tensor(inputs[key], dtype) for key in keys])


def refuse_repeats(names: Iterable[str]) -> None:
    """Raises if two columns have one name."""
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise InputError(
            f"Columns are matched by name, but these names are used twice: {listed(repeated)}. "
            "Rename them."
        )
