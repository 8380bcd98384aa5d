"""What each column of a table of series is for, and the table's rows in those terms."""

import dataclasses
import functools
import itertools
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_dbn.columns import Column, Table, read_columns
from keras_dbn.columns.cells import as_text
from keras_dbn.columns.names import column_notes, listed, names_like
from keras_dbn.encoding import encoder_from_config
from keras_dbn.encoding.keys import keys_for
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.encoding.table_rules import Trends, fit_table
from keras_dbn.errors import InputError
from keras_dbn.forecasting.clock import UNEVEN, Clock
from keras_dbn.forecasting.time_columns import COUNT, Roles, times_of

TIME = "time"
_MOST_REPEATS = 0.05  # Of the rows. The clocks going back repeat far fewer.


@dataclasses.dataclass(frozen=True)
class History:
    """Rows in their table's order, each with its series' name, its time and its step."""

    table: pd.DataFrame
    names: np.ndarray
    times: np.ndarray
    positions: np.ndarray
    targets: np.ndarray  # (rows, targets)

    @property
    def is_known(self) -> np.ndarray:
        return ~np.isnan(self.targets).all(axis=1)

    @property
    def last_known(self) -> np.ndarray:
        """For each row, the position of its series' last value; NaN if there is none."""
        known = pd.Series(self.positions).where(self.is_known)
        return known.groupby(self.names).transform("max").to_numpy()

    def subset(self, rows: np.ndarray) -> Self:
        arrays = (self.names, self.times, self.positions, self.targets)
        return type(self)(self.table.iloc[rows], *(each[rows] for each in arrays))


def series_names(table: pd.DataFrame, group: str | None) -> np.ndarray:
    return as_text(table[group]) if group else np.full(len(table), "", object)


@dataclasses.dataclass(frozen=True)
class Layout:
    """Training's decisions about the columns.

    Attributes:
        columns: How each is read, in the table's order.
        roles: Those that tell the time. With none, the rows are steps, oldest first.
        group: The one that names each row's series.
        encoder: For the other columns that are inputs, if there are any.
    """

    columns: dict[str, Column]
    targets: list[str]
    roles: Roles
    group: str | None
    clock: Clock
    encoder: TableEncoder | None = None

    def with_inputs(self, table: pd.DataFrame, given: Any) -> tuple[Self, list[str]]:
        """Fits the encoder to these rows. The columns whose kind was `given` are no ids."""
        own = {*self.targets, *self.roles.values(), self.group}
        columns = {
            name: Column("unused") if name in own or column.kind == "date" else column
            for name, column in self.columns.items()
        }
        # The targets stand in as inputs, or else a lone row number would be kept.
        columns |= {name: self.columns[name] for name in self.targets}
        rows, kept = np.arange(len(table)), [*given, *self.targets]
        trial = fit_table(Table(table, columns, []), rows, "gaussian", kept, Trends(), False)
        used = [name for name in trial.columns if name not in (*own, *trial.idle_columns)]
        encoder = None
        if used:
            inputs = Table(table[used], {name: trial.columns[name] for name in used}, [])
            encoder = fit_table(inputs, rows, "gaussian", used, Trends(), False)
        idle = [name for name in self.columns if name not in (*own, *used)]
        notes = {
            "The past of these columns is an input too: {}.": used,
            "Left out, as ids, further dates, constants or by `ignore_columns`: {}.": idle,
        }
        columns = self.columns | dict.fromkeys(idle, Column("unused"))
        return dataclasses.replace(self, columns=columns, encoder=encoder), column_notes(notes)

    @functools.cached_property
    def keys(self) -> dict[str, str]:
        """The export's key for each input: the time, the group, the targets, and the others."""
        time = [] if not self.roles else [self.time_name]
        names = [*time, *filter(None, [self.group]), *self.targets]
        names += self.encoder.columns if self.encoder else ()
        return dict(zip(names, keys_for(names), strict=True))

    @property
    def time_name(self) -> str:
        """The column that holds the time, or a free name for the sum of several."""
        if len(self.roles) == 1:
            return next(iter(self.roles.values()))
        return TIME + "_of_row" * (TIME in self.columns)

    def read(self, frame: Any) -> pd.DataFrame:
        """Reads a data frame, or a pandas series, as training's file was read."""
        if not isinstance(frame, pd.DataFrame | pd.Series):
            raise InputError(
                f"`history` must be a data frame with the columns {listed(self._needed)}, not a "
                f"{type(frame).__name__}."
            )
        is_timed = isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex)
        if is_timed and (frame.index.name is None or isinstance(frame, pd.Series)):
            frame = frame.rename_axis(self.time_name)
        if isinstance(frame, pd.Series):
            frame = frame.to_frame(self.targets[0])
        if in_index := [name for name in frame.index.names if name and name not in frame]:
            frame = frame.reset_index(in_index)
        frame = frame.set_axis(names_like(list(map(str, frame)), self.columns), axis=1)
        return read_columns(frame.loc[:, frame.columns.isin(self._needed)], self.columns).values

    def history(self, table: pd.DataFrame) -> tuple[History, list[str]]:
        """Places the rows of a table that has been read, and says which it leaves out."""
        if missing := [name for name in self._needed if name not in table]:
            raise InputError(
                f"The history lacks these columns: {listed(missing)}. Add them, with empty cells "
                "for unknown values."
            )
        names, targets = series_names(table, self.group), table[self.targets].to_numpy(float)
        if self.roles:
            times = times_of(table, self.roles)
        else:
            times = pd.Series(names).groupby(names).cumcount().to_numpy(float)
        rows = History(table, names, times, self.clock.positions(times).numpy(), targets)
        is_placed, is_timed = ~np.isnan(rows.positions), ~np.isnan(times)
        counts = {
            "Rows with no time, left out": (rows.is_known & ~is_timed).sum(),
            "Rows at times that the series skips, left out": (
                rows.is_known & is_timed & ~is_placed
            ).sum(),
        }
        rows = rows.subset(np.flatnonzero(is_placed))
        if not rows.is_known.any():
            raise InputError(f"No row has both a time and a value of {listed(self.targets)}.")
        counts["Rows that repeat a time, averaged with the first"] = self._repeats(rows)
        last = rows.last_known
        counts["Rows after the last known value, where forecasts start"] = (
            rows.positions > last
        ).sum()
        counts["Series with no value, left out"] = len(set(rows.names[np.isnan(last)]))
        notes = [f"{what}: {count:,}." for what, count in counts.items() if count]
        return rows.subset(np.flatnonzero(rows.positions <= last)), notes

    def unknown_values(self, table: pd.DataFrame) -> list[str]:
        """Returns a note on the columns in which these rows have a category that is new."""
        if not (self.encoder and self.encoder.categories):
            return []
        counts = self.encoder.count_unknown(self.encoder.inputs(table))
        names = list(itertools.compress(self.encoder.text_names, counts))
        return column_notes({"Values that training never saw are taken as gaps, in {}.": names})

    def _repeats(self, rows: History) -> int:
        """Counts the rows that share a step with another, and refuses a step that does not fit."""
        frame = pd.DataFrame(rows.targets).assign(name=rows.names, step=rows.positions)
        frame = frame.assign(time=rows.times)[rows.is_known].drop_duplicates()
        is_repeat = frame.duplicated(["name", "step"])
        most = max(1, _MOST_REPEATS * len(frame))
        if (is_same := frame.duplicated(["name", "time"])).sum() > most:
            example = self.clock.as_column(frame["time"][is_same].to_numpy()[:1])
            raise InputError(
                f"{is_same.sum():,} of {len(frame):,} rows repeat a time, such as "
                f"{pd.Series(example)[0]}. If the table holds several series, train with the "
                "column that names them as `group_column`. If the time has more parts, list all in "
                "`time_column`. Otherwise add up or average each time's rows."
            )
        moves = frame[~is_repeat].sort_values("step").groupby("name")["step"].diff().dropna()
        if is_repeat.sum() > most or (len(moves) > 3 and moves.min() > 1):
            raise InputError(
                f"The model takes steps of {self.clock}, and these rows do not. {UNEVEN}"
            )
        return int(is_repeat.sum())

    @property
    def _needed(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.kind != "unused"]

    def get_config(self) -> dict[str, Any]:
        encoder = self.encoder.get_config() if self.encoder else None
        return dataclasses.asdict(dataclasses.replace(self, encoder=None)) | {"encoder": encoder}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "columns": {name: Column(**each) for name, each in config["columns"].items()},
            "clock": Clock(**config["clock"]),
            "encoder": config["encoder"] and encoder_from_config(config["encoder"]),
        }
        return cls(**config | parts)


def clock_for(table: pd.DataFrame, roles: Roles, group: str | None) -> Clock:
    if not roles:
        return Clock("count")
    times = times_of(table, roles)
    is_timed = ~np.isnan(times)
    series = pd.factorize(series_names(table, group)[is_timed])[0]
    try:
        return Clock.fit(times[is_timed], series, COUNT not in roles)
    except InputError as error:
        found = f"The time is read from {listed([*roles.values()])}; `time_column` overrides this."
        raise InputError(f"{found} {error}") from None
