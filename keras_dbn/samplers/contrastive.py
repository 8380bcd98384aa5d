"""Gibbs chains that start at the data, or go on from the last update."""

import dataclasses
from typing import Any

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import require_count
from keras_dbn.samplers.gibbs import Machine, gibbs
from keras_dbn.samplers.sampler import Draw, Sampler


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class ContrastiveDivergence(Sampler):
    """CD-k (Hinton, 2002): a chain of `steps` sweeps starts at each row of the batch.

    Args:
        steps: Gibbs sweeps for each update.
        sample_positive: Whether the positive phase uses the hidden sample that starts the chain,
            and not the hidden means. It is noisier, and breaks the symmetry of zero weights.
    """

    sample_positive: bool = False

    def step(
        self, rbm: Machine, key: noise.Key, state: Any, field: tf.Tensor, observed: tf.Tensor | None
    ) -> Draw:
        hidden = rbm.hidden.sample(noise.fold(key, 0), field)
        chains = gibbs(rbm, noise.fold(key, 1), hidden, self.steps, observed)
        return Draw(chains.visible, chains.field, None, hidden if self.sample_positive else None)


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class PersistentCD(Sampler):
    """PCD (Tieleman, 2008): the chains go on from one update to the next.

    Args:
        steps: Gibbs sweeps for each update.
        num_chains: The number of chains, whatever the batch size.
    """

    num_chains: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "num_chains", require_count("num_chains", self.num_chains))

    def state_shape(self, hidden_width: int) -> tuple[int, ...]:
        return (self.num_chains, hidden_width)

    def step(
        self, rbm: Machine, key: noise.Key, state: Any, field: tf.Tensor, observed: tf.Tensor | None
    ) -> Draw:
        return Draw(*gibbs(rbm, key, state, self.steps))
