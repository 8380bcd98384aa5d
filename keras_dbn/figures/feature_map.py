"""A two-dimensional map of the top layer's features."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from keras_dbn.figures.legends import class_labels, drawable
from keras_dbn.figures.style import (
    BLUE,
    GREY,
    MOST_POINTS,
    PALETTE,
    Chart,
    blank_figure,
    dot_style,
)

# Shapes as well as colours, so that classes stay apart in greyscale.
_MARKERS = "os^DvPX<>p"


def feature_chart(
    features: np.ndarray,
    *,
    classes: np.ndarray | None = None,
    values: np.ndarray | None = None,
    name: str = "value",
) -> Chart:
    """Returns two rows or more on their features' principal components.

    They are coloured by `classes` (labels or one-hot rows), or by the `values` of `name`.
    """
    shown = np.random.default_rng(0).permutation(len(features))[:MOST_POINTS]
    figure = blank_figure(4.8, 4.2)
    axes = figure.add_subplot()
    points, placing = _place(axes, np.asarray(features)[shown], shown)
    caption = f"{len(shown):,} test rows, placed by {placing}."
    if classes is not None:
        codes, distinct = pd.factorize(class_labels(classes), sort=True)
        caption += _colour_by_class(axes, points, codes[shown], distinct)
    elif values is not None:
        caption += _colour_by_value(axes, points, np.asarray(values, float)[shown], name)
    else:
        axes.scatter(*points.T, color=BLUE, **dot_style(len(points)))
    axes.locator_params(nbins=5)
    return Chart("feature_map", "Map of the features", caption, figure)


def _place(axes: Axes, features: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, str]:
    """Labels the axes, and returns the points with a phrase that says what they are."""
    if features.shape[1] == 1:
        axes.set(xlabel="Top feature (activation)", ylabel="Test row")
        axes.locator_params(axis="y", integer=True)
        return np.column_stack([features, rows + 1]), "the top layer's one feature"
    if features.shape[1] == 2:
        axes.set(xlabel="Top feature 1 (activation)", ylabel="Top feature 2 (activation)")
        return features, "the top layer's two features"
    pca = PCA(2, svd_solver="randomized", iterated_power=4, random_state=0)
    # One thread, or NumPy's and SciPy's spin while the others work. Equal rows give 0 / 0.
    with threadpool_limits(1), np.errstate(invalid="ignore"):
        points = pca.fit_transform(features.astype(float))
    shares = np.nan_to_num(pca.explained_variance_ratio_)
    axes.set_xlabel(f"Principal component 1 ({shares[0]:.0%} of variance)")
    axes.set_ylabel(f"Principal component 2 ({shares[1]:.0%} of variance)")
    placing = f"the first two principal components of the top layer's {features.shape[1]} features"
    return points, placing


def _colour_by_value(axes: Axes, points: np.ndarray, values: np.ndarray, name: str) -> str:
    labels = drawable([name])
    dots = axes.scatter(points[:, 0], points[:, 1], c=values, **dot_style(len(points)))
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
