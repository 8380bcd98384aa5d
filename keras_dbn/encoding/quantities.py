"""Regression targets, standardised and back."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd
import tensorflow as tf

from keras_dbn.columns import Column, read_columns
from keras_dbn.columns.cells import Stray
from keras_dbn.columns.labels import as_targets, labelled_targets
from keras_dbn.encoding.numbers import mean_and_spread
from keras_dbn.errors import InputError


@dataclasses.dataclass
class Quantities:
    """The mean and standard deviation of each target. Nothing is clipped."""

    means: list[float]
    spreads: list[float]

    @classmethod
    def fit(cls, y: Any) -> Self:
        """Learns from the labelled rows."""
        moments = [mean_and_spread(column) for column in as_quantities(labelled_targets(y)).T]
        return cls([mean for mean, _ in moments], [spread for _, spread in moments])

    @property
    def count(self) -> int:
        return len(self.means)

    def encode(self, y: Any) -> np.ndarray:
        """Returns float32 of shape (rows, count), with NaN for gaps."""
        matrix = as_quantities(as_targets(y))
        if matrix.shape[1] != self.count:
            raise InputError(
                f"The model has {self.count} target(s), but these have {matrix.shape[1]}. "
                "Give them as in training."
            )
        return ((matrix - self.means) / [spread or 1 for spread in self.spreads]).astype(np.float32)

    def decode(self, standardised: Any) -> tf.Tensor:
        """Returns float64 in the targets' units: (rows,) for one target, else (rows, count)."""
        matrix = tf.cast(tf.reshape(standardised, [-1, self.count]), tf.float64)
        values = matrix * np.array(self.spreads) + np.array(self.means)
        return values[:, 0] if self.count == 1 else values

    def get_config(self) -> dict[str, Any]:
        """Returns JSON values from which `targets_from_config` makes equal quantities."""
        return {"class_name": type(self).__name__, "config": dataclasses.asdict(self)}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(**fields)


def as_quantities(targets: np.ndarray) -> np.ndarray:
    """Returns a float64 column for each target."""
    cells = pd.DataFrame(targets).infer_objects().add_prefix("target ")
    try:
        return read_columns(cells, dict.fromkeys(cells, Column("number"))).values.to_numpy(float)
    except Stray as error:
        remedy = "For one column of classes, use `task='classify'`."
        raise InputError(f"{error.finding}. {remedy}") from None
