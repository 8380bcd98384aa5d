"""The machine that draws rows."""

import json
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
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
        centres, shares: Each cluster's mean of the hidden features, and its share of the rows.
        labels: The JSON config of an encoder for label columns, whose `bins` are the last.
        header: The names of all the columns, in their file's order.
    """

    def __init__(
        self,
        rbm: RBMLayer,
        bins: Bins,
        centres: Any,
        shares: Any,
        labels: str | None,
        header: Sequence[str],
        **kwargs: Any,
    ) -> None:
        super().__init__(rbm, bins, **kwargs)
        self.labels = encoder_from_config(json.loads(labels)) if labels else None
        self.header = tuple(header)
        self.centres, self.shares = np.float32(centres), np.float32(shares)

    def completed(self, key: noise.Key, rows: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
        """Draws the gaps. A row picks a cluster by how likely that makes the cells that it has."""
        starts = self.rbm.decode(tf.constant(self.centres))
        known = tf.cast(self.bins.shares(rows) > 0.5, rows.dtype)
        logs = tf.math.log(tf.maximum(self.bins.shares(starts), 1e-6))
        fits = tf.matmul(known, logs, transpose_b=True) + np.log(self.shares)
        gumbel = -tf.math.log(-tf.math.log(noise.uniform_like(noise.fold(key, -2), fits)))
        start = tf.gather(starts, tf.argmax(fits + gumbel, axis=1))
        return draw_gaps([self.rbm], key, rows, steps, start)

    def get_config(self) -> dict[str, Any]:
        labels = self.labels and json.dumps(self.labels.get_config())
        own = {"centres": self.centres.tolist(), "shares": self.shares.tolist()}
        return super().get_config() | own | {"labels": labels, "header": list(self.header)}
