"""The likelihood, with samples in place of the model's expectation."""

import dataclasses

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.objectives.objective import Objective
from keras_dbn.samplers import Draw


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class Likelihood(Objective):
    """The data's free energy minus that of the sampler's draws: CD, PCD or tempering.

    If the draws are exact, its gradient is that of the negative log-likelihood.
    """

    needs_samples = True

    def losses(self, rbm: keras.Layer, key: noise.Key, rows: tf.Tensor, draw: Draw) -> tf.Tensor:
        positive = rbm.free_energy(rows)
        if draw.positive_hidden is not None:  # The joint energy is F(v) - log p(h | v).
            field = rbm.hidden_field(rbm.split_gaps(rows)[0])
            positive -= rbm.hidden.log_probability(draw.positive_hidden, field)
        if draw.state is not None:
            return positive - tf.reduce_mean(rbm.free_energy(draw.visible))
        # Each row has a chain of its own, which has the row's gaps.
        return positive - rbm.free_energy(tf.where(rbm.visible.missing(rows), rows, draw.visible))
