"""What `train` prints when it has finished."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from keras_dbn.runs.comparison import (
    against_trees,
    compare,
    each_rival_once,
    keys_by_measure,
    warnings_of,
)
from keras_dbn.runs.results import Results

_MOST_CLASS_LINES = 20
_MOST_COLUMNS = 5


def summary(results: Results, export: Path, run_dir: Path, shown: Sequence[str]) -> Iterator[str]:
    """Yields the lines. `shown` are the notes that were printed before training."""
    yield ""
    yield from (note for note in results.notes if note not in shown)
    yield from _figures(each_rival_once(results.metrics))
    yield from against_trees(compare(results))
    yield from _folds(results.metrics)
    yield from (f"Warning: {warning}" for warning in warnings_of(results))
    if results.importance is not None:
        columns = results.importance.query("importance > 2 * spread")["column"].head(_MOST_COLUMNS)
        if len(columns):
            yield f"\nThe columns that matter most: {', '.join(map(repr, columns))}."
    classes = results.per_class
    if classes is not None and classes["rows"].max() > 2 * classes["rows"].min():
        yield "\nThe classes are imbalanced. The smallest first:"
        smallest = classes.sort_values("rows").head(_MOST_CLASS_LINES)
        yield smallest.to_string(index=False, float_format="{:.3f}".format)
    yield f"\nRun folder:  {run_dir}"
    yield f"Report:      {run_dir / 'report.html'}"
    yield f"Curves:      tensorboard --logdir {shlex.quote(str(run_dir / 'logs'))}"
    yield f"Export:      {export}"


def _figures(metrics: Mapping[str, Any]) -> Iterator[str]:
    """Yields each test figure beside its baselines, or with no test data, those of training."""
    ours = [name for name in metrics if not name.startswith("baseline_")]
    ours = [name for name in ours if not name.endswith("_by_step")]  # The report draws those.
    names = [name for name in ours if name.startswith("test_") or name.endswith("_at_10")]
    names = names or [name for name in ours if name.startswith(("train_", "validation_"))]
    keys = keys_by_measure(metrics, [name.removeprefix("test_") for name in names])
    for name, by_model in zip(names, keys.values(), strict=True):
        rivals = ", ".join(
            f"{who} {_written(metrics[key], 4)}" for who, key in by_model.items() if key != name
        )
        line = f"{name:<{max(map(len, names))}}  {_written(metrics[name], 5):<8}"
        yield f"{line}  (baselines: {rivals})" if rivals else line.rstrip()


def _folds(metrics: Mapping[str, Any]) -> Iterator[str]:
    means = (key for key in metrics if key.startswith("cv_") and key.endswith("_mean"))
    if names := [key.removesuffix("_mean") for key in means]:
        yield f"\nOver {metrics['cv_folds']} folds, the mean and the standard deviation:"
    for name in names:
        mean, deviation = _written(metrics[f"{name}_mean"], 5), _written(metrics[f"{name}_std"], 4)
        yield f"{name:<{max(map(len, names))}}  {mean:<8}  +/- {deviation}"


def _written(value: float | list[float], digits: int) -> str:
    return " / ".join(f"{each:.{digits}g}" for each in np.ravel(value))
