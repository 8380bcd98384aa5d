"""What an RBM needs of an objective."""

import abc
from typing import ClassVar

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.configurable import Configurable
from keras_dbn.samplers import Draw


class Objective(Configurable, abc.ABC):
    """A loss whose gradient, by autodiff, is the update. Subclasses are frozen dataclasses.

    The layer weighs the rows, and adds sparsity, regularizers and centring.
    """

    needs_samples: ClassVar[bool] = False  # Whether the sampler runs.

    @abc.abstractmethod
    def losses(self, rbm: keras.Layer, key: noise.Key, rows: tf.Tensor, draw: Draw) -> tf.Tensor:
        """Returns a loss for each flat row, in which NaN marks a gap.

        `draw` is the sampler's, with no gradient. Without `needs_samples` it is empty.
        """

    def complaint(self, rbm: keras.Layer) -> str | None:
        """Says why it cannot train this unbuilt RBM, as a phrase that follows its own name."""
        return None
