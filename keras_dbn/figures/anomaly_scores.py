"""How anomaly scores are spread, and how well they find the true anomalies."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import auc, roc_curve

from keras_dbn.figures.style import BLUE, DASHED, GREY, INK, VERMILION, Chart, panels


def anomaly_chart(
    scores: np.ndarray, threshold: float, is_anomaly: np.ndarray | None = None
) -> Chart:
    """Returns the scores' histogram, with the ROC curve if there are rows of both kinds."""
    scores, is_anomaly = np.asarray(scores, float), np.asarray(is_anomaly, bool)
    caption = (
        f"Scores of {len(scores):,} test rows; higher is stranger. The threshold flags "
        f"{(scores > threshold).sum():,} of them."
    )
    if is_anomaly.any() and not is_anomaly.all():
        figure, (histogram, roc) = panels(2, 2, size=(3.5, 2.9))
        groups = {"Normal": scores[~is_anomaly], "Anomalous": scores[is_anomaly]}
        _plot_roc(roc, scores, is_anomaly, threshold)
    else:
        figure, (histogram,) = panels(1, 1, size=(4.8, 2.9))
        groups = {"Test rows": scores}
    edges = _bin_edges(list(groups.values()), threshold)
    _plot_histogram(histogram, groups, edges)
    histogram.axvline(threshold, label="Threshold", **DASHED)
    if scores.max() > edges[-1]:
        histogram.set_xlabel("Anomaly score (last bar: and above)")
        caption += f" The last bar includes all higher scores, up to {scores.max():.4g}."
    figure.legend(loc="outside lower center", ncols=4)
    return Chart("anomaly_scores", "Anomaly scores", caption, figure)


def _bin_edges(groups: list[np.ndarray], threshold: float) -> np.ndarray:
    """Spans the ordinary rows and the threshold, so that wild scores cannot squash the rest."""
    scores = np.concatenate(groups)
    low, high = np.quantile(groups[0], [0.25, 0.75], method="nearest")
    reach = max(high + 10 * (high - low), threshold + 0.25 * abs(threshold - low))
    marks = [scores.min(), threshold, min(scores.max(), reach)]
    return np.histogram_bin_edges(marks, bins=int(np.clip(2 * len(scores) ** 0.5, 10, 60)))


def _plot_histogram(axes: Axes, groups: dict[str, np.ndarray], edges: np.ndarray) -> None:
    for (name, scores), colour in zip(groups.items(), (BLUE, VERMILION), strict=False):
        counts, _ = np.histogram(np.minimum(scores, edges[-1]), edges)
        axes.stairs(
            counts / len(scores),
            edges,
            fill=True,
            facecolor=(colour, 0.35),
            edgecolor=colour,
            linewidth=0.9,
            label=f"{name} ({len(scores):,})",
        )
    axes.set_xlabel("Anomaly score")
    axes.set_ylabel("Share of the group's rows" if len(groups) > 1 else "Share of rows")
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])


def _plot_roc(axes: Axes, scores: np.ndarray, is_anomaly: np.ndarray, threshold: float) -> None:
    false_alarms, found, _ = roc_curve(is_anomaly, np.nan_to_num(scores))
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
    axes.plot(false_alarms, found, color=INK)
    area = f"ROC area {auc(false_alarms, found):.3f}"
    axes.text(0.97, 0.05, area, ha="right", transform=axes.transAxes)
    flagged = scores > threshold
    point = flagged[~is_anomaly].mean(), flagged[is_anomaly].mean()
    axes.plot(*point, "o", color=INK, markerfacecolor="white", label="At the threshold")
    axes.set(xlabel="Normal rows flagged (false alarms)", ylabel="Anomalous rows flagged")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
