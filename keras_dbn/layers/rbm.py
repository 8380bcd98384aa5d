"""An RBM put together from its pieces: its arguments, weights and config."""

import math
from typing import Any, Self

import keras
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.couplings import Coupling, Dense
from keras_dbn.errors import InputError, require_count
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import generation, learning
from keras_dbn.layers.batch import Batch
from keras_dbn.layers.energy import EnergyLayer, shaped_like
from keras_dbn.layers.gaps import fill_gaps
from keras_dbn.objectives import Likelihood, Objective
from keras_dbn.samplers import ContrastiveDivergence, Sampler
from keras_dbn.unit_types import Bernoulli, UnitType
from keras_dbn.unit_types.repeated import Repeated

_PIECES = {
    "visible": UnitType,
    "hidden": UnitType,
    "coupling": Coupling,
    "objective": Objective,
    "sampler": Sampler,
}
_OBJECT_ARGUMENTS = (
    *_PIECES,
    *("kernel_initializer", "kernel_regularizer", "kernel_constraint"),
    *("bias_initializer", "bias_regularizer", "bias_constraint"),
)


@keras.saving.register_keras_serializable(package="keras_dbn")
class RBMLayer(EnergyLayer):
    """A restricted Boltzmann machine. Called as a layer, it gives the hidden units' means.

        energy(v, h) = visible.energy(v) + hidden.energy(h) - coupling.up(v / scale) . (h / scale)

    Each row of the input is flattened. NaN marks a missing value, which is left out of the row's
    energy, chain and update.

    Args:
        units: The number of hidden units.
        visible: The visible unit type; `Bernoulli()` by default.
        hidden: The hidden unit type; `Bernoulli()` by default.
        coupling: The map between the sides; `Dense()` by default.
        objective: What training minimises; `Likelihood()` by default.
        sampler: The source of the negative phase; CD-1 by default.
        kernel_initializer: By default normal, with variance 0.1 / number of inputs.
        kernel_regularizer, kernel_constraint: As in `Dense`. `L2(decay / 2)` is weight decay.
        bias_initializer, bias_regularizer, bias_constraint: As in `Dense`, for both sides.
        sparsity_target: The mean activity towards which each hidden unit is pushed.
        sparsity_weight: The strength of that push.
        centered: Whether SGD follows the centred gradient (Melchior et al., 2016). Biases that
            positions share cannot be centred.
        seed: Fixes the default initial weights, the noise and the order of the rows in training,
            and the sequence of results from `sample`.

    Example:
        >>> RBMLayer(3, visible=Gaussian())(np.zeros((5, 2, 4))).shape
        TensorShape([5, 3])
    """

    def __init__(
        self,
        units: int,
        *,
        visible: UnitType | None = None,
        hidden: UnitType | None = None,
        coupling: Coupling | None = None,
        objective: Objective | None = None,
        sampler: Sampler | None = None,
        kernel_initializer: Any = None,
        kernel_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_initializer: Any = "zeros",
        bias_regularizer: Any = None,
        bias_constraint: Any = None,
        sparsity_target: float | None = None,
        sparsity_weight: float = 0.3,
        centered: bool = True,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        # Under a mixed policy only the matrix products are narrow, so nothing is cast on entry.
        super().__init__(**{**kwargs, "autocast": False})
        self.units = require_count("units", units)
        self.visible = Bernoulli() if visible is None else visible
        self.hidden = Bernoulli() if hidden is None else hidden
        self.coupling = Dense() if coupling is None else coupling
        self.objective = Likelihood() if objective is None else objective
        self.sampler = ContrastiveDivergence() if sampler is None else sampler
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.bias_regularizer = keras.regularizers.get(bias_regularizer)
        self.bias_constraint = keras.constraints.get(bias_constraint)
        self.sparsity_target = sparsity_target
        self.sparsity_weight = sparsity_weight
        self.centered = centered
        self.seed = None if seed is None else require_count("seed", seed, minimum=0)
        self._check_arguments()
        if self.coupling.is_shared:
            self.visible, self.hidden = Repeated(self.visible), Repeated(self.hidden)

    def _check_arguments(self) -> None:
        for name, kind in _PIECES.items():
            if not isinstance(value := getattr(self, name), kind):
                raise InputError(f"`{name}` must be an instance of {kind.__name__}, not {value!r}.")
        if not self.visible.exact:
            raise InputError("NoisyReLU is for hidden layers. Use Gaussian visible units.")
        if self.visible.unbounded and self.hidden.unbounded and self.hidden.exact:
            raise InputError(
                "An RBM with Gaussian units on both sides has no normaliser once its weights grow. "
                "Make one side Bernoulli."
            )
        objective = type(self.objective).__name__
        if complaint := self.objective.complaint(self):
            raise InputError(f"{objective} {complaint}")
        if not self.objective.needs_samples and self.sampler != ContrastiveDivergence():
            raise InputError(f"{objective} draws no samples, so drop `sampler`.")
        if self.sampler.needs_exact_energy and not self.hidden.exact:
            raise InputError(
                f"{type(self.sampler).__name__} needs an exact energy, which NoisyReLU units do "
                "not have. Use ContrastiveDivergence or PersistentCD."
            )
        if self.sparsity_target is not None and not 0 < self.sparsity_target < 1:
            raise InputError(
                f"`sparsity_target` must lie between 0 and 1, not {self.sparsity_target!r}."
            )
        if not self.sparsity_weight >= 0:
            raise InputError(f"`sparsity_weight` must be at least 0, not {self.sparsity_weight!r}.")
        if self.dtype not in ("float32", "float64"):
            raise InputError(
                f"An RBM's weights and noise need float32 or float64, not {self.dtype}. For narrow "
                "matrix products, use dtype='mixed_bfloat16'."
            )

    def build(self, input_shape: tuple) -> None:
        if len(input_shape) < 2 or not all(input_shape[1:]):
            raise InputError(
                f"{type(self).__name__} needs a batch of rows of one known size, but x has the "
                f"shape {tuple(input_shape)}. For a single column, use x.reshape(-1, 1)."
            )
        self.row_shape = tf.TensorShape(input_shape[1:])
        row_shape, seed = tuple(self.row_shape), noise.resolve_seed(self.seed)
        if type(self.coupling) is not Dense:
            self._check_coupling(row_shape)
        self.kernel = self.add_weight(
            name="kernel",
            shape=self.coupling.kernel_shape(row_shape, self.units),
            initializer=self.kernel_initializer
            or keras.initializers.VarianceScaling(0.1, seed=seed % 2**31),
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
            autocast=False,
        )
        bias = {
            "initializer": self.bias_initializer,
            "regularizer": self.bias_regularizer,
            "constraint": self.bias_constraint,
            "autocast": False,
        }
        if self.coupling.is_shared:
            self.visible.grid, self.hidden.grid = self.coupling.grids(row_shape)
        with keras.name_scope("visible"):
            self.visible.attach(math.prod(row_shape), self.dtype, bias)
        with keras.name_scope("hidden"):
            self.hidden.attach(self.coupling.hidden_width(row_shape, self.units), self.dtype, bias)

        state = {"trainable": False, "autocast": False, "aggregation": "only_first_replica"}
        self.noise_state = self.add_weight(  # The seed, and the number of updates so far.
            name="noise_state",
            shape=(2,),
            dtype="int64",
            initializer=lambda shape, dtype: tf.constant([seed, 0], dtype),
            **state,
        )
        shape = self.sampler.state_shape(self.hidden.width)
        self.chains = self.add_weight(shape, "zeros", name="chains", **state) if shape else None

    def _check_coupling(self, row_shape: tuple) -> None:
        """Tries both directions, since a field of width 1 would be broadcast with no error."""
        coupling = self.coupling
        visible, hidden = math.prod(row_shape), coupling.hidden_width(row_shape, self.units)
        kernel = tf.zeros(coupling.kernel_shape(row_shape, self.units))
        for name, source, target in ("up", visible, hidden), ("down", hidden, visible):
            shape = getattr(coupling, name)(tf.zeros((2, source)), kernel, row_shape).shape
            if not shape.is_compatible_with((2, target)):
                raise InputError(
                    f"{type(coupling).__name__}.{name} must turn the shape {(2, source)} into "
                    f"{(2, target)}, but gives {shape}. Mend it, or its `hidden_width`."
                )

    def impute(self, inputs: Any, *, steps: int = 20) -> tf.Tensor:
        """Fills each gap with its mean-field estimate, and keeps the observed values."""
        rows = self.as_rows(inputs)
        return shaped_like(fill_gaps(self.reconstruct, self.visible, rows, steps), inputs)

    def sample(
        self,
        n: int,
        *,
        steps: int = 1000,
        initial: Any = None,
        seed: int | None = None,
        means: bool = False,
    ) -> tf.Tensor:
        """Draws `n` rows, each from its own Gibbs chain.

        Args:
            n: The number of rows.
            steps: Sweeps for each chain.
            initial: One row, or `n` rows, to start from. Without it, the chains start as noise and
                are cooled to the model's temperature during the first half of the steps.
            seed: Fixes the result. Without it each call gives new rows, in a sequence that follows
                the RBM's own seed (in a stack, the highest RBM's that has one), or else
                `keras.utils.set_random_seed`. A loaded or copied model starts its sequence anew.
            means: Whether to return the last sweep's visible means, and not a draw from them.
        """
        return generation.sample([self], n, steps, initial, seed, means)

    def contrastive_divergence_loss(self, inputs: Any, sample_weight: Any = None) -> tf.Tensor:
        """Returns the objective, whose gradient is the update, and advances the sampler.

        It includes the sparsity push. It is not centred, and leaves regularizers to `self.losses`.
        """
        machine, rows = self.machine_for(self.as_rows(inputs))
        batch = Batch.of(machine, rows, sample_weight)
        key, chains = learning.replica_state(self)
        draw = learning.draw_negative(machine, batch, key, chains)
        loss, _ = learning.loss(machine, key, batch, draw)
        learning.advance(self, draw.state)
        return loss

    def adapt(self, inputs: Any) -> None:
        """Sets the visible bias to fit the data's column means, which speeds up early training."""
        rows = self.as_rows(inputs)
        self.visible.fit_bias(rows)

    def get_config(self) -> dict[str, Any]:
        plain = ("units", "sparsity_target", "sparsity_weight", "centered", "seed")
        serialize = keras.saving.serialize_keras_object
        objects = {name: getattr(self, name) for name in _OBJECT_ARGUMENTS}
        objects |= {"visible": self.visible.base(), "hidden": self.hidden.base()}
        return {
            **with_format(super().get_config()),
            **{name: getattr(self, name) for name in plain},
            **{name: serialize(each) for name, each in objects.items()},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = without_format(config, f"The stored {cls.__name__}")
        for name in config.keys() & _OBJECT_ARGUMENTS:
            config[name] = keras.saving.deserialize_keras_object(config[name])
        return cls(**config)
