"""Block Gibbs sampling, at the model's own temperature and on the way to it."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

import tensorflow as tf

from keras_dbn import noise
from keras_dbn.unit_types import UnitType

State = TypeVar("State")


class Machine(Protocol):
    """What sampling needs of an RBM."""

    visible: UnitType
    hidden: UnitType

    def hidden_field(self, visible: tf.Tensor) -> tf.Tensor: ...

    def visible_field(self, hidden: tf.Tensor) -> tf.Tensor: ...


class Chains(NamedTuple):
    """A visible state in each row, the field that it sends, and a hidden state drawn from that."""

    visible: tf.Tensor
    field: tf.Tensor
    hidden: tf.Tensor

    @classmethod
    def starting_at(cls, rbm: Machine, hidden: tf.Tensor) -> "Chains":
        """Returns chains whose next sweep starts from `hidden`."""
        visible = tf.zeros((tf.shape(hidden)[0], rbm.visible.width), hidden.dtype)
        return cls(visible, tf.zeros_like(hidden), hidden)


def repeat(steps: Any, body: Callable[[tf.Tensor, State], State], state: State) -> State:
    """Applies `body(step, state)` in a loop that is traced once."""
    if isinstance(steps, int) and steps == 1:
        return body(tf.constant(0), state)

    def advance(step: tf.Tensor, old: State) -> tuple[tf.Tensor, State]:
        new = body(step, old)
        return step + 1, tf.nest.map_structure(lambda a, b: tf.ensure_shape(a, b.shape), new, old)

    return tf.while_loop(lambda step, _: step < steps, advance, (0, state))[1]


def gibbs(
    rbm: Machine, key: noise.Key, hidden: tf.Tensor, steps: int, observed: tf.Tensor | None = None
) -> Chains:
    """Runs `steps` sweeps down and up from `hidden`. Units that are not `observed` stay out."""

    def sweep(step: tf.Tensor, chains: Chains) -> Chains:
        visible = rbm.visible.sample(noise.fold(key, 2 * step), rbm.visible_field(chains.hidden))
        if observed is not None:
            visible *= observed
        field = rbm.hidden_field(visible)
        return Chains(visible, field, rbm.hidden.sample(noise.fold(key, 2 * step + 1), field))

    return repeat(steps, sweep, Chains.starting_at(rbm, hidden))


@dataclasses.dataclass
class Tempered:
    """The models between independent units (`beta` 0) and the RBM (`beta` 1).

    Each side gets `beta` times the other side's field, plus `1 - beta` times its base field.
    `beta` is a scalar, or a column with a value for each row.
    """

    rbm: Machine
    visible_base: tf.Tensor
    hidden_base: tf.Tensor

    @classmethod
    def from_uniform(cls, rbm: Machine) -> "Tempered":
        """Returns the path whose base fields cancel the biases."""
        return cls(rbm, -rbm.visible.bias / rbm.visible.scale, -rbm.hidden.bias / rbm.hidden.scale)

    def visible_field(self, hidden: tf.Tensor, beta: Any) -> tf.Tensor:
        return beta * self.rbm.visible_field(hidden) + (1 - beta) * self.visible_base

    def sample_hidden(self, key: noise.Key, field: tf.Tensor, beta: Any) -> tf.Tensor:
        return self.rbm.hidden.sample(key, self._hidden_field(field, beta))

    def sweep(self, key: noise.Key, field: tf.Tensor, beta: Any) -> tuple[tf.Tensor, tf.Tensor]:
        """Goes from the field of one visible state to the next state and its field."""
        hidden = self.sample_hidden(noise.fold(key, 0), field, beta)
        visible = self.rbm.visible.sample(noise.fold(key, 1), self.visible_field(hidden, beta))
        return visible, self.rbm.hidden_field(visible)

    def log_ratio(self, visible: tf.Tensor, field: tf.Tensor, old: Any, new: Any) -> tf.Tensor:
        """Returns how much each row's log unnormalised probability grows from `old` to `new`."""
        base = (old - new) * visible * (self.visible_base / self.rbm.visible.scale)
        return (
            tf.reduce_sum(base, axis=-1)
            + self.rbm.hidden.log_partition(self._hidden_field(field, new))
            - self.rbm.hidden.log_partition(self._hidden_field(field, old))
        )

    def _hidden_field(self, field: tf.Tensor, beta: Any) -> tf.Tensor:
        return beta * field + (1 - beta) * self.hidden_base
