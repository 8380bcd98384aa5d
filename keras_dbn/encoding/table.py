"""The encoder for tables."""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.columns import Column, read_columns
from keras_dbn.columns.cells import PADDING, as_text
from keras_dbn.columns.names import listed, names_like
from keras_dbn.columns.numerals import narrowed
from keras_dbn.compiled import compiled_once
from keras_dbn.encoding.categories import Categories, CategoryColumns
from keras_dbn.encoding.dates import Calendar, as_iso
from keras_dbn.encoding.effects import Effects
from keras_dbn.encoding.encoder import Encoder, Inputs, Units, summed_into
from keras_dbn.encoding.keys import keys_for
from keras_dbn.encoding.numbers import Numbers, clip
from keras_dbn.errors import InputError
from keras_dbn.unit_types import Gaussian

_CONVERTERS = {
    "number": lambda column: column.to_numpy(np.float64),
    "text": as_text,
    "date": as_iso,
}


@dataclasses.dataclass(kw_only=True)
class TableEncoder(Encoder):
    """Takes one input for each column: float64 for numbers, strings for text and dates.

    `decode` gives a float64 matrix with `columns` in order: a number as itself, a category as
    its position in the schema's list, and a date as seconds since 1970.

    Attributes:
        header: The names of all the training table's columns, used or not.
        columns: How those that are used are read, in the table's order.
        numbers: Encodes the numeric columns and then the features of each date.
        calendars: The features of each date column.
        categories: The categories of each text column.
        bounds: The range within which a time's trend is held, if it is not carried on.
        time_parts: The weights that add numeric columns up to one time, whose trend is carried on.
        effects: The last units, for some of the text columns.
    """

    header: list[str]
    columns: dict[str, Column]
    numbers: Numbers
    calendars: dict[str, Calendar]
    categories: dict[str, Categories]
    bounds: dict[str, list[float]]
    time_parts: dict[str, float]
    effects: dict[str, Effects] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        kinds = {"columns": Column, "calendars": Calendar, "categories": Categories}
        parts: dict[str, Any] = {
            field: {name: kind(**value) for name, value in fields[field].items()}
            for field, kind in kinds.items()
        }
        parts["numbers"] = Numbers.from_fields(fields["numbers"])
        parts["effects"] = {
            name: Effects.from_fields(each) for name, each in fields["effects"].items()
        }
        return cls(**fields | parts)

    @functools.cached_property
    def keys(self) -> dict[str, str]:
        """The key of each used column's input."""
        keys = dict(zip(self.header, keys_for(self.header), strict=True))
        return {name: keys[name] for name in self.columns}

    @functools.cached_property
    def input_specs(self) -> dict[str, tf.TensorSpec]:
        return {
            key: tf.TensorSpec([None], tf.float64 if each.kind == "number" else tf.string, key)
            for key, each in zip(self.keys.values(), self.columns.values(), strict=True)
        }

    def schema(self) -> dict[str, Any]:
        columns: dict[str, dict[str, Any]] = {
            name: {"key": self.keys[name], "kind": each.kind} for name, each in self.columns.items()
        }
        for name, categories in self.categories.items():
            columns[name]["categories"] = categories.names
        return {"columns": columns, "decoded_columns": list(columns)} | super().schema()

    def read(self, x: Any) -> pd.DataFrame:
        """Matches a frame's columns by name, and an array's by position."""
        if not isinstance(x, pd.DataFrame):
            if np.shape(x)[1:] != (len(self.header),):
                raise InputError(
                    f"The model takes a table with the columns {listed(self.header)}, but this "
                    f"is an array of shape {np.shape(x)}. Pass a table with those columns."
                )
            x = pd.DataFrame(x, columns=self.header).infer_objects()
        x = x.set_axis(names_like([str(name) for name in x.columns], self.header), axis=1)
        return read_columns(x.loc[:, x.columns.isin(self.columns)], self.columns).values

    def inputs(self, x: Any) -> dict[str, np.ndarray]:
        by_name = {str(name): column for name, column in x.items()}
        if missing := [name for name in self.columns if name not in by_name]:
            raise InputError(
                f"The table lacks these columns: {listed(missing)}. Add them, with empty cells "
                "for unknown values."
            )
        return {key: self.as_input(name, by_name[name]) for name, key in self.keys.items()}

    def as_input(self, name: str, values: pd.Series) -> np.ndarray:
        """Converts one column that has been read."""
        return _CONVERTERS[self.columns[name].kind](values)

    def as_table(self, inputs: Inputs) -> pd.DataFrame:
        """Undoes `inputs`. A column of whole numbers that has no gap is of integers."""
        frame = pd.DataFrame({name: inputs[key] for name, key in self.keys.items()})
        for name in self._named("number"):
            frame[name] = narrowed(frame[name].to_numpy())
        for name in self.calendars:
            frame[name] = np.array(frame[name], "datetime64[us]")
        for name in self.categories:
            frame[name] = frame[name].mask(frame[name] == "").astype("str")
        return frame

    @functools.cached_property
    def text_names(self) -> list[str]:
        """The text columns, with the yes/no ones first, beside the other Bernoulli units."""
        return sorted(self.categories, key=lambda name: self.categories[name].count > 2)

    @property
    def idle_columns(self) -> list[str]:
        """The columns that give no visible unit."""
        numeric = self._named("number")
        constant = {numeric[at] for at in self.numbers.constant.positions if at < len(numeric)}
        constant |= {name for name, each in self.categories.items() if not each.width}
        used = self.columns.keys() - constant | self.time_parts.keys()
        return [name for name in self.header if name not in used]

    def count_unknown(self, inputs: Inputs) -> np.ndarray:
        """Returns, for each of `text_names`, the number of cells that are no known category."""
        specs = [tf.TensorSpec([len(self.categories), None], tf.string)]
        find = compiled_once(self, "unknown", self._text_columns.are_unknown, False, specs)
        return find(np.stack([inputs[self.keys[name]] for name in self.text_names])).numpy().sum(1)

    def encode(self, inputs: Inputs) -> tf.Tensor:
        visible = self.numbers.encode(self._matrix(inputs))
        if not self.categories:
            return visible
        effects = [each.encode(inputs[self.keys[name]]) for name, each in self.effects.items()]
        return tf.concat([visible, self._text_columns.encode(self._text(inputs)), *effects], axis=1)

    def decode(self, visible: tf.Tensor) -> tf.Tensor:
        groups = self._groups()
        widths = [categories.width for categories in groups]
        first = sum(width for _, width in self.numbers.units())
        numeric, *units, _ = tf.split(visible, [first, *widths, -1], axis=1)
        parts = [self.numbers.decode(numeric)]
        parts += [group.decode(each)[:, None] for group, each in zip(groups, units, strict=True)]
        positions = {name: at for at, name in enumerate([*self._matrix_names(), *self.text_names])}
        order = [positions[name] for name in self.columns]
        return tf.gather(tf.concat(parts, axis=1), order, axis=1)

    def blanks(self, inputs: Inputs) -> tf.Tensor:
        are_gaps = tf.unstack(tf.math.is_nan(self.values(inputs)), axis=1)
        for at, name in enumerate(self.columns):
            if name in self.categories:
                are_gaps[at] &= tf.strings.regex_full_match(
                    inputs[self.keys[name]], f"[{PADDING}]*"
                )
        return tf.stack(are_gaps, axis=1)

    def replaced(self, inputs: Inputs, where: tf.Tensor, values: tf.Tensor) -> dict[str, tf.Tensor]:
        found, by_column = {}, (tf.unstack(each, axis=1) for each in (where, values))
        for (name, key), is_new, new in zip(self.keys.items(), *by_column, strict=True):
            if written := self.categories.get(name) or self.calendars.get(name):
                new = written.as_text(new)
            found[key] = tf.where(is_new, new, inputs[key])
        return found

    @property
    def value_names(self) -> list[str]:
        return list(self.columns)

    def values(self, inputs: Inputs) -> tf.Tensor:
        found = {name: inputs[self.keys[name]] for name in self._named("number")}
        for name, calendar in self.calendars.items():
            found[name] = calendar.features(inputs[self.keys[name]])[:, 0]
        if self.categories:
            positions = tf.cast(self._text_columns.positions(self._text(inputs)), tf.float64)
            found |= zip(self.text_names, tf.unstack(positions), strict=True)
        return tf.transpose(tf.stack([found[name] for name in self.columns]))

    @property
    def unit_columns(self) -> np.ndarray:
        sources = self._matrix_sources()
        names = [sources[position] for position in self.numbers.unit_positions]
        names += [name for name in self.text_names for _ in range(self.categories[name].width)]
        names += [name for name, each in self.effects.items() for _ in range(each.width)]
        return pd.Index(self.columns).get_indexer(names)

    def novelties(self, inputs: Inputs) -> tf.Tensor:
        parts = [self.numbers.novelties(self._matrix(inputs))]
        if self.categories:
            are_unknown = self._text_columns.are_unknown(self._text(inputs))
            parts.append(tf.transpose(tf.cast(are_unknown, tf.float32)))
        columns = pd.Index(self.columns).get_indexer(self._matrix_sources() + self.text_names)
        return summed_into(tf.concat(parts, axis=1), columns, len(self.columns))

    def to_frame(self, decoded: Any) -> pd.DataFrame:
        frame = pd.DataFrame(np.asarray(decoded), columns=list(self.columns))
        for name, categories in self.categories.items():
            frame[name] = frame[name].map(dict(enumerate(categories.names)))
        for name, calendar in self.calendars.items():
            times = pd.Series(frame[name].round().to_numpy().astype("datetime64[s]"))
            frame[name] = times if calendar.has_times else times.dt.round("D")
        return frame

    def _named(self, kind: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind == kind]

    def _groups(self) -> list[Categories]:
        return [self.categories[name] for name in self.text_names]

    @functools.cached_property
    def _text_columns(self) -> CategoryColumns:
        return CategoryColumns(self._groups())

    def _text(self, inputs: Inputs) -> tf.Tensor:
        return self._stacked(inputs, self.text_names, tf.string)

    def _matrix_names(self) -> list[str | None]:
        """Returns the name of each column of `_matrix`, or None for one that is derived."""
        names: list[str | None] = [*self._named("number")]
        for name, calendar in self.calendars.items():
            names += [name, *[None] * calendar.cycle_count]
        return names + [None] * bool(self.time_parts)

    def _matrix_sources(self) -> list[str]:
        """Returns the column that each one of `_matrix` comes from."""
        dates = [name for name, each in self.calendars.items() for _ in range(1 + each.cycle_count)]
        return self._named("number") + dates + list(self.time_parts)[:1]

    def _matrix(self, inputs: Inputs) -> tf.Tensor:
        parts = [each.features(inputs[self.keys[name]]) for name, each in self.calendars.items()]
        if names := self._named("number"):
            parts.insert(0, tf.transpose(self._stacked(inputs, names, tf.float64)))
        if self.time_parts:
            time = self._stacked(inputs, list(self.time_parts), tf.float64)
            parts.append(tf.matmul(time, np.array([*self.time_parts.values()])[:, None], True))
        if not parts:
            return tf.zeros([tf.shape(inputs[next(iter(self.input_specs))])[0], 0], tf.float64)
        if not self.bounds:
            return tf.concat(parts, axis=1)
        bounds = [self.bounds.get(str(name), [-np.inf, np.inf]) for name in self._matrix_names()]
        return clip(tf.concat(parts, axis=1), *np.transpose(bounds))

    def _stacked(self, inputs: Inputs, names: list[str], dtype: tf.DType) -> tf.Tensor:
        """Returns a row for each name. Stacking them as columns would copy one value at a time."""
        return tf.stack([tf.convert_to_tensor(inputs[self.keys[name]], dtype) for name in names])

    def _units(self) -> Units:
        groups = [run for categories in self._groups() for run in categories.units()]
        effects: Units = [(Gaussian, each.width) for each in self.effects.values()]
        return self.numbers.units() + groups + effects
