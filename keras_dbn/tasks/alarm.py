"""How strange a row is to a model that was trained on normal rows."""

import dataclasses
import math
from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn.models import DBN
from keras_dbn.serving import Tensors
from keras_dbn.tasks.task import Fitted

DENSITY = "density"  # The job of the machine that scores rows.


@dataclasses.dataclass(frozen=True)
class Alarm:
    """The error that one normal row in twenty exceeds, and the score that flags a row."""

    usual_error: float
    threshold: float

    def score(self, error: Any, novelty: Any) -> Any:
        """Returns the error over the usual one, plus what the encoding could not show."""
        return error / self.usual_error + novelty


def calibrate(
    errors: np.ndarray, novelty: np.ndarray, rate: float, held_out: int
) -> tuple[Alarm, list[str]]:
    """Sets the threshold so that a new row like these passes it at the given rate."""
    alarm = Alarm(max(float(np.quantile(errors, 0.95)), 1e-6), 0.0)
    scores = alarm.score(errors, novelty)
    # A new row is as likely to fall into any of the n + 1 gaps between n sorted scores.
    threshold = float(np.quantile(scores, 1 - rate, method="weibull"))
    notes = []
    if not held_out:
        notes = ["No rows are held out, so the anomaly threshold is too low for new rows."]
    elif rate * (held_out + 1) < 1:
        notes = [
            f"`false_alarm_rate={rate:g}` needs {math.ceil(1 / rate) - 1} validation rows. With "
            f"{held_out}, expect a rate of {1 / (held_out + 1):.2g}."
        ]
    # The margin keeps rounding from flagging every copy of the row on the threshold.
    return dataclasses.replace(alarm, threshold=threshold * (1 + 1e-4)), notes


def alarm_outputs(fitted: Fitted, inputs: Tensors, visible: tf.Tensor) -> Tensors:
    """Returns each row's score and flag and, with a density, the column that adds most to it."""
    alarm, encoder, novelties = fitted.alarm, fitted.encoder, fitted.encoder.novelties(inputs)
    score = alarm.score(row_errors(fitted, visible), tf.reduce_sum(novelties, axis=1))
    outputs = {"anomaly_score": score, "is_anomaly": score > alarm.threshold}
    if DENSITY not in fitted.machines:
        return outputs
    names = encoder.value_names
    surprises = fitted.machines[DENSITY].surprises(visible, encoder.unit_columns, len(names))
    # In a row of gaps, nothing beats the empty name.
    by_column = tf.pad(alarm.score(surprises, novelties), [[0, 0], [1, 0]])
    return outputs | {"anomaly_reason": tf.gather(["", *names], tf.argmax(by_column, axis=1))}


def row_errors(fitted: Fitted, visible: tf.Tensor) -> tf.Tensor:
    """Returns the density's score or, without one, the stack's reconstruction error."""
    if DENSITY in fitted.machines:
        return fitted.machines[DENSITY](visible)
    return _reconstruction_errors(fitted.dbn, visible)


def _reconstruction_errors(dbn: DBN, visible: tf.Tensor) -> tf.Tensor:
    """Returns the squared reconstruction error over each row's observed units."""
    bottom = dbn.rbms[0]
    rows = bottom.as_rows(visible)
    values, observed = bottom.split_gaps(rows)
    # Gaps are filled first, or the rest of their row would be reconstructed worse.
    filled = tf.cond(tf.reduce_all(observed > 0), lambda: rows, lambda: dbn.impute(rows))
    errors = tf.square((dbn.reconstruct(filled) - values) / bottom.visible.scale)
    return tf.reduce_sum(errors * observed, axis=1)
