"""Training one of the recommender's RBMs."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.callbacks import StopOnFailure
from keras_dbn.callbacks.by_layer import for_stage
from keras_dbn.models.rbm_model import RBMModel, default_optimizer
from keras_dbn.recommender.machines import Machine
from keras_dbn.recommender.plans import INTERACTIONS, LIKES, Plan
from keras_dbn.samplers import ContrastiveDivergence
from keras_dbn.training.checkpoints import checkpoints_in, fit_resumably

CallbackList = Sequence[keras.callbacks.Callback]
Callbacks = CallbackList | Callable[[str], CallbackList] | None


class OrdinalDecay(keras.regularizers.Regularizer):
    """Weight decay that knows the levels are ordered.

    The weights from one group's levels to one hidden unit are a linear trend plus the rest, and the
    rest decays four times as fast. So a rating of 4 also teaches the weights of 3 and 5.
    """

    def __init__(self, decay: float, levels: int) -> None:
        trend = np.linspace(-1, 1, levels, dtype=np.float32)[:, None]
        self._decay, self._trend = decay, trend / np.linalg.norm(trend)

    def __call__(self, kernel: tf.Tensor) -> tf.Tensor:
        groups = tf.reshape(kernel, (-1, len(self._trend), kernel.shape[1]))
        slopes = tf.reduce_sum(groups * self._trend, axis=1)
        return self._decay * (4 * tf.nn.l2_loss(kernel) - 3 * tf.nn.l2_loss(slopes))


class LikeError(keras.callbacks.Callback):
    """Logs `mean_absolute_error`: between each training like, 0 or 1, and its probability."""

    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self._machine = machine

    def on_epoch_end(self, epoch: int, logs: dict) -> None:
        cells = self._machine.codes.tocoo()
        predicted = self._machine.at(self._machine.ratings, cells.row, cells.col)
        logs["mean_absolute_error"] = float(np.abs(predicted - (cells.data - 1)).mean())


def train(
    machine: Machine,
    plan: Plan,
    seed: int | None,
    callbacks: Callbacks,
    checkpoint_dir: str | Path | None,
    verbose: int | str,
) -> dict[str, list[float]]:
    """Builds and trains the machine's RBM, and returns the logs of each epoch."""
    spread = 0.008 if machine.stage == INTERACTIONS else 0.02
    machine.build(
        plan.hidden_units,
        sampler=ContrastiveDivergence(plan.gibbs_steps),
        kernel_initializer=keras.initializers.RandomNormal(stddev=spread, seed=seed),
        kernel_regularizer=keras.regularizers.L2(plan.weight_decay / 2)
        if machine.levels == 1
        else OrdinalDecay(plan.weight_decay, machine.levels),
        seed=seed,
    )
    machine.rbm.visible.bias.assign(machine.base_logits())
    updates = plan.epochs * math.ceil(machine.codes.shape[0] / plan.batch_size)
    rate = keras.optimizers.schedules.PolynomialDecay(plan.learning_rate, max(1, updates), 0.0)
    model = RBMModel(machine.rbm)
    model.compile(default_optimizer(machine.rbm, rate, plan.momentum))
    folder = None if checkpoint_dir is None else Path(checkpoint_dir, machine.stage)
    return fit_resumably(
        model,
        machine.training_rows(),
        folder=folder,
        callbacks=_callbacks(machine, callbacks, folder),
        epochs=plan.epochs,
        batch_size=plan.batch_size,
        verbose=verbose,
    ).history


def _callbacks(machine: Machine, given: Callbacks, folder: Path | None) -> CallbackList:
    if callable(given):
        own = list(given(machine.stage))
    else:
        resumed = bool(checkpoints_in(folder))
        own = [for_stage(callback, machine.stage, resumed) for callback in given or ()]
    if not any(isinstance(callback, StopOnFailure) for callback in own):
        # With no inputs it lets the weights decay to nothing, which is right for patternless data.
        own.insert(0, StopOnFailure(name=f"The RBM '{machine.stage}'"))
    return [LikeError(machine), *own] if machine.stage == LIKES else own
