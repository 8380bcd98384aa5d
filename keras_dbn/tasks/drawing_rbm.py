"""The machine that draws rows."""

import json
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.encoding import encoder_from_config
from keras_dbn.encoding.bins import Bins
from keras_dbn.layers import RBMLayer
from keras_dbn.layers.gaps import draw_gaps
from keras_dbn.tasks.binned_rbm import BinnedRBM


@keras.saving.register_keras_serializable(package="keras_dbn")
class DrawingRBM(BinnedRBM):
    """No Gibbs chain crosses between separate clusters, so chains start in each by its share.

    Args:
        clusters: The number of `centres`, each a mean of hidden features, and of their `shares`.
        labels: The JSON config of an encoder for label columns, whose `bins` are the last.
        header: The names of all the columns, in their file's order.
    """

    def __init__(
        self,
        rbm: RBMLayer,
        bins: Bins,
        clusters: int,
        labels: str | None,
        header: Sequence[str],
        **kwargs: Any,
    ) -> None:
        super().__init__(rbm, bins, **kwargs)
        self.labels = encoder_from_config(json.loads(labels)) if labels else None
        self.header = tuple(header)
        self.centres = self.add_weight((clusters, rbm.units), "zeros", name="centres")
        self.shares = self.add_weight((clusters,), "zeros", name="shares")

    def completed(self, key: noise.Key, rows: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
        """Draws the gaps. A row picks a cluster by how likely that makes the cells that it has."""
        starts = self.rbm.decode(self.centres)
        known = tf.cast(self.bins.shares(rows) > 0.5, rows.dtype)
        logs = tf.math.log(tf.maximum(self.bins.shares(starts), 1e-6))
        fits = tf.matmul(known, logs, transpose_b=True) + tf.math.log(self.shares)
        gumbel = -tf.math.log(-tf.math.log(noise.uniform_like(noise.fold(key, -2), fits)))
        start = tf.gather(starts, tf.argmax(fits + gumbel, axis=1))
        return draw_gaps([self.rbm], key, rows, steps, start)

    def get_config(self) -> dict[str, Any]:
        labels = self.labels and json.dumps(self.labels.get_config())
        own = {"clusters": self.shares.shape[0], "labels": labels, "header": list(self.header)}
        return super().get_config() | own
