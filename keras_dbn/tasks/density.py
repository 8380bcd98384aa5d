"""The machine that says how unlikely a row is, and which of its columns is to blame."""

from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.encoding.encoder import summed_into
from keras_dbn.formats import with_format, without_format
from keras_dbn.tasks.mixture import Mixture

KNOTS = 65


@keras.saving.register_keras_serializable(package="keras_dbn")
class Density(keras.Model):
    """Two mixtures over the encoder's units. Called on those, it adds their free energies.

    `by_value` knows how columns go together, and how far out a value lies. `by_rank` sees each
    number as its normal score, so a long tail cannot hide what happens among the usual values.

    Args:
        width: The number of visible units.
        clusters: Those of the two mixtures.
    """

    def __init__(self, width: int, clusters: list[int], **kwargs: Any) -> None:
        super().__init__(dtype="float64", **kwargs)
        self.by_value = Mixture(width, clusters[0], name="by_value")
        self.by_rank = Mixture(width, clusters[1], name="by_rank")
        self.knots = self.add_weight((2, width, KNOTS), "zeros", name="knots")
        self.built = True

    def call(self, visible: tf.Tensor) -> tf.Tensor:
        values = self.as_rows(visible)
        ranks = interpolated(values, *tf.unstack(self.knots))
        energy = self.by_value.free_energy(values) + self.by_rank.free_energy(ranks)
        return tf.cast(energy, tf.float32)

    def surprises(self, visible: tf.Tensor, columns: np.ndarray, count: int) -> tf.Tensor:
        """Returns how unexpected each of `count` columns is. `columns` has that of each unit.

        A gap, or a column with no units, gets 0.
        """
        values, (used, numbers) = self.as_rows(visible), np.unique(columns, return_inverse=True)
        surprises = summed_into(self.by_value.surprises(values, numbers), used, count)
        gaps = summed_into(tf.cast(tf.math.is_nan(values), tf.float32), columns, count)
        return tf.where(gaps > 0, 0.0, surprises)

    def as_rows(self, visible: Any) -> tf.Tensor:
        return tf.reshape(tf.cast(visible, tf.float64), (-1, self.knots.shape[1]))

    def get_config(self) -> dict[str, Any]:
        clusters = [self.by_value.rbm.units, self.by_rank.rbm.units]
        return with_format({"width": self.knots.shape[1], "clusters": clusters, "name": self.name})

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
