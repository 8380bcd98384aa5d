"""Which classes are taken for which."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from keras_dbn.figures.legends import Labels, class_labels, drawable
from keras_dbn.figures.style import BLUE, INK, Chart, blank_figure

_MOST_NAMED_CLASSES = 20
_MOST_MISTAKES = 12


def confusion_charts(truth: np.ndarray, predicted: np.ndarray) -> list[Chart]:
    """Returns the confusion matrix and, if it is too large to label, the commonest mistakes.

    Both arrays hold labels or one-hot rows.
    """
    answers = np.concatenate([class_labels(truth), class_labels(predicted)])
    codes, classes = pd.factorize(answers, sort=True, use_na_sentinel=False)
    counts = np.zeros((len(classes), len(classes)), np.int32)
    np.add.at(counts, (codes[: len(truth)], codes[len(truth) :]), 1)
    if len(classes) > _MOST_NAMED_CLASSES and counts.trace() < counts.sum():
        return [_matrix(counts, classes), _mistakes(counts, classes)]
    return [_matrix(counts, classes)]


def _matrix(counts: np.ndarray, classes: np.ndarray) -> Chart:
    size = len(classes)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    side = min(5.5, 1.6 + 0.2 * size)
    figure = blank_figure(side, side)
    axes = figure.add_axes((0, 0, 1, 1))
    edges = (0.5, size + 0.5, size + 0.5, 0.5)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, extent=edges)
    axes.spines[:].set_visible(True)
    figure.colorbar(
        image,
        cax=figure.add_axes((1 + 0.12 / side, 0, 0.12 / side, 1)),
        format=PercentFormatter(1),
        label="Share of the true class",
    )
    caption = f"The {counts.sum():,} test rows by true and predicted class."
    if size <= _MOST_NAMED_CLASSES:
        labels = drawable(classes)
        _annotate(axes, counts, shares, labels, cell_points=72 * side / size)
        axes.set(xlabel="Predicted class", ylabel="True class")
        caption += f" Numbers count rows; an empty cell has none.{labels.key}"
    else:
        for axis, kind in ((axes.xaxis, "Predicted"), (axes.yaxis, "True")):
            axis.set_major_locator(MaxNLocator(integer=True))
            axis.set_label_text(f"{kind} class (position in sorted order)")
    return Chart("confusion_matrix", "Confusion matrix", caption, figure)


def _annotate(
    axes: Axes, counts: np.ndarray, shares: np.ndarray, labels: Labels, cell_points: float
) -> None:
    places = np.arange(1, len(counts) + 1)
    axes.set_yticks(places, labels.texts, fontfamily=labels.fonts)
    axes.set_xticks(places, labels.texts, fontfamily=labels.fonts)
    if 6.5 * max(map(len, labels.texts)) > cell_points:
        axes.tick_params(axis="x", labelrotation=90)
    font_size = min(8.0, 1.3 * cell_points / len(str(counts.max())))
    for row, column in np.argwhere(counts):
        axes.text(
            column + 1,
            row + 1,
            str(counts[row, column]),
            color="white" if shares[row, column] > 0.6 else INK,
            fontsize=font_size,
            ha="center",
            va="center_baseline",
            in_layout=False,
        )


def _mistakes(counts: np.ndarray, classes: np.ndarray) -> Chart:
    pairs = np.argwhere((counts > 0) & ~np.eye(len(counts), dtype=bool))
    pairs = pairs[np.argsort(-counts[*pairs.T], kind="stable")[:_MOST_MISTAKES]]
    involved = np.unique(pairs)
    labels = drawable(classes[involved], (involved + 1).tolist())
    text_of = dict(zip(involved, labels.texts, strict=True))
    names = [f"{text_of[true]} → {text_of[predicted]}" for true, predicted in pairs]
    figure = blank_figure(3.2, 0.22 * len(pairs) + 0.9)
    axes = figure.add_subplot()
    axes.barh(range(len(pairs)), counts[*pairs.T], color=BLUE, height=0.7)
    axes.set_yticks(range(len(pairs)), names, fontfamily=labels.fonts)
    axes.invert_yaxis()
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel="Test rows", ylabel="True → predicted")
    caption = f"The pairs of classes that are most often confused.{labels.key}"
    return Chart("commonest_mistakes", "Commonest mistakes", caption, figure)
