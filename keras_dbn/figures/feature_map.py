"""A two-dimensional map of the top layer's features."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.utils.extmath import randomized_svd
from threadpoolctl import threadpool_limits

from keras_dbn.figures.legends import class_labels, drawable
from keras_dbn.figures.style import (
    BLUE,
    GREY,
    MOST_POINTS,
    PALETTE,
    Plate,
    blank_figure,
    dot_style,
)
from keras_dbn.runs.results import Findings

# Shapes as well as colours, so that classes stay apart in greyscale.
_MARKERS = "os^DvPX<>p"


def draw(findings: Findings) -> Iterator[Plate]:
    """Yields the test rows on their features' principal components, coloured by any truth."""
    if findings.features is None or len(findings.features) < 2:
        return
    shown = np.random.default_rng(0).permutation(len(findings.features))[:MOST_POINTS]
    figure = blank_figure(4.8, 4.2)
    axes = figure.add_subplot()
    points, placing = _place(axes, np.asarray(findings.features)[shown], shown)
    caption = f"{len(shown):,} test rows, placed by {placing}."
    if findings.truth is None or findings.task == "recommend":
        axes.scatter(*points.T, color=BLUE, **dot_style(len(points)))
    else:
        answers = class_labels(findings.truth) if findings.task == "classify" else findings.truth
        truth = pd.DataFrame(answers).iloc[:, 0].infer_objects()
        many_numbers = truth.dtype.kind == "f" and truth.nunique() > len(PALETTE)
        if findings.task == "regress" or (findings.task != "classify" and many_numbers):
            name = "value" if findings.target_names is None else findings.target_names[0]
            caption += _colour_by_value(axes, points, truth.to_numpy(float)[shown], name)
        else:
            codes, classes = pd.factorize(truth.to_numpy(), sort=True)
            caption += _colour_by_class(axes, points, codes[shown], classes)
    axes.locator_params(nbins=5)
    yield Plate("feature_map", "Map of the features", caption, figure)


def _place(axes: Axes, features: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, str]:
    """Labels the axes, and returns the points with a phrase that says what they are."""
    if features.shape[1] == 1:
        axes.set(xlabel="Top feature (activation)", ylabel="Test row")
        axes.locator_params(axis="y", integer=True)
        return np.column_stack([features, rows + 1]), "the top layer's one feature"
    if features.shape[1] == 2:
        axes.set(xlabel="Top feature 1 (activation)", ylabel="Top feature 2 (activation)")
        return features, "the top layer's two features"
    centred = features - features.mean(axis=0, dtype=np.float64)
    with threadpool_limits(1):  # Or NumPy's threads and SciPy's spin while the others work.
        left, spreads, _ = randomized_svd(centred, 2, n_iter=4, random_state=0)
    shares = spreads**2 / (np.vdot(centred, centred) or 1.0)
    axes.set_xlabel(f"Principal component 1 ({shares[0]:.0%} of variance)")
    axes.set_ylabel(f"Principal component 2 ({shares[1]:.0%} of variance)")
    placing = f"the first two principal components of the top layer's {features.shape[1]} features"
    return left * spreads, placing


def _colour_by_value(axes: Axes, points: np.ndarray, values: np.ndarray, name: str) -> str:
    labels = drawable([name])
    dots = axes.scatter(
        points[:, 0], points[:, 1], c=values, cmap="viridis", **dot_style(len(points))
    )
    bar = axes.figure.colorbar(dots, cax=axes.inset_axes((1.04, 0, 0.035, 1)))
    bar.set_label(f"True {labels.texts[0]}", fontfamily=labels.fonts)
    return labels.key


def _colour_by_class(axes: Axes, points: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> str:
    style = dot_style(len(points))
    sizes = np.bincount(codes[codes >= 0], minlength=len(classes))
    commonest_first = np.argsort(-sizes, kind="stable")[: len(PALETTE)]
    named = np.sort(commonest_first)
    labels = drawable(classes[named], (named + 1).tolist())
    handles = [
        # Rarer classes lie on top, where commoner ones cannot hide them.
        axes.scatter(
            *points[codes == code].T,
            color=colour,
            marker=marker,
            zorder=2 - sizes[code] / len(codes),
            **style,
        )
        for code, colour, marker in zip(named, PALETTE, _MARKERS, strict=False)
    ]
    texts = labels.texts
    if (others := ~np.isin(codes, named)).any():
        handles.append(axes.scatter(*points[others].T, color=GREY, zorder=0, **style))
        texts = [*texts, "(other rows)"]
    legend = axes.legend(
        handles,
        texts,
        title="True class",
        alignment="left",
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        markerscale=(28 / style["s"]) ** 0.5,
        scatteryoffsets=[0.5],
        handletextpad=0.2,
        prop={"family": labels.fonts},
    )
    for handle in filter(None, legend.legend_handles):
        handle.set_alpha(1)
    if len(classes) > len(named):
        return f" The {len(named)} commonest of {len(classes)} classes are coloured.{labels.key}"
    return labels.key
