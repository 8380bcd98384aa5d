"""Denoising score matching (Vincent, 2011)."""

import dataclasses
import math

import keras
import tensorflow as tf

from keras_dbn.errors import InputError
from keras_dbn.noise import Key, normal_like
from keras_dbn.objectives.objective import Objective
from keras_dbn.samplers import Draw
from keras_dbn.unit_types import Gaussian


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class ScoreMatching(Objective):
    """Adds noise to a row, and asks the slope of the free energy to give that noise back.

        loss = |noise * F'(x + noise * e) - e|^2 / 2, with e standard normal

    It needs neither samples nor a normaliser. The best model is the data's density, blurred by
    the noise. It hardly learns the shares of clusters that lie far apart.

    Args:
        noise: The noise's standard deviation, in the inputs' own units.
    """

    noise: float = 0.3

    def __post_init__(self) -> None:
        if not 0 < self.noise < math.inf:
            raise InputError(f"`noise` must be a number above 0, not {self.noise!r}.")

    def losses(self, rbm: keras.Layer, key: Key, rows: tf.Tensor, draw: Draw) -> tf.Tensor:
        _, observed = rbm.split_gaps(rows)
        normal = normal_like(key, rows)
        noisy = rows + self.noise * normal
        with tf.GradientTape() as tape:
            tape.watch(noisy)
            energy = rbm.free_energy(noisy)
        errors = self.noise * tape.gradient(energy, noisy) - normal
        return tf.reduce_sum(observed * tf.square(errors), axis=1) / 2

    def complaint(self, rbm: keras.Layer) -> str | None:
        if isinstance(rbm.visible.base(), Gaussian):
            return None
        return (
            f"needs Gaussian visible units, not {type(rbm.visible).__name__}. Use GaussianRBM, or "
            "another `objective`."
        )
