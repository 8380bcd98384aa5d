"""The deep Boltzmann machine."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError, require_count
from keras_dbn.layers import RBMLayer, generation
from keras_dbn.layers.energy import shaped_like
from keras_dbn.models import dbm_transfer, transfer
from keras_dbn.models.dbn import DBN
from keras_dbn.models.deep_energy import DeepEnergy, States
from keras_dbn.models.joint import JointModel, require_binary_layers
from keras_dbn.samplers.gibbs import repeat
from keras_dbn.serving import Tensors
from keras_dbn.training.arguments import dense, rows_of

_OPTIONS = ("mean_field_steps", "gibbs_steps", "num_chains")
_UPPER_SHARE = 0.5
_CENTRE_RATE = 0.05  # How far the centres move towards a batch's means.


@keras.saving.register_keras_serializable(package="keras_dbn")
class DBM(JointModel, DBN):
    """A deep Boltzmann machine (Salakhutdinov and Hinton, 2009): the sum of its RBMs' energies.

    Called on rows, it gives the top layer's mean-field means. `fit` trains all layers jointly, and
    changes the RBMs themselves. It follows their regularizers and sparsity targets, and the lowest
    one's `centered`. The logged `loss` is the squared reconstruction error per observed unit.

    The `to_...` methods put a frozen mean field under the network, whose first layer then reads
    the second layer's means beside the data.

    Args:
        rbms: Two or more dense RBMs with Bernoulli hidden units, from the bottom up.
        mean_field_steps: Sweeps up the layers in inference.
        gibbs_steps: Sweeps of the persistent chains in each update.
        num_chains: The number of those chains.

    Example:
        >>> dbm, x = DBM([RBMLayer(16), RBMLayer(8)]), np.eye(8)
        >>> histories = DBNPretrainer(dbm).fit(x, verbose=0)
        >>> dbm.join(x)
        >>> dbm.compile()
        >>> history = dbm.fit(x, epochs=3, verbose=0)
    """

    def __init__(
        self,
        rbms: Sequence[RBMLayer],
        *,
        mean_field_steps: int = 10,
        gibbs_steps: int = 5,
        num_chains: int = 100,
        **kwargs: Any,
    ) -> None:
        # First, because RBMs that are built make the constructor build the model.
        self.mean_field_steps = require_count("mean_field_steps", mean_field_steps)
        self.gibbs_steps = require_count("gibbs_steps", gibbs_steps)
        self.num_chains = require_count("num_chains", num_chains)
        super().__init__(rbms, **kwargs)
        require_binary_layers("DBM", rbms)
        if len(rbms) < 2:
            raise InputError("DBM takes two or more RBMs. For one, use RBMModel.")

    def build(self, input_shape: tuple) -> None:
        super().build(input_shape)
        state = {"trainable": False, "autocast": False, "dtype": self._bottom.dtype}
        half, widths = keras.initializers.Constant(0.5), [s.width for s in self.energy.sides]
        # Each layer's running mean, at which inference starts and on which updates are centred.
        self.centres = [self.add_weight((1, n), half, name="centre", **state) for n in widths]
        self.chains = [
            self.add_weight((self.num_chains, n), "zeros", name="chains", **state) for n in widths
        ]

    @property
    def _bottom(self) -> RBMLayer:
        return self.rbms[0]

    @property
    def energy(self) -> DeepEnergy:
        return DeepEnergy(list(self.rbms))

    def join(self, x: Any) -> None:
        """Fits greedily trained RBMs to one another. Call it once, before `fit`.

        Each RBM explains the layer that it shares by itself, so their sum counts the evidence
        twice. The upper kernels are halved, and the biases keep each layer's mean input on `x`.
        """
        sample = rows_of(x, None).sample(2000)
        if not self.built:
            self.build((None, *sample.shape[1:]))
        values, _ = self._bottom.split_gaps(self._bottom.as_rows(sample))
        for depth, rbm in enumerate(self.rbms):
            centre = self._start_layer(depth, values)
            if depth:
                rbm.hidden.bias.assign_add((1 - _UPPER_SHARE) * rbm.hidden_field(centre)[0])
                rbm.kernel.assign(_UPPER_SHARE * rbm.kernel)
            values = rbm.hidden.mean(rbm.hidden_field(values))
            if depth:
                rbm.visible.bias.assign(-rbm.visible_field(_mean_row(values))[0])
        self._start_layer(len(self.rbms), values)

    def _start_layer(self, depth: int, values: tf.Tensor) -> tf.Tensor:
        spread = tf.range(self.num_chains) * len(values) // self.num_chains
        self.chains[depth].assign(tf.gather(values, spread))
        self.centres[depth].assign(centre := _mean_row(values))
        return centre

    def mean_field(self, inputs: Any) -> States:
        """Returns the flat rows, with their gaps inferred, and then each hidden layer's means."""
        rows = self._bottom.as_rows(dense(inputs))
        filled = self.energy.filled(rows, self.centres, self.mean_field_steps)
        return self.energy.mean_field(filled, self.centres, self.mean_field_steps)

    def call(self, inputs: Any) -> tf.Tensor:
        return self.mean_field(inputs)[-1]

    def reconstruct(self, inputs: Any) -> tf.Tensor:
        """Returns the visible means given the first layer's mean field, in the inputs' shape."""
        return shaped_like(self._bottom.decode(self.mean_field(inputs)[1]), inputs)

    def impute(self, inputs: Any, *, steps: int = 20) -> tf.Tensor:
        """Fills each gap with its mean-field estimate, and keeps the observed values."""
        rows, steps = self._bottom.as_rows(inputs), require_count("steps", steps)
        return shaped_like(self.energy.filled(rows, self.centres, steps), inputs)

    def sample(
        self,
        n: int,
        *,
        steps: int = 1000,
        initial: Any = None,
        seed: int | None = None,
        means: bool = False,
    ) -> tf.Tensor:
        """Runs Gibbs chains over all the layers. See `RBMLayer.sample`."""
        return generation.sample(list(self.rbms), n, steps, initial, seed, means, self.draw)

    def draw(
        self, key: noise.Key, n: Any, steps: Any, initial: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        start = self.centres if initial is None else self.mean_field(initial)
        cooling_steps = tf.maximum(steps // 2, 1) if initial is None else 1

        def sweep(step: tf.Tensor, states: States) -> States:
            beta = tf.cast(tf.minimum((step + 1) / cooling_steps, 1), self._bottom.dtype)
            return self.energy.gibbs_sweep(noise.fold(key, step), states, beta)

        states = repeat(steps, sweep, [tf.broadcast_to(s, (n, s.shape[1])) for s in start])
        field, visible = self.energy.field(states, 0), self._bottom.visible
        return visible.sample(noise.fold(key, -1), field), visible.mean(field)

    def draw_gaps(self, key: noise.Key, rows: tf.Tensor, steps: Any) -> tf.Tensor:
        def sweep(step: tf.Tensor, states: States) -> States:
            return self.energy.gibbs_sweep(noise.fold(key, step), states, clamped=rows)

        return repeat(steps, sweep, self.mean_field(rows))[0]

    def feature_layers(self, depth: int) -> list[Callable]:
        return [lambda rows: self.mean_field(rows)[depth]]

    def with_rbms(self, rbms: Sequence[RBMLayer]) -> "DBM":
        return DBM(rbms, **{name: getattr(self, name) for name in _OPTIONS}, name=self.name)

    def _loss(
        self, key: noise.Key, rows: tf.Tensor, y: Any, shares: tf.Tensor
    ) -> tuple[tf.Tensor, Tensors]:
        energy, visible = self.energy, self._bottom.visible
        states = self.mean_field(rows)
        # A Gaussian gap's mean would leave its variance out of the energy.
        drawn = visible.sample(noise.fold(key, -1), energy.field(states, 0))
        states = [tf.where(visible.missing(rows), drawn, rows), *states[1:]]
        chains = repeat(
            self.gibbs_steps,
            lambda step, old: energy.gibbs_sweep(noise.fold(key, step), old),
            [tf.convert_to_tensor(each) for each in self.chains],
        )
        states, chains = tf.nest.map_structure(tf.stop_gradient, (states, chains))
        loss = tf.reduce_sum(shares * (energy(states) - tf.reduce_mean(energy(chains))))
        for rbm, means in zip(self.rbms, states[1:], strict=True):
            if rbm.sparsity_target is not None:
                push = rbm.sparsity_weight * (rbm.sparsity_target - _mean_row(means))
                loss -= tf.reduce_sum(shares) * tf.reduce_sum(push * rbm.hidden.bias)
        for depth, centre in enumerate(self.centres):
            self.chains[depth].assign(chains[depth])
            centre.assign_add(_CENTRE_RATE * (_mean_row(states[depth]) - centre))
        return loss, self._errors(rows, states)

    def _apply(self, gradients: list[tf.Tensor]) -> None:
        """Takes the step of a model whose units have their centres taken off, for any optimizer."""
        weights, biases = self.trainable_weights, [side.bias for side in self.energy.sides]
        by_id = dict(zip(map(id, weights), gradients, strict=True))
        # A frozen bias cannot make up for a kernel's step.
        if not (self._bottom.centered and set(map(id, biases)) <= by_id.keys()):
            return super()._apply(gradients)
        shifts = functools.partial(self.energy.shifts, self.centres)
        with tf.GradientTape() as tape:
            before = shifts()
        slopes, variables = [by_id[id(bias)] for bias in biases], [each.value for each in weights]
        parts = tape.gradient(before, variables, slopes, unconnected_gradients="zero")
        super()._apply([whole - part for whole, part in zip(gradients, parts, strict=True)])
        for bias, old, new in zip(biases, before, shifts(), strict=True):
            bias.assign_add(old - new)

    def _figures(self, rows: tf.Tensor, y: Any) -> Tensors:
        return self._errors(rows, self.mean_field(rows))

    def _errors(self, rows: tf.Tensor, states: States) -> Tensors:
        values, observed = self._bottom.split_gaps(rows)
        errors = tf.square(self._bottom.decode(states[1]) - values) * observed
        return {"loss": tf.reduce_sum(errors, 1) / tf.reduce_sum(observed, 1)}

    def _upward(self, disturbance: transfer.Noise, seeds: transfer.Seeds, *head: Any) -> list[Any]:
        if not self.built:
            raise InputError("This DBM has no weights yet. Train it, or call dbm.build(x.shape).")
        centres = [centre.numpy() for centre in self.centres]
        return dbm_transfer.upward(
            self.energy, centres, self.mean_field_steps, disturbance, seeds, *head
        )

    def _downward(self, seeds: transfer.Seeds) -> keras.Sequential:
        return transfer.downward(dbm_transfer.one_way_rbms(self.energy, self.centres), seeds)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {name: getattr(self, name) for name in _OPTIONS}


def _mean_row(values: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(values, axis=0, keepdims=True)
