"""A coupling and an objective that ask more of the interfaces than the package's own do."""

import dataclasses
import math

import keras
import numpy as np
import tensorflow as tf

import keras_dbn as kd
from keras_dbn import noise


@keras.saving.register_keras_serializable(package="tests")
@dataclasses.dataclass(frozen=True)
class Shared(kd.couplings.Coupling):
    """Each run of `size` inputs has hidden units of its own, and all runs share the kernel."""

    size: int = 2

    def kernel_shape(self, row_shape, units):
        return (1, self.size, units)

    def hidden_width(self, row_shape, units):
        return math.prod(row_shape) // self.size * units

    def up(self, visible, kernel, row_shape):
        fields = tf.reshape(visible, (-1, self.size)) @ kernel[0]
        return tf.reshape(fields, (-1, self.hidden_width(row_shape, kernel.shape[-1])))

    def down(self, hidden, kernel, row_shape):
        fields = tf.reshape(hidden, (-1, kernel.shape[-1])) @ tf.transpose(kernel[0])
        return tf.reshape(fields, (-1, math.prod(row_shape)))

    def up_layers(self, rbm, *, activation, **options):
        """For sides whose scales are 1."""
        runs = keras.layers.Conv1D(rbm.units, self.size, self.size, use_bias=False, **options)
        runs.build((None, rbm.visible.width, 1))
        runs.set_weights([np.swapaxes(rbm.kernel.numpy(), 0, 1)])
        bias = keras.layers.Rescaling(1.0, rbm.hidden.bias.numpy().tolist())
        flat = keras.layers.Flatten(name=f"{runs.name}_flat")
        return [
            keras.layers.Reshape((-1, 1)),
            runs,
            flat,
            bias,
            keras.layers.Activation(activation),
        ]


@keras.saving.register_keras_serializable(package="tests")
@dataclasses.dataclass(frozen=True)
class Level(kd.objectives.Objective):
    """The free energy's squared slope near each row, which takes a gradient of a gradient."""

    spread: float = 0.1

    def complaint(self, rbm):
        return None if rbm.visible.unbounded else "needs Gaussian visible units."

    def losses(self, rbm, key, rows, draw):
        near = rows + self.spread * noise.normal_like(key, rows)
        with tf.GradientTape() as tape:
            tape.watch(near)
            energy = rbm.free_energy(near)
        return tf.reduce_sum(tf.square(tape.gradient(energy, near)), axis=1)


@dataclasses.dataclass(frozen=True)
class ByAutodiff(kd.objectives.Likelihood):
    """The likelihood without the shortcut, which no subclass takes."""
