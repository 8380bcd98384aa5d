"""Modelling rows as they are: features, samples, likelihoods and anomalies."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from sklearn import metrics

from keras_dbn import figures
from keras_dbn.columns import is_labelled
from keras_dbn.encoding import Classes
from keras_dbn.encoding.target_kinds import holds_classes
from keras_dbn.evaluation.likelihood import log_likelihoods, why_no_likelihood
from keras_dbn.serving import Signature, Tensors
from keras_dbn.tasks.alarm import alarm_outputs
from keras_dbn.tasks.drawing import drawing_schema, drawing_signatures
from keras_dbn.tasks.filling import filling_signatures
from keras_dbn.tasks.neighbours import neighbour_distances
from keras_dbn.tasks.task import Fitted, Measures, Sample, Sizes, reconstructions
from keras_dbn.tasks.without_targets import Rebuilding
from keras_dbn.training import Rows
from keras_dbn_settings import Finetuning, Recommending, Settings, names_in

_MOST_LIKELIHOOD_ROWS = 10_000
_MOST_OVERFITTED_ROWS = 10_000


class Unsupervised(Rebuilding):
    name = "unsupervised"
    title = "Unsupervised model"
    unused_settings = names_in(Finetuning, Recommending)
    test_outputs = ("anomaly_score", "is_anomaly", "anomaly_reason")
    baseline_titles = {"neighbours": "Distance to the fifth neighbour"} | Rebuilding.baseline_titles
    is_finetuned = False

    def hidden_units(self, sizes: Sizes) -> tuple[int, ...]:
        narrow = int(np.clip(4 * sizes.encoder.width, 16, 256 if _is_discrete(sizes) else 128))
        return (sizes.usual_width if sizes.is_image_like else narrow,)

    def defaults(self, settings: Settings, sizes: Sizes) -> dict[str, Any]:
        is_large = sizes.encoder.width * settings.hidden_units[0] > 50_000
        may_overfit = _is_discrete(sizes) and sizes.rows < _MOST_OVERFITTED_ROWS
        is_tried = may_overfit and sizes.validation_rows >= 20 and not settings.pretrain_epochs
        return {
            "pretrain_optimizer": "adam",
            "pretrain_schedule": "linear",
            "pretrain_rate": None if is_large or settings.pretrain_optimizer == "sgd" else 0.01,
            "pretrain_epochs": sizes.epochs(8000 if is_large else 30_000, least=2, most=200),
            "gibbs_steps": 5 if is_large else 20,
            "weight_decay": None if is_tried else max(1e-5, 0.5 / sizes.rows),
            "finetune_epochs": 0,
        }

    def notes(self, settings: Settings, is_pretrained: bool) -> list[str]:
        if is_pretrained or any(settings.pretrain_epochs):
            return []
        return ["With `pretrain_epochs=0` nothing is trained: the features are random."]

    def hidden_layers(self, fitted: Fitted, depth: int) -> list[keras.Layer]:
        return fitted.dbn.feature_layers(depth)

    def outputs(self, fitted: Fitted, inputs: Tensors, visible: tf.Tensor) -> Tensors:
        return super().outputs(fitted, inputs, visible) | alarm_outputs(fitted, inputs, visible)

    def signatures(self, fitted: Fitted) -> dict[str, Signature]:
        return filling_signatures(fitted) | drawing_signatures(fitted)

    def schema(self, fitted: Fitted) -> dict[str, Any]:
        return {"alarm": dataclasses.asdict(fitted.alarm)} | drawing_schema(fitted)

    def measures(self, fitted: Fitted, sample: Sample) -> Measures:
        found = super().measures(fitted, sample)
        if "is_anomaly" not in sample.outputs:
            return found
        flagged, truth = sample.outputs["is_anomaly"], true_anomalies(sample.training_y, sample.y)
        if truth is None:
            return found | {"false_alarm_rate": flagged.mean()}
        has_label = is_labelled(sample.y)
        if not truth[has_label].all():
            scores = sample.outputs["anomaly_score"][has_label]
            found["roc_auc"] = metrics.roc_auc_score(truth[has_label], scores)
            found["false_alarm_rate"] = flagged[has_label & ~truth].mean()
        return found | {"detection_rate": flagged[truth].mean()}

    def baselines(self, fitted: Fitted, x: np.ndarray, y: Any, test: Sample) -> dict[str, Measures]:
        found = super().baselines(fitted, x, y, test)
        truth = true_anomalies(test.training_y, test.y)
        if truth is None:
            return found
        rows = np.flatnonzero(is_labelled(test.y))
        if not truth[rows].all():
            distances = neighbour_distances(x, test.visible.subset(rows))
            found["neighbours"] = {"roc_auc": metrics.roc_auc_score(truth[rows], distances)}
        return found

    def held_out_measures(
        self, fitted: Fitted, parts: dict[str, Rows], settings: Settings
    ) -> dict[str, Measures]:
        """Returns the likelihood of each part whose rows are states of the model."""
        steps, rbms = settings.likelihood_steps, list(fitted.dbn.rbms)
        if not steps or why_no_likelihood(rbms):
            return {}
        states = {}
        for part, rows in parts.items():
            x = np.asarray(rows.sample(_MOST_LIKELIHOOD_ROWS))
            flat = x.reshape(len(x), -1)
            if not np.isnan(x).any() and not rbms[0].visible.complaint(flat, as_states=True):
                states[part] = x
        if not states:
            return {}
        estimates = log_likelihoods(fitted.dbn, list(states.values()), steps, settings.seed)
        return {
            part: {
                "log_likelihood": value,
                "log_likelihood_reverse": reverse,
                "log_likelihood_standard_error": error,
            }
            for part, (value, error, reverse) in zip(states, estimates, strict=True)
        }

    def charts(self, fitted: Fitted, test: Sample) -> Iterator[figures.Chart]:
        truth = true_anomalies(test.training_y, test.y)
        yield figures.anomaly_chart(test.outputs["anomaly_score"], fitted.alarm.threshold, truth)
        yield from super().charts(fitted, test)

    def image_charts(self, fitted: Fitted, visible: tf.Tensor) -> Iterator[figures.Chart]:
        samples = fitted.dbn.sample(100, steps=2000, seed=0, means=True)
        return reconstructions(
            fitted, visible, fitted.dbn.reconstruct, "the stack of RBMs", samples
        )


def _is_discrete(sizes: Sizes) -> bool:
    """Whether rows are yes/no values and categories, and no pictures."""
    encoder = sizes.encoder
    return encoder.is_binary and not encoder.unit_type().unbounded and not sizes.is_image_like


def true_anomalies(y: np.ndarray | None, test_y: np.ndarray | None) -> np.ndarray | None:
    """Marks test rows whose label training never saw, or else the rarer of two labels."""
    if test_y is None or not is_labelled(test_y).any():
        return None
    reference = y if y is not None and is_labelled(y).any() else test_y
    if not holds_classes(reference)[0] or reference.size > len(reference):
        return None
    classes = Classes.fit(reference)
    codes = classes.encode(test_y)
    truth = (codes < 0) & is_labelled(test_y)
    if not truth.any() and len(classes.values) == 2:
        known = classes.encode(reference)
        truth = codes == np.bincount(known[known >= 0]).argmin()
    return truth if truth.any() and len(classes.values) <= 100 else None
