"""Predicted quantities and ratings against the true ones."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from keras_dbn.figures.legends import drawable
from keras_dbn.figures.style import BLUE, DASHED, MOST_POINTS, Chart, dot_style, panels

_MOST_TARGETS = 4
_MOST_RATING_LEVELS = 12
_PANEL = (3.4, 2.7)
_BOXES = "A box holds the middle half and its whiskers the middle 90%"


def residual_chart(
    truth: np.ndarray, predicted: np.ndarray, names: Sequence[str] | None = None
) -> Chart:
    """Returns each target's predictions and residuals, from arrays (n,) or (n, targets)."""
    truth = np.asarray(truth, float).reshape(len(truth), -1)
    predicted = np.asarray(predicted, float).reshape(truth.shape)
    rows, targets = truth.shape
    if names is None:
        names = ["value"] if targets == 1 else [f"target {index + 1}" for index in range(targets)]
    labels = drawable(names[:_MOST_TARGETS])
    shown = np.random.default_rng(0).permutation(rows)[:MOST_POINTS]
    figure, grid = panels(2 * len(labels.texts), 2, _PANEL)
    for index, name in enumerate(labels.texts):
        true, answer = truth[shown, index], predicted[shown, index]
        agreement, residuals = grid[2 * index : 2 * index + 2]
        agreement.scatter(true, answer, color=BLUE, **dot_style(len(shown)))
        _mark_equality(agreement)
        agreement.set_xlabel(f"True {name}", fontfamily=labels.fonts)
        agreement.set_ylabel(f"Predicted {name}", fontfamily=labels.fonts)
        residuals.scatter(answer, true - answer, color=BLUE, **dot_style(len(shown)))
        residuals.axhline(0, **DASHED)
        residuals.set_xlabel(f"Predicted {name}", fontfamily=labels.fonts)
        residuals.set_ylabel("Residual (true - predicted)")
    for axes in grid:
        axes.locator_params(nbins=5)
    caption = (
        f"Predictions for {len(shown):,} test rows, in the target's own units. A perfect one "
        "lies on the dashed line."
    )
    if targets > _MOST_TARGETS:
        caption += f" These are the first {_MOST_TARGETS} of {targets} targets."
    return Chart("residuals", "Predictions and residuals", caption + labels.key, figure)


def rating_chart(
    truth: np.ndarray, predicted: np.ndarray, like_threshold: float | None = None
) -> Chart:
    """Returns predicted ratings, or with a threshold the probabilities of a like, by the truth."""
    truth, predicted = np.asarray(truth, float), np.asarray(predicted, float)
    if like_threshold is not None:
        return _likes(truth, predicted, like_threshold)
    if len(np.unique(truth)) > _MOST_RATING_LEVELS:
        return residual_chart(truth, predicted, ["rating"])
    return _ratings(truth, predicted)


def _mark_equality(axes: Axes) -> None:
    limits = (*axes.get_xlim(), *axes.get_ylim())
    span = (min(limits), max(limits))
    axes.plot(span, span, **DASHED)
    axes.set(xlim=span, ylim=span)


def _plot_boxes(axes: Axes, truth: np.ndarray, predicted: np.ndarray) -> None:
    levels = np.unique(truth)
    axes.boxplot(
        [predicted[truth == level] for level in levels],
        positions=levels,
        widths=0.55 * min(np.diff(levels), default=1),
        whis=(5, 95),
        showfliers=False,
        manage_ticks=False,
        patch_artist=True,
        boxprops={"facecolor": "#CCE3F0", "edgecolor": BLUE},
        medianprops={"color": BLUE, "linewidth": 1.6},
        whiskerprops={"color": BLUE},
        capprops={"color": BLUE},
    )
    axes.set_xticks(levels, [f"{level:g}" for level in levels])


def _likes(truth: np.ndarray, predicted: np.ndarray, threshold: float) -> Chart:
    figure, (axes,) = panels(1, 1, (4.8, 2.7))
    if len(np.unique(truth)) > _MOST_RATING_LEVELS:
        _plot_boxes(axes, (truth >= threshold).astype(float), predicted)
        axes.set_xlabel(f"Held-out like (1 for a rating of {threshold:g} or more)")
    else:
        _plot_boxes(axes, truth, predicted)
        axes.set_xlabel(f"Held-out rating (a like is {threshold:g} or more)")
    axes.set(ylabel="Predicted probability of a like", ylim=(-0.02, 1.02))
    caption = f"Predictions for {len(truth):,} held-out ratings. {_BOXES}."
    return Chart("likes", "Predicted likes", caption, figure)


def _ratings(truth: np.ndarray, predicted: np.ndarray) -> Chart:
    figure, (boxes, residuals) = panels(2, 2, _PANEL)
    _plot_boxes(boxes, truth, predicted)
    _mark_equality(boxes)
    boxes.set(xlabel="Held-out rating", ylabel="Predicted rating")
    residuals.hist(truth - predicted, bins=min(40, 5 + len(truth) // 20), color=BLUE)
    residuals.axvline(0, **DASHED)
    residuals.set(xlabel="Residual (held-out - predicted rating)", ylabel="Ratings")
    residuals.locator_params(axis="y", integer=True)
    caption = (
        f"Predictions for {len(truth):,} held-out ratings. {_BOXES}; a perfect prediction lies "
        "on the dashed line."
    )
    return Chart("residuals", "Predicted ratings", caption, figure)
