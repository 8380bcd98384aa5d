"""What an RBM needs of a sampler."""

import abc
import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import tensorflow as tf

from keras_dbn import noise
from keras_dbn.configurable import Configurable
from keras_dbn.errors import require_count
from keras_dbn.samplers.gibbs import Machine


class Draw(NamedTuple):
    """The outcome of a sampler's step."""

    visible: tf.Tensor  # The negative phase's samples.
    field: tf.Tensor  # The field that they send to the hidden side.
    state: tf.Tensor | None = None  # The next step's state.
    positive_hidden: tf.Tensor | None = None  # Replaces the hidden means in the positive phase.
    logs: Mapping[str, tf.Tensor] = {}


@dataclasses.dataclass(frozen=True)
class Sampler(Configurable, abc.ABC):
    """A pure step over a state, which the layer keeps. Subclasses are frozen dataclasses.

    Args:
        steps: Gibbs sweeps for each update.
    """

    steps: int = 1

    log_names: ClassVar[tuple[str, ...]] = ()  # The keys of `Draw.logs`.
    needs_exact_energy: ClassVar[bool] = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", require_count("steps", self.steps))

    def state_shape(self, hidden_width: int) -> tuple[int, ...] | None:
        """Returns the state's shape, chains first. It starts as zeros.

        A sampler with no state returns None, and draws one sample for each row of the batch.
        """
        return None

    @abc.abstractmethod
    def step(
        self, rbm: Machine, key: noise.Key, state: Any, field: tf.Tensor, observed: tf.Tensor | None
    ) -> Draw:
        """Draws the negative phase, given the batch's hidden field and its observed units."""
