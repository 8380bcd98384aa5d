"""Tracking the likelihood during training."""

from typing import Any

import keras

from keras_dbn.errors import require_count
from keras_dbn.evaluation import log_likelihood


class LogLikelihood(keras.callbacks.Callback):
    """Adds an RBM's `log_likelihood` and `log_likelihood_reverse` on `x` to the epoch's logs.

    Put it before the callbacks that read those. Under `DBNPretrainer` it follows the first layer,
    whose input `x` is. An epoch that it skips logs NaN, so that the history stays aligned.

    Args:
        x: Held-out rows.
        every: The number of epochs between estimates.
        steps, options: Passed to `log_likelihood`. The default is coarse, to be quick.
    """

    first_layer_only = True

    def __init__(self, x: Any, *, every: int = 1, steps: int = 1000, **options: Any) -> None:
        super().__init__()
        self.x, self.every = x, require_count("every", every)
        self.options = {"steps": steps, **options}

    def on_epoch_end(self, epoch: int, logs: dict | None = None) -> None:
        value = reverse = float("nan")
        if (epoch + 1) % self.every == 0:
            value, _, reverse = log_likelihood(self.model, self.x, **self.options)
        if logs is not None:
            logs.update(log_likelihood=value, log_likelihood_reverse=reverse)
