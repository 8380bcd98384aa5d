"""An RBM for signals and images."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.couplings import Convolution
from keras_dbn.errors import InputError, require_count
from keras_dbn.layers.energy import shaped_like
from keras_dbn.layers.rbm import RBMLayer
from keras_dbn.unit_types import Bernoulli
from keras_dbn.unit_types.pooling import MaxPooling, MeanPooling, ProbabilisticPooling


@keras.saving.register_keras_serializable(package="keras_dbn")
class ConvRBM(RBMLayer):
    """An RBM on rows of shape (length, channels) or (height, width, channels).

    Its filters and biases are the same at every position, and its unit types describe the channels
    at one position. Called as a layer, it gives a map of pooled hidden means.

    Args:
        filters, kernel_size, strides, padding: As in `Conv1D` and `Conv2D`.
        pool_size: The side of the blocks that pass up one value each. Of a block's Bernoulli units
            at most one is on (Lee et al., 2009). Other units pass up their maximum.
        pooling: With "mean", a block of any units passes up their mean instead.
        kwargs: `RBMLayer`'s other arguments.

    Example:
        >>> ConvRBM(8, 5, pool_size=2)(np.zeros((3, 28, 28, 1))).shape
        TensorShape([3, 12, 12, 8])
    """

    coupling: Convolution

    def __init__(
        self,
        filters: int,
        kernel_size: int | Sequence[int],
        *,
        strides: int | Sequence[int] = 1,
        padding: str = "valid",
        pool_size: int = 1,
        pooling: str = "max",
        **kwargs: Any,
    ) -> None:
        if "coupling" in kwargs:
            raise InputError("A ConvRBM's coupling is a Convolution. For another, use RBMLayer.")
        coupling = Convolution(kernel_size, strides, padding)
        super().__init__(require_count("filters", filters), coupling=coupling, **kwargs)
        self.pool_size = require_count("pool_size", pool_size)
        self.pooling, units = pooling, self.hidden.base()
        largest = ProbabilisticPooling if isinstance(units, Bernoulli) else MaxPooling
        if (kind := {"max": largest, "mean": MeanPooling}.get(pooling)) is None:
            raise InputError(f"`pooling` must be 'max' or 'mean', not {pooling!r}.")
        if pool_size > 1:
            self.hidden = kind(units, self.pool_size)

    def reconstruct(self, inputs: Any) -> tf.Tensor:
        """Returns the visible means after one pass to the hidden units, which are not pooled."""
        field = self.hidden_field(self.split_gaps(self.as_rows(inputs))[0])
        return shaped_like(self.visible.mean(self.visible_field(self.hidden.mean(field))), inputs)

    def for_patches(self) -> "ConvRBM":
        """Returns a new RBM like this, whose filters meet only patches that do not overlap."""
        changed = {"strides": self.coupling.kernel_size, "pool_size": 1}
        return ConvRBM.from_config(self.get_config() | changed)

    def copy_from_patches(self, patches: "ConvRBM") -> None:
        """Takes the weights of an RBM from `for_patches`, which must have ReLU hidden units.

        Here many patches cover each position. Shrinking the hidden units by the root of their
        number makes the way down an average of them.
        """
        for own, learned in zip(self.trainable_weights, patches.trainable_weights, strict=True):
            own.assign(learned)
        overlap = np.maximum(np.divide(self.kernel.shape[:-2], self.coupling.strides), 1).prod()
        for weight in self.kernel, self.hidden.base().bias:
            weight.assign(weight / overlap**0.5)

    def get_config(self) -> dict[str, Any]:
        config = super().get_config()
        config["filters"] = config.pop("units")
        del config["coupling"]
        config |= {"pool_size": self.pool_size, "pooling": self.pooling}
        return config | self.coupling.get_config()
