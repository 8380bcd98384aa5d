"""What a run found, as plain data for its figures and its report."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


@dataclasses.dataclass(frozen=True, eq=False)
class Findings:
    """Everything that a report shows. A figure or table whose data is absent is left out.

    Attributes:
        name: The data set's name.
        task: "classify", "regress", "autoencode", "unsupervised" or "recommend".
        metrics: The contents of metrics.json. `baseline_WHO_X` is set beside `test_X`.
        history: A row for each epoch: `stage` ("layer_1", "finetune", ...), `epoch` from 1, and
            measures such as `loss` and `val_loss`, which are NaN where a stage lacks them.
        notes: Sentences on what was decided about the data and the model.
        warnings: Sentences on why the test figures, or the model, should not be relied on.
        flags: The contents of flags.txt.
        loss: Keras's name for the loss of fine-tuning.
        like_threshold: If given, `predicted` is the probability of a rating at least this high.
        truth: The test rows' labels (or one-hot rows), values (n,) or (n, targets), or ratings.
        predicted: The model's answers, in the same form as `truth`.
        target_names: A name for each column of `truth`.
        per_class: Columns `label`, `precision`, `recall`, `f1` and `rows`.
        features: The test rows' top features, (n, units).
        anomaly_scores: A score for each test row; higher is stranger.
        anomaly_threshold: The score above which a row is flagged.
        is_true_anomaly: Which test rows really are anomalies.
        filters, inputs, reconstructions, samples: Images, (n, height, width, channels) in [0, 1].
    """

    name: str
    task: str
    metrics: Mapping[str, Any]
    history: pd.DataFrame
    notes: Sequence[str] = ()
    flags: str = ""
    warnings: Sequence[str] = ()
    loss: str | None = None
    like_threshold: float | None = None
    truth: np.ndarray | None = None
    predicted: np.ndarray | None = None
    target_names: Sequence[str] | None = None
    per_class: pd.DataFrame | None = None
    features: np.ndarray | None = None
    anomaly_scores: np.ndarray | None = None
    anomaly_threshold: float | None = None
    is_true_anomaly: np.ndarray | None = None
    filters: np.ndarray | None = None
    inputs: np.ndarray | None = None
    reconstructions: np.ndarray | None = None
    samples: np.ndarray | None = None
