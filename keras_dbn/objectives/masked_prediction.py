"""Predicting some of a row's variables from the others (Goodfellow et al., 2013)."""

import dataclasses
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.errors import InputError, require_count
from keras_dbn.objectives.objective import Objective
from keras_dbn.samplers import Draw
from keras_dbn.unit_types.groups import columns


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class MaskedPrediction(Objective):
    """Hides variables at random, infers them by mean field, and scores their true values.

    It trains the inference that `rbm.impute(x, steps=steps)` runs. The loss is minus the log
    probability of the hidden values, plus a term that no weight changes.

    Args:
        rate: The share of the variables that is hidden.
        steps: The passes up and down.
        groups: A number for each visible unit. Units with one number are hidden together, as
            those that show one quantity in two ways should be. By default, those of a variable are.
    """

    rate: float = 0.25
    steps: int = 3
    groups: Sequence[int] | None = None

    def __post_init__(self) -> None:
        require_count("steps", self.steps)
        if not 0 < self.rate < 1:
            raise InputError(f"`rate` must lie between 0 and 1, not {self.rate!r}.")
        if self.groups is not None:
            numbers = tuple(require_count("groups", each, minimum=0) for each in self.groups)
            object.__setattr__(self, "groups", numbers)

    def losses(self, rbm: keras.Layer, key: noise.Key, rows: tf.Tensor, draw: Draw) -> tf.Tensor:
        side, (truth, observed) = rbm.visible, rbm.split_gaps(rows)
        variables = side.variable_numbers(side.width)
        if self.groups is not None:
            if (
                len(self.groups) != side.width
                or np.diff(self.groups)[np.diff(variables) == 0].any()
            ):
                raise InputError(
                    f"`groups` must have a number for each of the {side.width} visible units, and "
                    "one number for all the units of a variable."
                )
            variables = np.array(self.groups)
        draws = noise.uniform(key, (tf.shape(rows)[0], variables.max() + 1), rows.dtype)
        scored = observed * tf.cast(columns(draws, variables) < self.rate, rows.dtype)
        given = observed - scored

        def field_from(visible: tf.Tensor) -> tf.Tensor:
            return rbm.visible_field(rbm.hidden.mean(rbm.hidden_field(visible)))

        field = field_from(truth * given)
        for _ in range(self.steps - 1):
            field = field_from(tf.where(given > 0, truth, side.mean(field)))
        # Where the field cancels the bias, the density of zero is a constant over the scale.
        field = tf.where(scored > 0, field, -side.bias / side.scale)
        unscored = tf.reduce_sum((1 - scored) * tf.math.log(tf.cast(side.scale, rows.dtype)), 1)
        return -side.log_probability(truth * scored, field) - unscored
