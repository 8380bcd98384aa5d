"""Each column of the drawn rows beside the real one."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num

from keras_dbn.figures.style import BLUE, VERMILION, Chart, panels
from keras_dbn.text import text_of

_MOST_COLUMNS = 16
_MOST_BARS = 8
_COLOURS = {"Real": BLUE, "Drawn": VERMILION}


def drawn_chart(real: pd.DataFrame, drawn: pd.DataFrame, share_nearer: float | None) -> Chart:
    """`share_nearer` of the drawn rows are nearer to a training row than to a test row."""
    shown = [name for name in drawn if drawn[name].notna().any()][:_MOST_COLUMNS]
    figure, all_axes = panels(len(shown), min(4, len(shown)), size=(2.1, 1.7))
    for axes, name in zip(all_axes, shown, strict=True):
        columns = [real[name].dropna(), drawn[name].dropna()]
        if drawn[name].dtype.kind == "O" or real[name].nunique() <= 2:
            _plot_categories(axes, columns)
        else:
            _plot_numbers(axes, columns)
        axes.set_title(textwrap.shorten(name, 60, placeholder="…")[:24] or name[:24])
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    caption = f"{len(drawn):,} drawn rows beside {len(real):,} training rows"
    caption += f", in the first {len(shown)} columns." if drawn.shape[1] > _MOST_COLUMNS else "."
    if share_nearer is None:
        caption += " A check for copying needs test rows."
    else:
        caption += (
            f" Check for copying: {share_nearer:.0%} of the drawn rows are nearer to a training "
            "row than to any of as many test rows. About 50% shows no copying, and far more means "
            "that the model repeats what it learned. This is no guarantee of privacy."
        )
    return Chart("drawn_columns", "Real and drawn rows", caption, figure)


def _plot_categories(axes: Axes, columns: list[pd.Series]) -> None:
    """Shows only categories that were drawn, since the model keeps no rare one's name."""
    shares = [column.map(text_of).value_counts(normalize=True) for column in columns]
    names = shares[1].index[:_MOST_BARS]
    places = np.arange(len(names))
    for (label, colour), share, shift in zip(_COLOURS.items(), shares, (-0.2, 0.2), strict=True):
        axes.barh(places + shift, share.reindex(names).fillna(0), 0.4, color=colour, label=label)
    axes.set_yticks(places, [name[:12] for name in names], fontsize=7)
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:.0f}%")
    axes.locator_params("x", nbins=3)


def _plot_numbers(axes: Axes, columns: list[pd.Series]) -> None:
    are_dates = columns[1].dtype.kind == "M"
    values = [date2num(each) if are_dates else each.to_numpy(float) for each in columns]
    low, high = np.quantile(values[0], [0.002, 0.998], method="nearest")
    edges = np.histogram_bin_edges([low, high], 20)
    if not np.any(values[0] % 1):  # Each bar then holds equally many whole numbers.
        step = max(1, np.ceil((high - low) / 20))
        edges = low - 0.5 + step * np.arange((high - low) // step + 2)
    for (label, colour), each in zip(_COLOURS.items(), values, strict=True):
        shares = np.histogram(each.clip(low, high), edges)[0] / len(each)
        axes.stairs(shares, edges, fill=True, label=label, fc=(colour, 0.3), ec=colour, lw=0.9)
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.locator_params(nbins=3)
    if are_dates:
        axes.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=4))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
