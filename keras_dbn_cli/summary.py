"""What `train` prints when it has finished."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_dbn.runs.comparison import warnings_of
from keras_dbn.runs.results import Results

_MOST_CLASS_LINES = 20


def summary(results: Results, export: Path, run_dir: Path, shown: Sequence[str]) -> Iterator[str]:
    """Yields the lines. `shown` are the notes that were printed before training."""
    yield ""
    yield from (note for note in results.notes if note not in shown)
    yield from _figures(results.metrics)
    yield from (f"Warning: {warning}" for warning in warnings_of(results))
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
    baselines = {name: value for name, value in metrics.items() if name.startswith("baseline_")}
    ours = [name for name in metrics if name not in baselines]
    names = [name for name in ours if name.startswith("test_") or name.endswith("_at_10")]
    names = names or [name for name in ours if name.startswith(("train_", "validation_"))]
    for name in names:
        measure = "_" + name.removeprefix("test_")
        rivals = ", ".join(
            f"{rival.removeprefix('baseline_').removesuffix(measure)} {value:.4g}"
            for rival, value in baselines.items()
            if rival.endswith(measure)
        )
        line = f"{name:<{max(map(len, names))}}  {metrics[name]:<8.5g}"
        yield f"{line}  (baselines: {rivals})" if rivals else line.rstrip()
