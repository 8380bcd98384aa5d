"""From a table and the settings to the rows that are learned and those that are held out."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd

from keras_dbn.columns import Column
from keras_dbn.columns.names import find_columns, listed
from keras_dbn.errors import InputError
from keras_dbn.forecasting.even_steps import Grid
from keras_dbn.forecasting.layout import History, Layout, clock_for, series_names
from keras_dbn.forecasting.learning_series import affordable
from keras_dbn.forecasting.seasons import LONGEST_SEASON, choose_season, default_lags
from keras_dbn.forecasting.time_columns import choose_roles
from keras_dbn_settings import Settings

_FEWEST_ROWS = 8
_TEST_SHARE = 0.2
_MOST_TEST_VALUES = 1_000_000


def choose_layout(
    table: pd.DataFrame,
    columns: dict[str, Column],
    target: Sequence[str] | None,
    settings: Settings,
) -> Layout:
    """Finds the time, the series and the targets. `with_inputs` adds the other columns."""
    names = list(table)
    grouping = [] if settings.group_column is None else [settings.group_column]
    group = next(iter(find_columns(names, grouping, "group_column")), None)
    targets = find_columns(names, target, "target")
    timing = find_columns(names, settings.time_column, "time_column")
    if len({*targets, *timing, group}) <= len(targets) + len(timing):
        raise InputError("`target`, `time_column` and `group_column` must name different columns.")
    ignored = set(find_columns(names, settings.ignore_columns, "ignore_columns"))
    ignored -= {*targets, *timing, group}
    free = [name for name in names if name not in (*targets, *ignored, group)]
    roles = choose_roles(table[free], columns, series_names(table, group), timing)
    if not targets:
        targets = [name for name in free if columns[name].kind == "number"]
        targets = [name for name in targets if name not in roles.values()]
        if len(targets) != 1:
            raise InputError(
                f"Name the column to forecast in `target`: one of {listed(targets or names, 30)}."
            )
    for name in targets:
        if columns[name].kind != "number":
            raise InputError(
                f"A forecast is of numbers, but {name!r} is read as {columns[name].kind}. Choose "
                "another `target`, or name it in `numeric_columns` to see the cell that is not one."
            )
    columns = columns | dict.fromkeys(ignored, Column("unused"))
    return Layout(columns, targets, roles, group, clock_for(table, roles, group))


@dataclasses.dataclass(frozen=True)
class SeriesProblem:
    """What is known before any training.

    Attributes:
        train: The rows that may be learned before measuring.
        whole: Those and the test rows after them.
        origins: The steps of `whole` from which test rows are forecast.
    """

    layout: Layout
    season: int
    train: Grid
    whole: Grid
    origins: np.ndarray
    notes: list[str]

    @classmethod
    def of(
        cls, layout: Layout, table: pd.DataFrame, test: pd.DataFrame | None, settings: Settings
    ) -> Self:
        """Holds out the latest rows, unless a `test` table goes on from this one."""
        if test is not None:
            layout.history(test)
        both = table if test is None else pd.concat([table, test])
        history, notes = layout.history(both.reset_index(drop=True))
        if not layout.roles:  # Series without times are taken to end together.
            last = pd.Series(history.positions).groupby(history.names).transform("max").to_numpy()
            history = dataclasses.replace(history, positions=history.positions - last + last.max())
        if test is None:
            is_test = _latest(
                history, _TEST_SHARE if settings.test_fraction is None else settings.test_fraction
            )
        else:
            is_test = history.table.index.to_numpy() >= len(table)
            _require_later(history, is_test)
        train, horizon = history.subset(np.flatnonzero(~is_test)), settings.horizon or 1
        _require_enough(train, layout, horizon)

        named = [*settings.categorical_columns, *settings.numeric_columns]
        given = find_columns(list(table), named, "categorical_columns")
        layout, on_inputs = layout.with_inputs(train.table, given)
        plain = Grid.of(train, dataclasses.replace(layout, encoder=None), LONGEST_SEASON, 1)
        season = choose_season(layout.clock, plain.by_series(plain.targets[:, 0]).values())
        lags = settings.lags or default_lags(layout.clock, season, horizon)
        whole, learned = (Grid.of(rows, layout, lags, horizon) for rows in (history, train))
        if len(learned.origins()) < _FEWEST_ROWS // 2:
            raise InputError(
                "Too few values have another within `horizon` steps after them. Give more rows."
            )
        # Each series' last training row is its first origin.
        ends = pd.Series(train.positions[train.is_known]).groupby(train.names[train.is_known]).max()
        origins = whole.origins()
        origins = origins[~(whole.positions[origins] < ends.reindex(whole.names[origins]))]
        origins = affordable(origins, whole, _MOST_TEST_VALUES)

        first, last = map(layout.clock.named, (history.positions.min(), history.positions.max()))
        time = f"The time is {listed([*layout.roles.values()])}, in steps of {layout.clock}"
        time += f", from {first} to {last}"
        time = time if layout.roles else "No column tells the time, so rows are steps, oldest first"
        cycle = f", with a season of {season:,}" * (season > 1)
        notes = [
            f"{time}; `time_column` overrides this.",
            *notes,
            f"Forecasts of {listed(layout.targets)} reach `horizon={horizon}` steps ahead, from "
            f"`lags={lags}`{cycle}.",
            *on_inputs,
        ]
        if len(origins):
            notes.append(
                f"Test: The latest {is_test.sum():,} rows, from {len(origins):,} rolling origins."
            )
        return cls(layout, season, learned, whole, origins, notes)


def _latest(history: History, share: float) -> np.ndarray:
    """Marks the rows from one time on, which is the same for all series."""
    known = np.sort(history.positions[history.is_known])
    held = round(share * len(known))
    return history.positions >= (known[-held] if held else np.inf)


def _require_later(history: History, is_test: np.ndarray) -> None:
    known = pd.Series(history.positions).where(history.is_known)
    ends = known.where(~is_test).groupby(history.names).transform("max")
    if early := (is_test & (known <= ends)).sum():
        raise InputError(
            f"`test_dataset` must go on from `dataset`, but {early:,} of its rows are no later "
            "than their series' last training row. Delete those rows from one of the two."
        )


def _require_enough(train: History, layout: Layout, horizon: int) -> None:
    for name, count in zip(layout.targets, (~np.isnan(train.targets)).sum(axis=0), strict=True):
        if count < _FEWEST_ROWS:
            raise InputError(
                f"The history is too short: {name!r} has {count} values before the test rows, and "
                f"needs {_FEWEST_ROWS}. Give more rows, or a lower `test_fraction`."
            )
    spans = pd.Series(train.positions[train.is_known]).groupby(train.names[train.is_known])
    if (longest := int((spans.max() - spans.min()).max()) + 1) <= horizon:
        raise InputError(
            f"`horizon` is {horizon:,}, but the longest series has only {longest:,} steps before "
            "the test rows. Lower it, or give more rows."
        )
