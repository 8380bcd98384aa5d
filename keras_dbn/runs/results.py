"""What a run came to, for its summary, its report and its tables."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from keras_dbn.figures import Chart
from keras_dbn.tasks import Task


@dataclasses.dataclass(frozen=True, eq=False)
class Results:
    """A table whose data is absent is left out.

    Attributes:
        name: The data set's name.
        metrics: The contents of metrics.json. `baseline_WHO_X` is set beside `test_X`.
        history: A row for each epoch: `stage` ("layer_1", "finetune", ...), `epoch` from 1, and
            measures such as `loss` and `val_loss`, which are NaN where a stage lacks them.
        notes: Sentences on what was decided about the data and the model.
        warnings: Sentences on why the test figures, or the model, should not be relied on.
        flags: The contents of flags.txt.
        per_class: Columns `label`, `precision`, `recall`, `f1` and `rows`.
        predictions: The contents of test_predictions.csv.
        main_measure: The one that is shown first and judged by, if it is not the usual one.
        importance: The contents of importance.csv.
        target_names: The columns that a measure by target is listed for, if they have names.
        uses_stack: False if the network started from random weights instead.
        charts: The figures. A generator draws each only as the report is written.
        figure_format: The suffix of their files.
    """

    name: str
    task: Task
    metrics: Mapping[str, Any]
    history: pd.DataFrame
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    flags: str = ""
    per_class: pd.DataFrame | None = None
    predictions: pd.DataFrame | None = None
    main_measure: str | None = None
    importance: pd.DataFrame | None = None
    target_names: Sequence[str] = ()
    charts: Iterable[Chart] = ()
    uses_stack: bool = True
    figure_format: str = "png"


def history_frame(histories: Mapping[str, Mapping[str, list[float]]]) -> pd.DataFrame:
    """Returns a row for each epoch of each stage."""
    rows = [
        {"stage": stage, "epoch": epoch, **logs}
        for stage, history in histories.items()
        for epoch, logs in enumerate(pd.DataFrame(history).to_dict("records"), 1)
    ]
    frame = pd.DataFrame(rows, columns=None if rows else ["stage", "epoch"])
    return frame.drop(columns="learning_rate", errors="ignore")
