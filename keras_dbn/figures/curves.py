"""Learning curves, with a panel for each stage and measure."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from keras_dbn.figures.style import BLUE, VERMILION, Chart, panels
from keras_dbn.stage_titles import stage_title

_AXIS_LABELS = {
    "loss": "Reconstruction error\n(squared, per unit)",
    "accuracy": "Accuracy (share of rows)",
    "log_likelihood": "Log-likelihood\n(nats per row)",
    "pseudo_log_likelihood": "Pseudo-log-likelihood\n(nats)",
    "mean_absolute_error": "Like error\n(mean absolute)",
    "swap_rate": "Swaps accepted (share)",
}
_LINES_BY_PREFIX: dict[str, dict] = {
    "": {"label": "Training", "color": BLUE, "marker": "o"},
    "val_": {"label": "Validation", "color": VERMILION, "marker": "s", "linestyle": "--"},
}
_MOST_MARKERS = 20


def rbm_curves(history: pd.DataFrame) -> Chart:
    """Returns the RBMs' curves, from rows of `stage`, `epoch` and that epoch's measures."""
    caption = (
        "Each RBM by epoch. Reconstruction error is measured on an RBM's own inputs, so it does "
        "not compare between them, and a lower error need not mean a better model."
    )
    return Chart("rbm_curves", "Training the RBMs", caption, _figure(history, _AXIS_LABELS))


def finetuning_curves(history: pd.DataFrame, loss: str | None, each: str) -> Chart:
    """Returns a network's curves. `loss` is Keras's name for it, and a mean over `each`."""
    caption = (
        "The whole network by epoch. Training figures are averaged over the epoch, with any "
        "dropout, noise or margin switched on."
    )
    loss_label = {
        "crossentropy": "Cross-entropy (nats per row)",
        "binary_crossentropy": f"Cross-entropy\n(nats per {each})",
        "mean_squared_error": f"Squared error\n(per {each})",
    }.get(str(loss), "Loss")
    figure = _figure(history, _AXIS_LABELS | {"loss": loss_label})
    return Chart("finetuning_curves", "Fine-tuning", caption, figure)


def _figure(history: pd.DataFrame, axis_labels: dict[str, str]) -> Figure:
    stages = {
        str(stage): rows.set_index("epoch").select_dtypes("number").dropna(axis=1, how="all")
        for stage, rows in history.groupby("stage", sort=False)
    }
    measures = dict.fromkeys(["loss", *(name.removeprefix("val_") for name in history)])
    shown = [
        (stage, measure)
        for measure in measures
        for stage, rows in stages.items()
        if measure in rows or f"val_{measure}" in rows
    ]
    columns = len(stages) if 2 <= len(stages) <= 4 else min(len(shown), 3)
    figure, grid = panels(len(shown), columns, size=(2.5, 2.1) if columns > 2 else (3.3, 2.3))
    for axes, (stage, measure) in zip(grid, shown, strict=True):
        _plot(axes, stages[stage], measure)
        axes.set_title(stage_title(stage))
        axes.set_ylabel(axis_labels.get(measure, measure.replace("_", " ").capitalize()))
    lines = {line.get_label(): line for axes in grid for line in axes.lines}
    figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=2)
    return figure


def _plot(axes: Axes, rows: pd.DataFrame, measure: str) -> None:
    for prefix, line in _LINES_BY_PREFIX.items():
        if prefix + measure in rows:
            values = rows[prefix + measure].dropna()
            axes.plot(values, markersize=2.8 if len(values) <= _MOST_MARKERS else 0, **line)
    axes.set_xlabel("Epoch")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    axes.locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10])
