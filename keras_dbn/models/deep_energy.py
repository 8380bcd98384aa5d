"""The energy of a deep Boltzmann machine, with its mean field and its Gibbs sweep."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.layers import RBMLayer
from keras_dbn.samplers.gibbs import repeat
from keras_dbn.unit_types import Bernoulli, Mixed, UnitType

States = list[tf.Tensor]  # Flat rows for each layer. The visible one has the depth 0.


@dataclasses.dataclass(frozen=True)
class DeepEnergy:
    """The sum of a stack's energies. A layer between two RBMs has a bias in each."""

    rbms: list[RBMLayer]

    @property
    def sides(self) -> list[UnitType]:
        return [self.rbms[0].visible, *(rbm.hidden for rbm in self.rbms)]

    def __call__(self, states: States) -> tf.Tensor:
        """Returns each row's energy. Of a layer's two biases, the lower RBM's has the gradient."""
        total = self.rbms[0].visible.energy(states[0])
        for depth, rbm in enumerate(self.rbms):
            total += rbm.hidden.coupled_energy(states[depth + 1], rbm.hidden_field(states[depth]))
            if depth:
                total += tf.stop_gradient(rbm.visible.energy(states[depth]))
        return total

    def field(self, states: Sequence, depth: int) -> tf.Tensor:
        """Returns what a layer's neighbours send it."""
        if not depth:
            return self.rbms[0].visible_field(states[1])
        return self.rbms[depth - 1].hidden_field(states[depth - 1]) + self.from_above(states, depth)

    def from_above(self, states: Sequence, depth: int) -> Any:
        """Returns what the RBM above a hidden layer adds to its input."""
        if depth == len(self.rbms):
            return 0.0
        rbm = self.rbms[depth]
        return rbm.visible.total_input(rbm.visible_field(states[depth + 1]))

    def mean_field(self, visible: tf.Tensor, start: Sequence, steps: int) -> States:
        """Updates the hidden layers in turn, from one row of each. No update lowers the bound."""
        from_data = self.rbms[0].hidden_field(visible)

        def sweep(_: tf.Tensor, hidden: States) -> States:
            return self._settled([visible, *hidden], from_data)[1:]

        return [visible, *repeat(steps, sweep, _for_each_row(start[1:], visible))]

    def filled(self, rows: tf.Tensor, start: Sequence, steps: int) -> tf.Tensor:
        """Returns the rows after a mean field in which their gaps take part."""
        bottom = self.rbms[0]
        missing = bottom.visible.missing(rows)

        def sweep(_: tf.Tensor, states: States) -> States:
            _, *hidden = self._settled(states, bottom.hidden_field(states[0]))
            return [tf.where(missing, bottom.decode(hidden[0]), rows), *hidden]

        states = [tf.where(missing, start[0], rows), *_for_each_row(start[1:], rows)]
        return repeat(tf.where(tf.reduce_any(missing), steps, 0), sweep, states)[0]

    def _settled(self, states: States, from_data: tf.Tensor) -> States:
        states = list(states)
        states[1] = self.sides[1].mean(from_data + self.from_above(states, 1))
        for depth in range(2, len(states)):
            states[depth] = self.sides[depth].mean(self.field(states, depth))
        return states

    def gibbs_sweep(
        self, key: noise.Key, states: States, beta: Any = None, clamped: tf.Tensor | None = None
    ) -> States:
        """Draws each layer in turn. `beta` 0 is pure noise; of `clamped`, only gaps are drawn."""
        states = list(states)
        for depth, side in enumerate(self.sides):
            field = self.field(states, depth)
            if beta is not None:
                field = beta * field - (1 - beta) * side.bias / side.scale
            states[depth] = side.sample(noise.fold(key, depth), field)
            if clamped is not None and not depth:
                states[0] = tf.where(side.missing(clamped), states[0], clamped)
        return states

    def shifts(self, centres: Sequence) -> list[tf.Tensor]:
        """Returns what the kernels add to each layer's bias when its neighbours are at `centres`.

        The products are never narrow, because an update takes the difference of two results.
        """
        fields: list[Any] = [0.0] * len(centres)
        for depth, rbm in enumerate(self.rbms):
            kernel, shape = tf.convert_to_tensor(rbm.kernel), tuple(rbm.row_shape)
            fields[depth + 1] += rbm.coupling.up(centres[depth] / rbm.visible.scale, kernel, shape)
            fields[depth] += rbm.coupling.down(centres[depth + 1], kernel, shape)
        return [field[0] * side.scale for field, side in zip(fields, self.sides, strict=True)]

    def as_rbm(self) -> RBMLayer:
        """Returns an RBM of the same energy: even layers are visible, and odd ones hidden."""
        sides, own = self.sides, self.rbms[0].visible
        evens, odds = [side.width for side in sides[::2]], [side.width for side in sides[1::2]]
        parts = [(own.from_config(own.get_config()), own.width), (Bernoulli(), sum(evens[1:]))]
        rbm = RBMLayer(sum(odds), visible=Mixed(parts), seed=0, dtype=self.rbms[0].dtype)
        rbm.build((None, sum(evens)))
        blocks = [[np.zeros((even, odd)) for odd in odds] for even in evens]
        biases = [side.bias.numpy() for side in sides]
        for depth, each in enumerate(self.rbms):
            kernel = each.kernel.numpy()
            blocks[(depth + 1) // 2][depth // 2] = kernel.T if depth % 2 else kernel
            if depth:
                biases[depth] = biases[depth] + each.visible.bias.numpy()
        rbm.kernel.assign(np.block(blocks))
        # A side's bias comes before any scales.
        rbm.visible.set_weights([np.concatenate(biases[::2]), *own.get_weights()[1:]])
        rbm.hidden.set_weights([np.concatenate(biases[1::2])])
        return rbm


def _for_each_row(single_rows: Sequence, rows: tf.Tensor) -> States:
    return [row + tf.zeros_like(rows[:, :1]) for row in single_rows]
