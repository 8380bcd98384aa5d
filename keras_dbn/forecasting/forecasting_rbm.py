"""The conditional RBM whose visible units are the steps ahead, and its training."""

import dataclasses
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn import noise
from keras_dbn.callbacks import StopOnFailure
from keras_dbn.forecasting.linear_path import Pairs, is_sure
from keras_dbn.layers import ConditionalRBM
from keras_dbn.models import RBMModel
from keras_dbn.objectives import Objective
from keras_dbn.samplers import Draw
from keras_dbn.training.checkpoints import fit_resumably
from keras_dbn.unit_types import Gaussian, NoisyReLU
from keras_dbn_settings import Pretraining

_PASSES = 3
_SHARES = (0.25, 0.5, 0.75, 1.0)
_PERIODS = 12
_UPDATES, _MOST_EPOCHS = 3000, 30
_XLA_UPDATES = 2000  # Fewer do not repay compiling.


def mean_field(machine: Any) -> tf.Tensor:
    """Infers all visible units from the context, as `impute` does in so many steps."""
    visible = tf.zeros((1, machine.visible.width), machine.dtype)
    for _ in range(_PASSES):
        visible = machine.reconstruct(visible)
    return visible


def inferred(rbm: ConditionalRBM, context: Any) -> tf.Tensor:
    gaps = tf.fill((tf.shape(context)[0], rbm.visible.width), np.float32("nan"))
    return mean_field(rbm.machine_for(tf.concat([gaps, context], axis=1))[0])


@keras.saving.register_keras_serializable(package="keras_dbn")
@dataclasses.dataclass(frozen=True)
class MeanFieldError(Objective):
    """Masked prediction with every visible unit hidden, under Huber's loss."""

    def losses(self, rbm: keras.Layer, key: noise.Key, rows: tf.Tensor, draw: Draw) -> tf.Tensor:
        truth, observed = rbm.split_gaps(rows)
        errors = observed * tf.abs(mean_field(rbm) - truth)
        near = tf.minimum(errors, 2.0)
        return tf.reduce_sum(near * (errors - near / 2), axis=1)


def new_rbm(linear: np.ndarray, units: int, seed: int) -> ConditionalRBM:
    """Returns a machine whose hidden units add nothing yet to this linear path."""
    rbm = ConditionalRBM(
        units,
        visible=Gaussian(),
        hidden=NoisyReLU(),
        objective=MeanFieldError(),
        kernel_initializer="zeros",
        seed=seed,
    )
    rbm.build([(None, linear.shape[1]), (None, linear.shape[0])])
    rbm.context_to_visible.assign(linear)
    # Weight decay would pull it from ridge's solution, and without any it would overfit.
    rbm.context_to_visible.trainable = False
    return rbm


@dataclasses.dataclass(frozen=True)
class Trainer:
    """Trains machines in named stages, and keeps each stage's logs in `histories`."""

    settings: Pretraining
    callbacks: Callable[[str], list]
    checkpoint_dir: Path | None
    strategy: tf.distribute.Strategy
    histories: dict[str, dict[str, list[float]]] = dataclasses.field(default_factory=dict)

    def untrained(self, linear: np.ndarray) -> ConditionalRBM:
        return new_rbm(linear, (self.settings.hidden_units or (64,))[0], self.settings.seed)

    def trained(self, linear: np.ndarray, pairs: Pairs, stage: str) -> ConditionalRBM:
        """Returns a trained machine that belongs to no distribution strategy."""
        settings, count = self.settings, len(pairs.context)
        size = settings.batch_size or int(np.clip(count // 16, 8, 128))
        batches = math.ceil(count / size)
        (epochs, *_) = settings.pretrain_epochs or [np.clip(_UPDATES // batches, 4, _MOST_EPOCHS)]
        rate = (settings.pretrain_rate or (0.006,))[0]
        with self.strategy.scope():
            model = RBMModel(self.untrained(linear))
            falling = keras.optimizers.schedules.PolynomialDecay(
                rate, max(1, int(epochs) * batches), 0.0
            )
            optimizer = keras.optimizers.AdamW(falling, weight_decay=2.0, beta_2=0.99, name="adamw")
            optimizer.exclude_from_weight_decay(var_names=["bias"])
            model.compile(optimizer)
        stop = StopOnFailure(name="The conditional RBM", rate_setting="`pretrain_rate`")
        self.histories[stage] = fit_resumably(
            model,
            np.hstack([pairs.visible, pairs.context]),
            folder=self.checkpoint_dir and self.checkpoint_dir / stage,
            callbacks=[stop, *self.callbacks(stage)],
            epochs=int(epochs),
            batch_size=size,
            jit_compile=bool(epochs * batches > _XLA_UPDATES),
            verbose=0,
        ).history
        rbm = self.untrained(linear)
        rbm.set_weights(model.rbm.get_weights())
        return rbm


def turn_down(rbm: ConditionalRBM, share: float) -> None:
    """Scales all that the machine adds to its linear path."""
    for weight in (rbm.kernel, rbm.visible.bias):
        weight.assign(share * weight)


def choose_share(rbm: ConditionalRBM, later: Pairs, is_predictable: bool) -> float:
    """Turns the machine down to the share that does best on rows that it has not seen.

    Unless the linear path has found something to predict, the gain must be beyond chance.
    """
    weights, errors = rbm.get_weights(), {}
    for share in (0.0, *_SHARES):
        turn_down(rbm, share)
        by_row = np.nansum(np.square(inferred(rbm, later.context) - later.visible), axis=1)
        errors[share] = np.array([each.sum() for each in np.array_split(by_row, _PERIODS)])
        rbm.set_weights(weights)
    needed = (0, 0) if is_predictable else (0.5, 5)
    sure = (each for each in _SHARES if is_sure(errors[0] - errors[each], later, *needed))
    share = min(sure, key=lambda share: errors[share].sum(), default=0.0)
    turn_down(rbm, share)
    return share
