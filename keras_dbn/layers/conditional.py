"""The conditional RBM (Taylor, Hinton and Roweis, 2007)."""

import functools
import math
from typing import Any, NoReturn

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.compiled import compiled_once
from keras_dbn.errors import InputError, require_count
from keras_dbn.layers import generation
from keras_dbn.layers.containers import as_array
from keras_dbn.layers.energy import EnergyLayer
from keras_dbn.layers.gaps import fill_gaps
from keras_dbn.layers.rbm import RBMLayer


@keras.saving.register_keras_serializable(package="keras_dbn")
class ConditionalRBM(RBMLayer):
    """An RBM of p(visible | context), in which the context shifts both biases.

        visible bias = visible.bias + context @ context_to_visible
        hidden bias = hidden.bias + context @ context_to_hidden

    It takes `RBMLayer`'s arguments, but has neither centring nor persistent chains. Its methods and
    `RBMModel`'s take the pair `(visible, context)`. A gap in the context shifts nothing. With
    every visible value NaN, `impute` predicts them from the context alone.

    Example:
        >>> ConditionalRBM(3)((np.zeros((5, 2)), np.zeros((5, 8)))).shape
        TensorShape([5, 3])
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(units, **{"centered": False, **kwargs})
        if self.centered:
            raise InputError("A ConditionalRBM has no centred gradient, so drop `centered`.")
        if self.sampler.state_shape(self.units) is not None:
            raise InputError(
                f"{type(self.sampler).__name__}'s chains cannot follow a context that changes "
                "with each row. Use ContrastiveDivergence."
            )

    def build(self, input_shape: Any) -> None:
        shapes = [each for each in input_shape if isinstance(each, tuple | list | tf.TensorShape)]
        if len(shapes) != 2 or len(shapes[1]) < 2 or not all(shapes[1][1:]):
            raise InputError(
                "A ConditionalRBM takes a pair of batches, (visible, context), and cannot stand in "
                f"a DBN. It was given the shape {input_shape}."
            )
        super().build(tuple(shapes[0]))
        self.context_width = math.prod(shapes[1][1:])
        seed = (noise.resolve_seed(self.seed) + 1) % 2**31
        add = functools.partial(self.add_weight, autocast=False)
        self.context_to_visible = add(
            (self.context_width, self.visible.width), "zeros", name="context_to_visible"
        )
        self.context_to_hidden = add(
            (self.context_width, self.hidden.width),
            keras.initializers.VarianceScaling(0.25, seed=seed),
            regularizer=self.kernel_regularizer,
            name="context_to_hidden",
        )

    def as_rows(self, inputs: Any) -> tf.Tensor:
        """Returns the pair as one matrix, visible units first. That may stand for the pair."""
        parts = list(inputs) if isinstance(inputs, tuple | list) and len(inputs) == 2 else [inputs]
        parts = [part if tf.is_tensor(part) else as_array(part) for part in parts]
        shapes = [tuple(part.shape) for part in parts]
        if not self.built:
            self.build([(None, *shape[1:]) for shape in shapes])
        widths = [self.visible.width, self.context_width]
        found = [math.prod(shape[1:]) for shape in shapes]
        if found not in (widths, [sum(widths)]) or len({shape[0] for shape in shapes} - {None}) > 1:
            raise InputError(
                f"{self._title} needs the pair (visible, context), with {widths[0]} and "
                f"{widths[1]} values in as many rows, but got the shapes {shapes}."
            )
        flat = zip((tf.cast(part, self.dtype) for part in parts), found, strict=True)
        rows = tf.concat([tf.reshape(part, (-1, width)) for part, width in flat], axis=1)
        if not tf.is_symbolic_tensor(rows):
            self.check(rows)
        return rows

    def check(self, inputs: Any, as_states: bool = False) -> None:
        visible, context = np.split(np.asarray(inputs), [self.visible.width], axis=1)
        if context.shape[1] != self.context_width:
            self._refuse()
        if np.isinf(context).any():
            raise InputError(f"{self._title} found an infinity in the context. Replace it.")
        super().check(visible, as_states)

    def machine_for(self, rows: tf.Tensor) -> tuple["Conditioned", tf.Tensor]:
        visible, context = tf.split(rows, [self.visible.width, self.context_width], axis=1)
        return Conditioned(self, context), visible

    def call(self, inputs: Any) -> tf.Tensor:
        """Returns the hidden units' means."""
        machine, visible = self.machine_for(self.as_rows(inputs))
        # Under backpropagation, Keras warns about a weight that has no gradient at all.
        unused = tf.reduce_sum(self.visible.bias) + tf.reduce_sum(self.context_to_visible)
        return machine.call(visible) + 0 * unused

    def free_energy(self, inputs: Any) -> tf.Tensor:
        """Returns each row's free energy. Rows compare only with rows of the same context."""
        machine, visible = self.machine_for(self.as_rows(inputs))
        return machine.free_energy(visible)

    def reconstruct(self, inputs: Any) -> tf.Tensor:
        machine, visible = self.machine_for(self.as_rows(inputs))
        return self._shaped(machine.reconstruct(visible))

    def impute(self, inputs: Any, *, steps: int = 20) -> tf.Tensor:
        machine, visible = self.machine_for(self.as_rows(inputs))
        return self._shaped(fill_gaps(machine.reconstruct, self.visible, visible, steps))

    def sample(  # type: ignore[override]
        self, context: Any, *, steps: int = 1000, seed: int | None = None, means: bool = False
    ) -> tf.Tensor:
        """Draws a visible row for each row of the context. See `RBMLayer.sample`."""
        if not self.built:
            raise InputError("This model has no weights yet. Train or build it before sampling.")
        context = as_array(context)
        rows = self.as_rows((np.full((len(context), self.visible.width), np.nan), context))

        def draw(key: noise.Key, rows: tf.Tensor, steps: tf.Tensor) -> tuple:
            machine: Any = self.machine_for(rows)[0]
            return generation.draw([machine], key, rows.shape[0], steps)

        key, count = generation.next_key([self], seed), require_count("steps", steps)
        draws, their_means = compiled_once(self, "sample", draw)(key, rows, tf.constant(count))
        return self._shaped(generation.finite(their_means if means else draws))

    def adapt(self, inputs: Any) -> None:
        self.visible.fit_bias(self.as_rows(inputs)[:, : self.visible.width])

    def hidden_field(self, visible: tf.Tensor) -> NoReturn:
        self._refuse()

    def visible_field(self, hidden: tf.Tensor) -> NoReturn:
        self._refuse()

    def compute_output_shape(self, input_shape: Any) -> tuple:
        return super().compute_output_shape(input_shape[0])

    def _shaped(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, (-1, *self.row_shape))

    def _refuse(self) -> NoReturn:
        raise InputError(
            f"{self._title} needs a context, which this call has no place for. Use the layer's own "
            "methods, or RBMModel.fit, with the pair (visible, context)."
        )


class Conditioned:
    """The plain RBM that a context leaves, for each row. Samplers and objectives take it."""

    def __init__(self, rbm: ConditionalRBM, context: tf.Tensor) -> None:
        self.rbm = rbm
        self.context = tf.where(tf.math.is_nan(context), tf.zeros((), context.dtype), context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.rbm, name)

    def __call__(self, visible: tf.Tensor) -> tf.Tensor:
        return self.rbm((visible, self.context))

    def hidden_field(self, visible: tf.Tensor) -> tf.Tensor:
        shift = self.context @ self.context_to_hidden / self.hidden.scale
        return EnergyLayer.hidden_field(self.rbm, visible) + shift

    def visible_field(self, hidden: tf.Tensor) -> tf.Tensor:
        return EnergyLayer.visible_field(self.rbm, hidden) + self._visible_shift()

    def free_energy(self, rows: tf.Tensor) -> tf.Tensor:
        visible, observed = self.split_gaps(rows)
        pull = tf.reduce_sum(self._visible_shift() * visible / self.visible.scale, axis=1)
        field = self.hidden_field(visible)
        return self.visible.energy(visible, observed) - pull - self.hidden.log_partition(field)

    def call(self, rows: tf.Tensor) -> tf.Tensor:
        return self.hidden.mean(self.hidden_field(self.split_gaps(rows)[0]))

    def decode(self, hidden: tf.Tensor) -> tf.Tensor:
        return self.visible.mean(self.visible_field(hidden))

    def reconstruct(self, rows: tf.Tensor) -> tf.Tensor:
        return self.decode(self.call(rows))

    def _visible_shift(self) -> tf.Tensor:
        return self.context @ self.context_to_visible / self.visible.scale
