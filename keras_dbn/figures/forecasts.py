"""Forecasts beside the truth, and their error by the steps ahead."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from keras_dbn.figures.style import BLUE, INK, PALETTE, Chart, panels

_SHOWN_STEPS = 150
_MOST_MARKERS = 30


def forecast_chart(series: Mapping[str, pd.DataFrame], count: int) -> Chart:
    """Takes, by title, rows of `origin`, `step`, `time`, `truth`, `value`, `lower` and `upper`.

    They are the first of `count` series.
    """
    figure, grid = panels(len(series), 1, size=(6.0, 2.4 if len(series) == 1 else 1.6))
    for axes, (title, rows) in zip(grid, series.items(), strict=True):
        _plot(axes, rows)
        axes.set_title(title[:80])
    handles = dict(zip(*grid[0].get_legend_handles_labels()[::-1], strict=True))
    figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=3)
    caption = (
        "The latest test rows. Each forecast starts where the one before it ends, and knows only "
        "the rows before its first step."
    )
    caption += f" These are the first {len(series)} of {count:,} series." * (count > len(series))
    return Chart("forecasts", "Forecasts against the truth", caption, figure)


def _plot(axes: Axes, rows: pd.DataFrame) -> None:
    horizon = rows["step"].max()
    truth = rows.groupby("time")["truth"].first()
    origins = rows["origin"].drop_duplicates().sort_values().iloc[::horizon]
    shown = rows[rows["origin"].isin(origins.tail(max(2, _SHOWN_STEPS // horizon)))]
    axes.plot(truth.loc[shown["time"].min() :], color=INK, linewidth=0.9, label="Truth")
    for _, part in shown.groupby("origin") if horizon > 1 else [(None, shown)]:
        time = part["time"]
        axes.plot(
            time,
            part["value"],
            color=BLUE,
            marker="o",
            markersize=2.5,
            markevery=[0],
            label="Forecast",
        )
        axes.fill_between(
            time,
            part["lower"],
            part["upper"],
            color=BLUE,
            alpha=0.2,
            linewidth=0,
            label="90% interval",
        )
    if rows["time"].dtype.kind == "M":
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=9))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def step_error_chart(errors: Mapping[str, Sequence[float]]) -> Chart:
    """Takes each model's RMSE by step, with ours first."""
    figure, (axes,) = panels(1, 1, size=(4.2, 2.6))
    for rank, (name, values) in enumerate(errors.items()):
        axes.plot(
            range(1, len(values) + 1),
            values,
            label=name,
            color=PALETTE[rank],
            marker="osD^v"[rank],
            markersize=2.5 * (len(values) <= _MOST_MARKERS),
            linewidth=0.9 if rank else 1.8,
            zorder=2 if rank else 3,
        )
    axes.set(xlabel="Steps ahead", ylabel="RMSE")
    axes.set_ylim(bottom=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside lower center", ncols=3)
    caption = "The error over all test origins, for each number of steps ahead."
    return Chart("error_by_step", "Error by step", caption, figure)
