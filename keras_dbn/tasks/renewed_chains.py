"""The sampler of the machine that draws rows."""

import dataclasses
from typing import Any

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.samplers import Draw, PersistentCD
from keras_dbn.samplers.gibbs import Machine


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class RenewedChains(PersistentCD):
    """Persistent CD in which a share of the chains starts again at the data in each update.

    Chains that only persist leave a small cluster for good, and nothing is then learned of it.
    """

    share: float = 0.1

    def step(
        self, rbm: Machine, key: noise.Key, state: Any, field: tf.Tensor, observed: tf.Tensor | None
    ) -> Draw:
        rows = tf.gather(field, tf.range(state.shape[0]) % tf.shape(field)[0])
        is_renewed = noise.uniform(noise.fold(key, 0), (state.shape[0], 1)) < self.share
        state = tf.where(is_renewed, rbm.hidden.sample(noise.fold(key, 1), rows), state)
        return super().step(rbm, noise.fold(key, 2), state, field, observed)
