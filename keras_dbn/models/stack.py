"""What a model of one RBM and a model of several have in common."""

from typing import Any

import keras
import scipy.sparse
import tensorflow as tf

from keras_dbn.layers import RBMLayer, generation
from keras_dbn.layers.energy import shaped_like
from keras_dbn.layers.gaps import fill_gaps
from keras_dbn.training.arguments import dense, rows_of


class Stack(keras.Model):
    """RBMs from the bottom up. Called on rows of any shape, it gives the top features."""

    def __init__(self, rbms: list[RBMLayer], **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.rbms = rbms
        self._add_state()
        if all(rbm.built for rbm in rbms):
            self.build((None, *rbms[0].row_shape))

    def _add_state(self) -> None:
        """Makes a subclass's own variables, which Keras refuses once the model is built."""

    def build(self, input_shape: tuple) -> None:
        for rbm in self.rbms:
            if not rbm.built:
                rbm.build(tuple(input_shape))
            input_shape = (None, *rbm.hidden.pooled_shape)

    def call(self, inputs: Any) -> tf.Tensor:
        for rbm in self.rbms:
            inputs = rbm(dense(inputs))
        return inputs

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        for rbm in self.rbms:
            input_shape = rbm.compute_output_shape(input_shape)
        return input_shape

    def predict(self, x: Any, batch_size: int | None = None, *args: Any, **kwargs: Any) -> Any:
        """Returns the top features, as `Model.predict` does, but by default in large batches."""
        x, batch_size = self._prepared(x, batch_size, args or kwargs.get("steps"))
        return super().predict(x, batch_size, *args, **kwargs)

    def reconstruct(self, inputs: Any) -> tf.Tensor:
        """Returns the means after one pass to the top and back, in the inputs' shape."""
        values = inputs
        for rbm in self.rbms:
            values = rbm.call(values)
        for rbm in reversed(self.rbms):
            values = rbm.decode(values)
        return shaped_like(values, inputs)

    def impute(self, inputs: Any, *, steps: int = 20) -> tf.Tensor:
        """Fills each gap with its mean-field estimate, and keeps the observed values."""
        bottom = self.rbms[0]
        filled = fill_gaps(self.reconstruct, bottom.visible, bottom.as_rows(inputs), steps)
        return shaped_like(filled, inputs)

    def sample(
        self,
        n: int,
        *,
        steps: int = 1000,
        initial: Any = None,
        seed: int | None = None,
        means: bool = False,
    ) -> tf.Tensor:
        """Runs Gibbs chains in the top RBM, then samples downward. See `RBMLayer.sample`."""
        return generation.sample(list(self.rbms), n, steps, initial, seed, means)

    def _prepared(self, x: Any, batch_size: int | None, may_count_steps: Any) -> tuple:
        """Returns a checked array or sparse matrix as Keras can read it, and its batch size.

        A graph cannot check the values. Anything else, such as a data set, is returned as it is.
        """
        if not (hasattr(x, "__array__") or scipy.sparse.issparse(x)):
            return x, batch_size
        rows = rows_of(x, None)
        if not self.built:
            with self.distribute_strategy.scope():
                self.build((None, *rows.source.shape[1:]))
        for values in rows.raw_chunks() if scipy.sparse.issparse(x) else [rows.source]:
            self.rbms[0].check(values)
        if batch_size is None and not may_count_steps:
            batch_size = rows.inference_batch_size
        return rows.source, batch_size
