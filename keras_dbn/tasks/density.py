"""The machine that says how unlikely a row is, and which of its columns is to blame."""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.encoding.encoder import summed_into
from keras_dbn.formats import with_format, without_format
from keras_dbn.tasks.mixture import Mixtures

KNOTS = 65


@keras.saving.register_keras_serializable(package="keras_dbn")
class Density(keras.Model):
    """Three RBMs, each with its own view of the visible units. The most surprised one counts.

    In order, they see the values, the values' main axes alone, and the values' normal scores.
    Called on visible units, it gives a number above 0 that rises with the free energy.

    Args:
        width: The number of visible units.
        sizes: For each RBM, those of its hidden groups.
    """

    def __init__(self, width: int, sizes: list[list[int]], **kwargs: Any) -> None:
        super().__init__(dtype="float64", **kwargs)
        self.views = [Mixtures(width, each, name=f"view_{at}") for at, each in enumerate(sizes)]
        self.knots = self.add_weight((2, width, KNOTS), "zeros", name="knots")
        # The free energies of normal rows, which put the views on one scale.
        self.medians = self.add_weight((len(sizes),), "zeros", name="medians")
        self.spreads = self.add_weight((len(sizes),), "ones", name="spreads")
        self.built = True

    def call(self, visible: tf.Tensor) -> tf.Tensor:
        values = self.as_rows(visible)
        seen = zip(
            self.views, [values, values, interpolated(values, *tf.unstack(self.knots))], strict=True
        )
        energies = tf.stack([view.free_energy(rows) for view, rows in seen], axis=1)
        excess = tf.reduce_max((energies - self.medians) / self.spreads, axis=1)
        # Free energies grow as squared distances, whose long tail would outweigh any novelty.
        return tf.cast(tf.sqrt(tf.nn.softplus(excess)), tf.float32)

    def surprises(self, visible: tf.Tensor, columns: np.ndarray, count: int) -> tf.Tensor:
        """Returns how unexpected each of `count` columns is. `columns` has that of each unit.

        A gap, or a column with no units, gets 0.
        """
        values, (used, numbers) = self.as_rows(visible), np.unique(columns, return_inverse=True)
        surprises = summed_into(self.views[0].surprises(values, numbers), used, count)
        gaps = summed_into(tf.cast(tf.math.is_nan(values), tf.float32), columns, count)
        scaled = tf.sqrt(tf.nn.relu(surprises) / tf.cast(self.spreads[0], tf.float32))
        return tf.where(gaps > 0, 0.0, scaled)

    def as_rows(self, visible: Any) -> tf.Tensor:
        return tf.reshape(tf.cast(visible, tf.float64), (-1, self.knots.shape[1]))

    def get_config(self) -> dict[str, Any]:
        sizes = [list(view.sizes) for view in self.views]
        return with_format({"width": self.knots.shape[1], "sizes": sizes, "name": self.name})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**without_format(config, f"The stored {cls.__name__}"))


def interpolated(rows: Any, knots: Any, results: Any) -> tf.Tensor:
    """Does what `np.interp` does, for each column with its own row of `knots`. Gaps stay."""
    values = tf.transpose(rows)
    above = tf.clip_by_value(tf.searchsorted(knots, values), 1, KNOTS - 1)
    low, high, first, last = (
        tf.gather(table, at, batch_dims=1)
        for table in (knots, results)
        for at in (above - 1, above)
    )
    share = tf.clip_by_value(tf.math.divide_no_nan(values - low, high - low), 0, 1)
    return tf.where(tf.math.is_nan(rows), rows, tf.transpose(first + share * (last - first)))
