"""Predicted quantities and ratings against the true ones."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from keras_dbn.figures.legends import drawable
from keras_dbn.figures.style import BLUE, INK, MOST_POINTS, Plate, dot_style, panels
from keras_dbn.runs.results import Findings

_MOST_TARGETS = 4
_MOST_RATING_LEVELS = 12
_PANEL = (3.4, 2.7)
_BOXES = "A box holds the middle half and its whiskers the middle 90%"


def draw(findings: Findings) -> Iterator[Plate]:
    """Yields the residuals of a regression, or of a recommender's ratings."""
    if findings.truth is None or findings.predicted is None or len(findings.truth) == 0:
        return
    if findings.task in ("regress", "recommend"):
        truth = np.asarray(findings.truth, float).reshape(len(findings.truth), -1)
        predicted = np.asarray(findings.predicted, float).reshape(truth.shape)
        if findings.task == "regress":
            yield _quantities(truth, predicted, findings.target_names)
        elif findings.like_threshold is not None:
            yield _likes(truth.ravel(), predicted.ravel(), findings.like_threshold)
        elif len(np.unique(truth)) > _MOST_RATING_LEVELS:
            yield _quantities(truth, predicted, ["rating"])
        else:
            yield _ratings(truth.ravel(), predicted.ravel())


def _quantities(truth: np.ndarray, predicted: np.ndarray, names: Sequence[str] | None) -> Plate:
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
        residuals.axhline(0, color=INK, linewidth=0.8, linestyle="--")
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
    return Plate("residuals", "Predictions and residuals", caption + labels.key, figure)


def _mark_equality(axes: Axes) -> None:
    limits = (*axes.get_xlim(), *axes.get_ylim())
    span = (min(limits), max(limits))
    axes.plot(span, span, color=INK, linewidth=0.8, linestyle="--")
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


def _likes(truth: np.ndarray, predicted: np.ndarray, threshold: float) -> Plate:
    figure, (axes,) = panels(1, 1, (4.8, 2.7))
    if len(np.unique(truth)) > _MOST_RATING_LEVELS:
        _plot_boxes(axes, (truth >= threshold).astype(float), predicted)
        axes.set_xlabel(f"Held-out like (1 for a rating of {threshold:g} or more)")
    else:
        _plot_boxes(axes, truth, predicted)
        axes.set_xlabel(f"Held-out rating (a like is {threshold:g} or more)")
    axes.set(ylabel="Predicted probability of a like", ylim=(-0.02, 1.02))
    caption = f"Predictions for {len(truth):,} held-out ratings. {_BOXES}."
    return Plate("likes", "Predicted likes", caption, figure)


def _ratings(truth: np.ndarray, predicted: np.ndarray) -> Plate:
    figure, (boxes, residuals) = panels(2, 2, _PANEL)
    _plot_boxes(boxes, truth, predicted)
    _mark_equality(boxes)
    boxes.set(xlabel="Held-out rating", ylabel="Predicted rating")
    residuals.hist(truth - predicted, bins=min(40, 5 + len(truth) // 20), color=BLUE)
    residuals.axvline(0, color=INK, linewidth=0.8, linestyle="--")
    residuals.set(xlabel="Residual (held-out - predicted rating)", ylabel="Ratings")
    residuals.locator_params(axis="y", integer=True)
    caption = (
        f"Predictions for {len(truth):,} held-out ratings. {_BOXES}; a perfect prediction lies "
        "on the dashed line."
    )
    return Plate("residuals", "Predicted ratings", caption, figure)
