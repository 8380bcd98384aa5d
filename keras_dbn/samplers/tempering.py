"""Persistent chains at several temperatures."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import require_count
from keras_dbn.samplers.contrastive import PersistentCD
from keras_dbn.samplers.gibbs import Chains, Machine, Tempered, repeat
from keras_dbn.samplers.sampler import Draw


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class ParallelTempering(PersistentCD):
    """Parallel tempering (Desjardins et al., 2010): chains cross between modes at hot levels.

    After each sweep, neighbouring levels offer to swap states. The share that accept is logged as
    `swap_rate`; if it falls below about 0.2, add temperatures.

    Args:
        steps: Sweeps for each update.
        num_chains: The number of chains at each temperature.
        num_temperatures: The number of levels. Their inverse temperatures run evenly from 1 to 0.
    """

    num_temperatures: int = 10

    log_names = ("swap_rate",)
    needs_exact_energy = True

    def __post_init__(self) -> None:
        super().__post_init__()
        count = require_count("num_temperatures", self.num_temperatures, minimum=2)
        object.__setattr__(self, "num_temperatures", count)

    def state_shape(self, hidden_width: int) -> tuple[int, ...]:
        return (self.num_chains, self.num_temperatures, hidden_width)

    def step(
        self, rbm: Machine, key: noise.Key, state: Any, field: tf.Tensor, observed: tf.Tensor | None
    ) -> Draw:
        path, levels = Tempered.from_uniform(rbm), self.num_temperatures
        rows = np.arange(state.shape[0] * levels, dtype="int32")
        level = rows % levels
        beta = tf.constant(1 - level[:, None] / (levels - 1), state.dtype)
        # Levels pair up as (0, 1), (2, 3), ... or as (1, 2), (3, 4), ...; one left over stays put.
        offsets = np.where((level + np.array([[0], [1]])) % 2, -1, 1)
        pairings = (rows - level + np.clip(level + offsets, 0, levels - 1)).astype("int32")

        def sweep(step: tf.Tensor, carried: tuple[Chains, tf.Tensor]) -> tuple[Chains, tf.Tensor]:
            chains, counts = carried
            keys = [noise.fold(key, 4 * step + use) for use in range(4)]
            visible = rbm.visible.sample(keys[0], path.visible_field(chains.hidden, beta))
            field = rbm.hidden_field(visible)

            parity = tf.cast(noise.uniform(keys[1], (1,))[0] < 0.5, tf.int32) if levels > 2 else 0
            partner = tf.gather(pairings, parity)
            gain = path.log_ratio(visible, field, beta, tf.gather(beta, partner))
            threshold = tf.gather(noise.uniform_like(keys[2], gain), tf.minimum(rows, partner))
            offered = partner != rows
            swapped = offered & (tf.math.log(threshold) < gain + tf.gather(gain, partner))
            source = tf.where(swapped, partner, rows)

            visible, field = tf.gather(visible, source), tf.gather(field, source)
            counts += tf.reduce_sum(tf.cast([swapped, offered], counts.dtype), axis=1)
            return Chains(visible, field, path.sample_hidden(keys[3], field, beta)), counts

        start = Chains.starting_at(rbm, tf.reshape(state, (len(rows), -1)))
        chains, counts = repeat(self.steps, sweep, (start, tf.zeros(2, state.dtype)))
        return Draw(
            chains.visible[::levels],
            chains.field[::levels],
            tf.reshape(chains.hidden, state.shape),
            logs={"swap_rate": counts[0] / counts[1]},
        )
