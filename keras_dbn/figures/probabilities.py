"""How well a classifier's probabilities rank the rows, and whether they mean what they say."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn import metrics

from keras_dbn.figures.legends import Labels, drawable
from keras_dbn.figures.style import BLUE, DASHED, PALETTE, Chart, blank_figure

_SIDE = 3.3
_MOST_BINS = 10
_FEWEST_IN_BIN = 10
_LINE_STYLES = ("-", "--", "-.")  # As well as colours, for greyscale.


def probability_charts(
    truth: np.ndarray, probabilities: np.ndarray, classes: np.ndarray, shown: Sequence[int]
) -> Iterator[Chart]:
    """Yields the ROC and precision-recall curves, and the calibration.

    Args:
        truth: Each row's position in `classes`. Any other number is a class with no probability.
        shown: The classes to set against the rest. Each is that of some rows, but not of all.
    """
    if not len(shown):
        return
    drawn = sorted(sorted(shown, key=lambda each: -np.sum(truth == each))[: len(PALETTE)])
    labels = drawable(classes[drawn], [each + 1 for each in drawn])
    pairs = [(truth == each, probabilities[:, each]) for each in drawn]
    which = "each class" if len(drawn) == len(shown) else f"the {len(drawn)} commonest classes"
    which = f"“{classes[drawn[0]]}”" if len(drawn) == 1 else which
    subject = f"{len(truth):,} test rows, with {which} against the rest."
    yield _roc(pairs, labels, subject)
    yield _precision_recall(pairs, labels, subject)
    if len(classes) == 2:
        yield _calibration(*pairs[0], f"the probability of {which}", "Rows that have the class")
    else:
        is_right, top = probabilities.argmax(axis=1) == truth, probabilities.max(axis=1)
        yield _calibration(is_right, top, "the probability of their answer", "Right answers")


def _roc(pairs: list[tuple], labels: Labels, subject: str) -> Chart:
    figure, axes = _square("False positive rate", "True positive rate (recall)")
    curves = [metrics.roc_curve(*pair)[:2] for pair in pairs]
    _plot(axes, curves, [metrics.auc(*curve) for curve in curves], labels)
    axes.plot([0, 1], [0, 1], **DASHED)
    caption = f"{subject} Guessing gives the diagonal.{labels.key}"
    return Chart("roc", "ROC curve", caption, figure)


def _precision_recall(pairs: list[tuple], labels: Labels, subject: str) -> Chart:
    figure, axes = _square("Recall", "Precision")
    found = [metrics.precision_recall_curve(*pair, drop_intermediate=True) for pair in pairs]
    curves = [(recall, precision) for precision, recall, _ in found]
    areas = [metrics.average_precision_score(*pair) for pair in pairs]
    _plot(axes, curves, areas, labels, drawstyle="steps-post")
    caption = f"{subject} The area is the average precision."
    if len(pairs) == 1:
        axes.axhline(pairs[0][0].mean(), **DASHED)
        caption += " Guessing gives the dashed line."
    return Chart("precision_recall", "Precision and recall", caption + labels.key, figure)


def _calibration(happened: np.ndarray, probability: np.ndarray, what: str, share: str) -> Chart:
    count = int(np.clip(len(happened) // _FEWEST_IN_BIN, 2, _MOST_BINS))
    rows = pd.DataFrame({"probability": probability, "happened": happened}, dtype=float)
    by_bin = rows.groupby(pd.cut(rows["probability"], count), observed=True)
    (predicted, observed), sizes = by_bin.mean().to_numpy().T, by_bin.size().to_numpy()
    figure, axes = _square("Predicted probability", share)
    axes.plot([0, 1], [0, 1], **DASHED)
    axes.vlines(predicted, *_wilson_interval(observed, sizes), color=BLUE, linewidth=0.8)
    axes.scatter(predicted, observed, s=10 + 70 * sizes / sizes.sum(), color=BLUE, zorder=3)
    # A rare class may have only small probabilities.
    top = min(1, 2 * max(predicted.max(), observed.max(), 0.01))
    axes.set(xlim=(-0.03 * top, 1.03 * top), ylim=(-0.03 * top, 1.03 * top))
    caption = (
        f"{len(rows):,} test rows in {count} equal ranges of {what}. A larger dot holds more rows, "
        "and its bar is a 95% interval. True probabilities lie on the diagonal."
    )
    return Chart("calibration", "Calibration", caption, figure)


def _wilson_interval(shares: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pull = 1.96**2 / sizes
    centre, reach = shares + pull / 2, np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    return (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)


def _square(across: str, up: str) -> tuple[Figure, Axes]:
    figure = blank_figure(_SIDE, _SIDE)
    axes = figure.add_subplot()
    axes.set(xlabel=across, ylabel=up, xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure, axes


def _plot(axes: Axes, curves: list, areas: list[float], labels: Labels, **style: Any) -> None:
    lines = [
        axes.plot(*curve, color=PALETTE[at], linestyle=_LINE_STYLES[at % 3], **style)[0]
        for at, curve in enumerate(curves)
    ]
    axes.legend(
        lines,
        [f"{text} ({area:.3f})" for text, area in zip(labels.texts, areas, strict=True)],
        title="Class (area)",
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        prop={"family": labels.fonts},
    )
