"""The fields of `Findings` that come from a fitted network."""

from typing import Any

import numpy as np
import pandas as pd

from keras_dbn import data, pictures
from keras_dbn.columns import is_labelled
from keras_dbn.pipeline import FittedModel
from keras_dbn.pipeline.scoring import Scores
from keras_dbn.pipeline.splitting import SUPERVISED
from keras_dbn.pipeline.visible import encode, take


def history_frame(histories: dict[str, dict[str, list[float]]]) -> pd.DataFrame:
    """Returns a row for each epoch of each stage."""
    rows = [
        {"stage": stage, "epoch": epoch, **dict(zip(history, values, strict=True))}
        for stage, history in histories.items()
        for epoch, values in enumerate(zip(*history.values(), strict=True), 1)
    ]
    frame = pd.DataFrame(rows, columns=None if rows else ["stage", "epoch"])
    return frame.drop(columns="learning_rate", errors="ignore")


def on_test_rows(fitted: FittedModel, test: data.Examples, scores: Scores) -> dict[str, Any]:
    """Returns the test rows' truth, answers and features. Supervised tasks need a row's label."""
    rows = np.arange(test.x.shape[0])
    if fitted.task in SUPERVISED:
        rows = rows[is_labelled(test.y)]
    found: dict[str, Any] = {"per_class": scores.per_class}
    if "features" in scores.outputs:
        found["features"] = scores.outputs["features"][rows]
    if test.y is not None and is_labelled(test.y[rows]).all():
        found |= {"truth": test.y[rows], "target_names": test.target_names or None}
    if fitted.task == "classify":
        guesses = scores.outputs["probabilities"][rows].argmax(axis=1)
        found["predicted"] = fitted.targets.decode(guesses)
    elif fitted.task == "regress":
        found["predicted"] = scores.outputs["value"][rows]
    elif fitted.alarm is not None:
        found["anomaly_scores"] = scores.outputs["anomaly_score"]
        found["anomaly_threshold"] = fitted.alarm.threshold
        found["is_true_anomaly"] = scores.is_true_anomaly
    return found


def images(fitted: FittedModel, x: Any) -> dict[str, Any]:
    """Returns filters, reconstructions of some rows of `x` and any samples, if rows are images."""
    shape: Any = fitted.encoder.image_shape
    if shape is None:
        return {}
    rows = np.unique(np.linspace(0, x.shape[0] - 1, 32).astype(int))
    inputs = encode(fitted.encoder, fitted.encoder.inputs(take(x, rows)))
    rebuilt = (fitted.model if fitted.task == "autoencode" else fitted.dbn.reconstruct)(inputs)
    batches = {"inputs": inputs, "reconstructions": rebuilt}
    if fitted.task == "unsupervised":
        batches["samples"] = fitted.dbn.sample(100, steps=2000, seed=0, means=True)
    scaled = pictures.unit_range(*map(np.asarray, batches.values()), shape=shape)
    filters = pictures.filter_images(fitted.dbn.rbms[0].kernel.numpy(), shape)
    return {"filters": filters, **dict(zip(batches, scaled, strict=True))}
