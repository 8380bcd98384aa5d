"""The RBM's weights, and what can be asked of them."""

import math
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError, require_count
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import generation, learning
from keras_dbn.layers.gaps import fill_gaps
from keras_dbn.layers.inputs import as_array
from keras_dbn.samplers import ContrastiveDivergence, Sampler
from keras_dbn.unit_types import Bernoulli, UnitType
from keras_dbn.unit_types.unit_type import value_range

_OBJECT_ARGUMENTS = (
    *("visible", "hidden", "sampler"),
    *("kernel_initializer", "kernel_regularizer", "kernel_constraint"),
    *("bias_initializer", "bias_regularizer", "bias_constraint"),
)


@keras.saving.register_keras_serializable(package="keras_dbn")
class RBMLayer(keras.layers.Layer):
    """A restricted Boltzmann machine. Called as a layer, it gives the hidden units' means.

        energy(v, h) = visible.energy(v) + hidden.energy(h) - (v / scale) @ kernel @ (h / scale)

    Each row of the input is flattened. NaN marks a missing value, which is left out of the row's
    energy, chain and update.

    Args:
        units: The number of hidden units.
        visible: The visible unit type; `Bernoulli()` by default.
        hidden: The hidden unit type; `Bernoulli()` by default.
        sampler: The source of the negative phase; CD-1 by default.
        kernel_initializer: By default normal, with variance 0.1 / number of inputs.
        kernel_regularizer, kernel_constraint: As in `Dense`. `L2(decay / 2)` is weight decay.
        bias_initializer, bias_regularizer, bias_constraint: As in `Dense`, for both sides.
        sparsity_target: The mean activity towards which each hidden unit is pushed.
        sparsity_weight: The strength of that push.
        centered: Whether SGD follows the centred gradient (Melchior et al., 2016).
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

    def _check_arguments(self) -> None:
        for name, kind in (("visible", UnitType), ("hidden", UnitType), ("sampler", Sampler)):
            if not isinstance(value := getattr(self, name), kind):
                raise InputError(f"`{name}` must be an instance of {kind.__name__}, not {value!r}.")
        if not self.visible.exact:
            raise InputError("NoisyReLU is for hidden layers. Use Gaussian visible units.")
        if self.visible.unbounded and self.hidden.unbounded and self.hidden.exact:
            raise InputError(
                "An RBM with Gaussian units on both sides has no normaliser once its weights grow. "
                "Make one side Bernoulli."
            )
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
        width, seed = math.prod(input_shape[1:]), noise.resolve_seed(self.seed)
        self.kernel = self.add_weight(
            name="kernel",
            shape=(width, self.units),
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
        for side, size in ((self.visible, width), (self.hidden, self.units)):
            with keras.name_scope("visible" if side is self.visible else "hidden"):
                side.attach(size, self.dtype, bias)

        state = {"trainable": False, "autocast": False, "aggregation": "only_first_replica"}
        self.noise_state = self.add_weight(  # The seed, and the number of updates so far.
            name="noise_state",
            shape=(2,),
            dtype="int64",
            initializer=lambda shape, dtype: tf.constant([seed, 0], dtype),
            **state,
        )
        shape = self.sampler.state_shape(self.units)
        self.chains: Any = shape and self.add_weight(shape, "zeros", name="chains", **state)

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Returns the hidden units' means."""
        visible, _ = self.split_gaps(self.as_rows(inputs))
        # Under backpropagation, Keras warns about a weight that has no gradient at all.
        unused = 0 * tf.reduce_sum(self.visible.bias)
        return self.hidden.mean(self.hidden_field(visible) + unused)

    def hidden_field(self, visible: tf.Tensor) -> tf.Tensor:
        """Returns what flat visible rows, with gaps as zeros, send to the hidden side."""
        return self.product(visible / self.visible.scale, self.kernel)

    def visible_field(self, hidden: tf.Tensor) -> tf.Tensor:
        """Returns what hidden rows send to the visible side."""
        return self.product(hidden / self.hidden.scale, self.kernel, transpose_b=True)

    def product(self, left: Any, right: Any, **transposes: bool) -> tf.Tensor:
        """Multiplies two matrices in the policy's compute dtype."""
        narrow = [tf.cast(matrix, self.compute_dtype) for matrix in (left, right)]
        return tf.cast(tf.matmul(*narrow, **transposes), self.dtype)

    def free_energy(self, inputs: Any) -> tf.Tensor:
        """Returns -log of the unnormalised probability of each row.

        Rows with gaps compare only with rows that have the same gaps.
        """
        visible, observed = self.split_gaps(self.as_rows(inputs))
        field = self.hidden_field(visible)
        return self.visible.energy(visible, observed) - self.hidden.log_partition(field)

    def reconstruct(self, inputs: Any) -> tf.Tensor:
        """Returns the visible means after one mean-field pass up and down, in the inputs' shape."""
        return shaped_like(self.decode(self.call(inputs)), inputs)

    def decode(self, hidden: tf.Tensor) -> tf.Tensor:
        """Returns the flat visible means given hidden values."""
        return self.visible.mean(self.visible_field(hidden))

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
        """Returns a scalar whose gradient is the CD update, and advances the sampler.

        It includes the sparsity push. It is not centred, and leaves regularizers to `self.losses`.
        """
        batch = learning.Batch.of(self, self.as_rows(inputs), sample_weight)
        draw = learning.draw_negative(self, batch, *learning.replica_state(self))
        loss = learning.objective(self, batch, draw).loss
        learning.advance(self, draw.state)
        return loss

    def adapt(self, inputs: Any) -> None:
        """Sets the visible bias to fit the data's column means, which speeds up early training."""
        rows = self.as_rows(inputs)
        self.visible.bias.assign(self.visible.fitted_bias(rows))

    def as_rows(self, inputs: Any) -> tf.Tensor:
        """Returns the inputs as a flat float matrix. In a graph, it checks only their width."""
        if not tf.is_tensor(inputs):
            inputs = as_array(inputs)
        if not self.built:
            self.build((None, *inputs.shape[1:]))
        count = -1
        if not tf.is_symbolic_tensor(inputs):
            self.check(inputs)
        elif inputs.shape[1:].is_fully_defined():
            self._check_width(tuple(inputs.shape))
        else:  # So that rows of another width fail when the graph runs, and are not cut anew.
            count = tf.shape(inputs)[0]
        return tf.reshape(tf.cast(inputs, self.dtype), (count, self.visible.width))

    def split_gaps(self, rows: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the rows with gaps as zeros, and a mask that is 1 where they are observed."""
        missing = self.visible.missing(rows)
        return tf.where(missing, tf.zeros((), rows.dtype), rows), tf.cast(~missing, rows.dtype)

    def check(self, inputs: Any, as_states: bool = False) -> None:
        """Raises unless the inputs have the right width and lie in the visible units' domain."""
        values, name = np.asarray(inputs), self._title
        self._check_width(values.shape)
        if values.dtype.kind in "OSUMmc":
            raise InputError(f"{name} needs numbers, but x has the dtype {values.dtype}.")
        if not values.size:
            return
        if np.isinf(value_range(values)).any():
            raise InputError(f"{name} found an infinity in x. Replace it, with NaN if it is a gap.")
        if complaint := self.visible.complaint(values.reshape(len(values), -1), as_states):
            raise InputError(f"{name} {complaint}")

    def _check_width(self, shape: tuple) -> None:
        if len(shape) < 2 or math.prod(shape[1:]) != self.visible.width:
            raise InputError(
                f"{self._title} needs rows of {self.visible.width} values, but x has the shape "
                f"{shape}."
            )

    @property
    def _title(self) -> str:
        return f"{type(self).__name__} '{self.name}'"

    def compute_output_shape(self, input_shape: tuple) -> tuple:
        return (input_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        plain = ("units", "sparsity_target", "sparsity_weight", "centered", "seed")
        serialize = keras.saving.serialize_keras_object
        return {
            **with_format(super().get_config()),
            **{name: getattr(self, name) for name in plain},
            **{name: serialize(getattr(self, name)) for name in _OBJECT_ARGUMENTS},
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = without_format(config, f"The stored {cls.__name__}")
        deserialize = keras.saving.deserialize_keras_object
        return cls(**{**config, **{name: deserialize(config[name]) for name in _OBJECT_ARGUMENTS}})


def shaped_like(rows: tf.Tensor, inputs: Any) -> tf.Tensor:
    """Gives flat rows the row shape of `inputs`."""
    shape = inputs.shape if tf.is_tensor(inputs) else np.shape(inputs)
    return tf.reshape(rows, (-1, *shape[1:]))
