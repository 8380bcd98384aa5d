"""Copying a deep Boltzmann machine into stock Keras layers."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_dbn.layers import RBMLayer
from keras_dbn.models import transfer
from keras_dbn.models.deep_energy import DeepEnergy
from keras_dbn.models.joint import remade


def one_way_rbms(energy: DeepEnergy, centres: Sequence) -> list[RBMLayer]:
    """Returns copies for one pass up or down, in which the layer beyond stays at its centre."""
    rbms = [remade(rbm) for rbm in energy.rbms]
    for depth, below in enumerate(energy.rbms[:-1], 1):
        from_below = below.hidden.total_input(below.hidden_field(centres[depth - 1]))
        rbms[depth].visible.bias.assign_add(from_below[0])
        rbms[depth - 1].hidden.bias.assign_add(energy.from_above(centres, depth)[0])
    return rbms


def upward(
    energy: DeepEnergy,
    centres: list[np.ndarray],
    steps: int,
    noise: transfer.Noise,
    seeds: transfer.Seeds,
    *head: keras.Layer,
) -> list[Any]:
    """Returns `transfer.upward`'s layers, the first of which also reads the second's mean field."""
    rbms = one_way_rbms(energy, centres)
    layers = transfer.upward(rbms, noise, seeds, *head)
    names = [layer.name for layer in layers]
    first = layers[at := names.index("hidden_1")]
    kernel, bias = first.get_weights()
    layers[at] = _dense(np.vstack([kernel, rbms[1].kernel.numpy().T]), bias, **first.get_config())
    layers.insert(names.index("gaps_to_zero") + 1, _mean_field(rbms, centres, steps))
    return layers


def _mean_field(rbms: list[RBMLayer], centres: list[np.ndarray], steps: int) -> keras.Model:
    """Returns a frozen model that appends the second layer's means, less their centre, to a row."""
    dtype, policy = rbms[0].dtype, rbms[0].dtype_policy
    rows = keras.Input((rbms[0].visible.width,), dtype=dtype)
    ups = [
        rbm.coupling.up_layers(rbm, name=f"up_{depth}", dtype=policy, kernel_initializer="zeros")[0]
        for depth, rbm in enumerate(rbms)
    ]
    downs = {
        depth: _dense(rbm.kernel.numpy().T, None, name=f"down_{depth}", dtype=policy)
        for depth, rbm in enumerate(rbms[1:], 1)
    }
    from_data, means = ups[0](rows), dict[int, Any]()
    for _ in range(steps):
        for depth in range(1, len(rbms) + 1):
            total = keras.ops.cast(
                ups[depth - 1](means[depth - 1]) if depth > 1 else from_data, dtype
            )
            if depth + 1 in means:
                total += keras.ops.cast(downs[depth](means[depth + 1] - centres[depth + 1]), dtype)
            means[depth] = keras.ops.sigmoid(total)
    both = keras.ops.concatenate([rows, means[2] - centres[2]], axis=1)
    model = keras.Model(rows, both, name="mean_field")
    model.trainable = False
    return model


def _dense(kernel: np.ndarray, bias: np.ndarray | None, **config: Any) -> keras.Layer:
    own = {"units": kernel.shape[1], "use_bias": bias is not None}
    layer = keras.layers.Dense.from_config({"kernel_initializer": "zeros"} | config | own)
    layer.build((None, len(kernel)))
    layer.set_weights([kernel] if bias is None else [kernel, bias])
    return layer
