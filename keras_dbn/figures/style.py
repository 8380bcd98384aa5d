"""The look that all figures share, and writing them in it."""

import dataclasses
import io
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from keras_dbn.files import written_whole

# Okabe and Ito's colours, then three of Paul Tol's: both sets suit colour-blind readers.
BLUE, VERMILION = "#0072B2", "#D55E00"
_OKABE_ITO = (BLUE, VERMILION, "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
PALETTE = (*_OKABE_ITO, "#882255", "#999933", "#332288")
INK, GREY = "#222222", "#BBBBBB"
DASHED: dict[str, Any] = {"color": INK, "linewidth": 0.8, "linestyle": "--"}
FONT = "DejaVu Sans"
DOTS_PER_INCH = 200
MOST_POINTS = 10_000
_LEGEND_HEIGHT = 0.3

_STYLE: dict[str, Any] = {
    "axes.formatter.limits": (-4, 7),
    "axes.formatter.useoffset": False,
    "axes.linewidth": 0.6,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.dpi": DOTS_PER_INCH,
    "font.family": FONT,
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,  # Journals refuse Matplotlib's usual Type 3 fonts.
    # The picture grows to hold its labels, however long they are.
    "savefig.bbox": "tight",
    "savefig.pad_inches": 0.04,
    # Dollar signs in a user's labels are not formulas.
    "text.parse_math": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
}


@dataclasses.dataclass(frozen=True)
class Chart:
    """A figure, with its file's stem and the words that go with it on a page."""

    name: str
    title: str
    caption: str
    figure: Figure


def write_charts(
    charts: Iterable[Chart], directory: str | Path, figure_format: str = "png"
) -> dict[Path, Chart]:
    """Writes each chart as a file, and returns them by path, in order.

    A figure takes its style when it is made, so give a generator that makes each in turn.
    """
    Path(directory).mkdir(parents=True, exist_ok=True)
    with matplotlib.style.context(["default", _STYLE]):
        by_path = {Path(directory, f"{chart.name}.{figure_format}"): chart for chart in charts}
        for path, chart in by_path.items():
            with written_whole(path) as scratch:
                chart.figure.savefig(scratch)
    return by_path


def as_png(chart: Chart) -> bytes:
    """Returns what `write_charts` would put in a PNG file."""
    with matplotlib.style.context(["default", _STYLE]), io.BytesIO() as file:
        chart.figure.savefig(file, format="png")
        return file.getvalue()


def blank_figure(width: float, height: float) -> Figure:
    """Returns a figure of this size in inches, which pyplot knows nothing of."""
    return FigureCanvasAgg(Figure(figsize=(width, height))).figure


def panels(count: int, columns: int, size: tuple[float, float]) -> tuple[Figure, list[Axes]]:
    """Returns a figure and its `count` panels, row by row, each of about `size` inches."""
    rows = math.ceil(count / columns)
    figure = blank_figure(columns * size[0], rows * size[1] + _LEGEND_HEIGHT)
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(rows, columns)
    return figure, [figure.add_subplot(grid[index]) for index in range(count)]


def dot_style(count: int) -> dict[str, Any]:
    """Returns `scatter` arguments that keep this many points from merging into a blot."""
    return {
        "s": min(22.0, max(4.0, 450 / math.sqrt(count))),
        "alpha": 0.85 if count < 1000 else 0.55,
        "linewidths": 0,
    }
