"""A trained forecaster: a history in, the next steps out, in Python as in its export."""

import dataclasses
import functools
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.compiled import compiled_once
from keras_dbn.encoding.dates import as_iso
from keras_dbn.export.reading import as_array
from keras_dbn.files import written_whole
from keras_dbn.forecasting.context import volatility
from keras_dbn.forecasting.even_steps import MOST_OTHER_LAGS, Windows, averaged
from keras_dbn.forecasting.features import Features
from keras_dbn.forecasting.forecasting_rbm import inferred, new_rbm
from keras_dbn.forecasting.layout import TIME, History, Layout
from keras_dbn.forecasting.smoother import Smoothed
from keras_dbn.formats import reporting_damage, require_format, with_format
from keras_dbn.layers import ConditionalRBM
from keras_dbn.serving import DEFAULT_SIGNATURE, Serving, Tensors

ANSWERS = ("value", "lower", "upper")
_VOLATILITY_MEMORY = 60


class Expectation(NamedTuple):
    """The machine's departures from the smoothers, and the unit that intervals count in."""

    smoothed: list[Smoothed]
    departures: tf.Tensor
    spreads: tf.Tensor


@dataclasses.dataclass(frozen=True, eq=False)
class Forecaster:
    """What `kd.load_run` opens for a run that forecasts. It answers as its export does.

    Attributes:
        task: The name of the job, for the export's schema.
        rbm: The machine, which takes the rows that `features` makes.
        ends: The intervals' ends, as (2, targets, steps), in an `Expectation`'s spreads.
    """

    task: str
    layout: Layout
    features: Features
    rbm: ConditionalRBM
    ends: list

    @property
    def lags(self) -> int:
        return self.features.smoothers[0].lags

    @property
    def horizon(self) -> int:
        return self.features.smoothers[0].horizon

    def forecast(self, history: Any) -> pd.DataFrame:
        """Returns a row for each step after each series' last known value.

        Its columns are any `group_column`, `time`, `value`, and the 90% interval's `lower` and
        `upper`. With several targets, those three are `value_TARGET` and so on.
        """
        rows, notes = self.layout.history(self.layout.read(history))
        graph = compiled_once(self.rbm, "serve", self._serve, xla=False, specs=[self._specs])

        def run(inputs: dict[str, Any]) -> dict[str, np.ndarray]:
            return {name: as_array(output) for name, output in graph(inputs).items()}

        table, more = forecasts_of(rows, self.schema(), run)
        for note in (*notes, *more):
            warnings.warn(note, stacklevel=2)
        return table

    def expect(self, windows: Windows) -> Expectation:
        smoothed = self.features.smoothed(windows)
        context = self.features.context(smoothed, windows, self.layout.clock)
        departures = self.features.from_visible(inferred(self.rbm, context))
        return Expectation(smoothed, departures, spreads_of(smoothed))

    def answers(self, windows: Windows, expected: Expectation) -> Tensors:
        """Returns raw values, as (origins, targets, steps)."""
        # What has never been negative stays so.
        has_none = ~tf.reduce_any(windows.targets < 0, axis=2, keepdims=True)
        had_none = np.array([[each.least >= 0] for each in self.features.smoothers])
        floor = tf.where(has_none & had_none, np.float64(0), np.float64("-inf"))
        restored = functools.partial(self.features.restored, expected.smoothed)
        return {
            name: tf.maximum(restored(expected.departures + end * expected.spreads), floor)
            for name, end in zip(ANSWERS, (0, *np.array(self.ends)), strict=True)
        }

    def serving(self) -> Serving:
        """Describes the export, for `kd.export_saved_model`."""
        return Serving({DEFAULT_SIGNATURE: (self._serve, self._specs)}, [], self.schema())

    def schema(self) -> dict[str, Any]:
        layout = self.layout
        kinds = {name: column.kind for name, column in layout.columns.items()}
        kinds |= (
            {name: each.kind for name, each in layout.encoder.columns.items()}
            if layout.encoder
            else {}
        )
        kinds[layout.time_name] = "date" if layout.clock.is_dated else "number"
        return {
            "task": self.task,
            "target_names": layout.targets,
            "horizon": self.horizon,
            "lags": self.lags,
            "least_history": min(
                self.lags, max(2 * self.features.smoothers[0].variogram.season, 8)
            ),
            "columns": {
                name: {"key": key, "kind": kinds[name]} for name, key in layout.keys.items()
            },
            "layout": layout.get_config(),
        }

    def save(self, path: Path) -> None:
        """Writes a NumPy archive, which has checksums and needs no pickle."""
        features = dataclasses.asdict(self.features)
        header = json.dumps(with_format(self.schema() | {"features": features, "ends": self.ends}))
        weights = {name: weight.numpy() for name, weight in _weights(self.rbm).items()}
        with written_whole(path) as scratch, scratch.open("wb") as file:
            np.savez(file, header=header, allow_pickle=False, **weights)

    @classmethod
    def load(cls, path: Path) -> Self:
        remedy = "Copy the run again, or train again."
        with reporting_damage(path, remedy), path.open("rb") as file:
            arrays = dict(np.load(file))
            header = json.loads(arrays["header"].item())
            number = header["format"]
        require_format(number, path)
        with reporting_damage(path, remedy):
            rbm = new_rbm(arrays["context_to_visible"], len(arrays["hidden_bias"]), seed=0)
            for name, weight in _weights(rbm).items():
                weight.assign(arrays[name])
            layout, features = (
                Layout.from_config(header["layout"]),
                Features.from_config(header["features"]),
            )
            return cls(header["task"], layout, features, rbm, header["ends"])

    @property
    def _specs(self) -> dict[str, tf.TensorSpec]:
        return {
            each["key"]: tf.TensorSpec(
                [None], tf.float64 if each["kind"] == "number" else tf.string
            )
            for each in self.schema()["columns"].values()
        }

    def _serve(self, inputs: Tensors) -> Tensors:
        """Takes the rows of one series, in any order if they have times."""
        layout, clock = self.layout, self.layout.clock
        by_name = {name: inputs[key] for name, key in layout.keys.items()}
        targets = tf.stack([by_name[name] for name in layout.targets], axis=1)
        lengths = tf.stack([tf.size(each) for each in by_name.values()])
        names = tf.unique(by_name[layout.group]).y if layout.group else tf.constant([""])
        times = tf.range(tf.shape(targets)[0], dtype=tf.float64)
        positions = clock.positions(
            clock.read(by_name[layout.time_name]) if layout.roles else times
        )
        is_known = tf.reduce_any(tf.math.is_finite(targets), axis=1) & tf.math.is_finite(positions)
        checks = {
            "Each input must have a value for each row.": tf.reduce_all(lengths == lengths[0]),
            "A request must hold the rows of one series.": tf.size(names) == 1,
            "No row has both a time and a target's value.": tf.reduce_any(is_known),
        }
        asserted = [tf.debugging.Assert(holds, [message]) for message, holds in checks.items()]
        with tf.control_dependencies(asserted):
            origin = tf.reduce_max(tf.boolean_mask(positions, is_known), keepdims=True)
        ages = origin - positions
        ages = tf.cast(tf.where(ages < self.lags, ages, np.float64(-1)), tf.int64)
        others = tf.zeros((1, 0, min(self.lags, MOST_OTHER_LAGS)), tf.float64)
        if encoder := layout.encoder:
            units = encoder.encode({key: by_name[name] for name, key in encoder.keys.items()})
            units = tf.ensure_shape(tf.cast(units, tf.float64), (None, encoder.width))
            others = tf.transpose(averaged(units, ages, self.lags)[:MOST_OTHER_LAGS])[None]
        windows = Windows(
            tf.transpose(averaged(targets, ages, self.lags))[None], others, origin, names
        )
        answers = self.answers(windows, self.expect(windows))
        ahead = clock.written(clock.times(origin + np.arange(1.0, self.horizon + 1)))
        return {TIME: ahead} | {name: tf.transpose(each[0]) for name, each in answers.items()}


def spreads_of(smoothed: list[Smoothed]) -> tf.Tensor:
    spreads = [each.deviation * volatility(each, _VOLATILITY_MEMORY) for each in smoothed]
    return tf.stack(spreads, axis=1)


def _weights(rbm: ConditionalRBM) -> dict[str, Any]:
    own = {
        name: getattr(rbm, name) for name in ("kernel", "context_to_visible", "context_to_hidden")
    }
    return own | {"visible_bias": rbm.visible.bias, "hidden_bias": rbm.hidden.bias}


def forecasts_of(
    history: History, schema: dict[str, Any], run: Callable[[dict], dict[str, np.ndarray]]
) -> tuple[pd.DataFrame, list[str]]:
    """Sends each series through the default signature. Returns the answers, and any notes."""
    layout = Layout.from_config(schema["layout"])
    columns = dict(zip(layout.targets, history.targets.T, strict=True))
    times = layout.clock.as_column(history.times)
    columns[layout.time_name] = as_iso(pd.Series(times)) if layout.clock.is_dated else history.times
    columns |= {layout.group: history.names} if layout.group else {}
    if encoder := layout.encoder:
        columns |= {name: encoder.as_input(name, history.table[name]) for name in encoder.columns}
    parts, short, ages = {}, 0, history.last_known - history.positions
    for name, rows in pd.Series(history.names).groupby(history.names, sort=False).indices.items():
        parts[name] = run({key: columns[column][rows] for column, key in layout.keys.items()})
        short += ages[rows][ages[rows] < schema["lags"]].max() + 1 < schema["least_history"]
    outputs = {
        key: np.concatenate([each[key] for each in parts.values()]) for key in (TIME, *ANSWERS)
    }
    ahead = outputs.pop(TIME)
    ahead = (
        ahead.astype("datetime64[us]") if layout.clock.is_dated else layout.clock.as_column(ahead)
    )
    table = answer_table(layout, np.repeat(list(parts), schema["horizon"]), {TIME: ahead}, outputs)
    note = (
        f"{short:,} of {len(parts):,} series have fewer than {schema['least_history']:,} steps of "
        f"history among their last {schema['lags']:,}, so their forecasts are rough."
    )
    is_input = ages < min(schema["lags"], MOST_OTHER_LAGS)
    return table, [note] * bool(short) + layout.unknown_values(history.table[is_input])


def answer_table(
    layout: Layout, names: np.ndarray, times: dict[str, Any], answers: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Returns the series' names, `times`, and a column for each of the answers' targets."""
    suffixes = [f"_{name}" for name in layout.targets] if len(layout.targets) > 1 else [""]
    columns = times | {
        name + suffix: column
        for name, values in answers.items()
        for suffix, column in zip(suffixes, values.T, strict=True)
    }
    group = (
        {layout.group if layout.group not in columns else "series": names} if layout.group else {}
    )
    return pd.DataFrame(group | columns)
