"""RBMs with the usual visible units."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_dbn.errors import InputError
from keras_dbn.layers.rbm import RBMLayer
from keras_dbn.unit_types import Categorical, Gaussian


@keras.saving.register_keras_serializable(package="keras_dbn")
class BernoulliRBM(RBMLayer):
    """An RBM for inputs in [0, 1]. It takes `RBMLayer`'s arguments."""


@keras.saving.register_keras_serializable(package="keras_dbn")
class GaussianRBM(RBMLayer):
    """An RBM for standardised real inputs, with a learned scale for each.

    It takes `RBMLayer`'s arguments; `visible=Gaussian()` keeps the scales at 1.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        if kwargs.get("visible") is None:
            kwargs["visible"] = Gaussian(learn_scale=True)
        super().__init__(units, **kwargs)


@keras.saving.register_keras_serializable(package="keras_dbn")
class CategoricalRBM(RBMLayer):
    """An RBM for one-hot groups of the given `sizes`. It takes `RBMLayer`'s other arguments."""

    def __init__(self, units: int, sizes: Sequence[int] | None = None, **kwargs: Any) -> None:
        if (sizes is None) == (kwargs.get("visible") is None):
            raise InputError("CategoricalRBM needs the groups' sizes once, such as sizes=[3, 5].")
        if sizes is not None:
            kwargs["visible"] = Categorical(sizes)
        super().__init__(units, **kwargs)
