"""An RBM on the rows of a sparse matrix of codes, and what it predicts."""

from collections.abc import Callable, Iterator
from typing import Any

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_dbn.layers import RBMLayer
from keras_dbn.recommender.plans import BATCH_CELLS, INTERACTIONS
from keras_dbn.recommender.scale import Scale, seen
from keras_dbn.training import Rows
from keras_dbn.unit_types import Bernoulli, Categorical


class Machine:
    """The RBM of one stage.

    Attributes:
        codes: Its training rows.
        levels: The number of visible units for each column.
        rbm: The layer, after `build`.
    """

    def __init__(self, stage: str, codes: scipy.sparse.csr_array, scale: Scale) -> None:
        self.stage, self.codes, self.scale = stage, codes, scale
        self.levels = 1 if stage == INTERACTIONS or scale.is_binary else len(scale)

    def build(self, hidden_units: int, **layer_arguments: Any) -> None:
        """Makes the layer, in the current `tf.distribute` scope."""
        columns = self.codes.shape[1]
        self.rbm = RBMLayer(
            hidden_units,
            visible=Bernoulli() if self.levels == 1 else Categorical([self.levels] * columns),
            centered=False,
            name=self.stage,
            **layer_arguments,
        )
        self.rbm.build((None, columns * self.levels))

    @property
    def weights(self) -> dict[str, keras.Variable]:
        rbm = self.rbm
        return {"kernel": rbm.kernel, "visible": rbm.visible.bias, "hidden": rbm.hidden.bias}

    def training_rows(self) -> Rows:
        """Returns the rows, which become visible units one batch at a time."""
        if self.stage == INTERACTIONS:
            return Rows(self.codes, transform=seen)
        return Rows(self.codes, transform=self.scale.visible, has_gaps=True)

    def base_logits(self) -> np.ndarray:
        """Returns the visible bias that gives each column's smoothed frequencies."""
        (rows, columns), column = self.codes.shape, self.codes.indices
        if self.stage == INTERACTIONS:
            times = np.bincount(column, minlength=columns)
            return np.log((times + 0.5) / (rows - times + 0.5), dtype=np.float32)
        size = len(self.scale)
        counts = np.bincount(column * size + self.codes.data - 1, minlength=columns * size)
        counts = counts.reshape(columns, size)
        by_level = np.maximum(counts.sum(axis=0), 1)  # The blend may hold a level's only rating.
        # Heavy smoothing leaves a column's own level to the weights, which the decay holds back.
        smoothed = counts + 100 * by_level / by_level.sum()
        logits = np.log(smoothed / smoothed.sum(axis=1, keepdims=True), dtype=np.float32)
        return logits[:, 1] - logits[:, 0] if self.scale.is_binary else logits.ravel()

    def ratings(self, codes: tf.Tensor) -> tf.Tensor:
        """Returns the expected rating in each column, given dense rows of codes."""
        field = self._reflected(self.scale.visible(codes, gap=0.0))
        return self.scale.expected(self.rbm.visible.mean(field))

    def logits(self, codes: tf.Tensor) -> tf.Tensor:
        """Returns the log-odds of an interaction in each column, given dense rows of codes."""
        return self.rbm.visible.total_input(self._reflected(seen(codes)))

    def batches(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Yields where each batch starts in `rows`, and its dense codes. Row -1 is empty."""
        size = max(1, BATCH_CELLS // 4 // (self.codes.shape[1] * max(1, len(self.scale))))
        for start in range(0, len(rows), size):
            batch = rows[start : start + size]
            yield start, self.codes[batch].toarray() * (batch >= 0)[:, None]

    def at(self, function: Callable, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """Returns what a function of dense rows of codes gives in these cells."""
        rows, place = np.unique(row, return_inverse=True)
        values = np.empty(len(row))
        for start, codes in self.batches(rows):
            cells = np.flatnonzero((start <= place) & (place < start + len(codes)))
            values[cells] = function(codes).numpy()[place[cells] - start, column[cells]]
        return values

    def _reflected(self, visible: tf.Tensor) -> tf.Tensor:
        return self.rbm.visible_field(self.rbm.hidden.mean(self.rbm.hidden_field(visible)))
