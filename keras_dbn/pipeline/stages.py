"""The stages of training: pretraining a stack, and fine-tuning a network."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.callbacks import PretrainCallback, StopOnFailure
from keras_dbn.layers import RBMLayer
from keras_dbn.models import DBN, DBNPretrainer
from keras_dbn.pipeline import convolutions, networks
from keras_dbn.pipeline.compiling import repays_xla
from keras_dbn.pipeline.distortions import Gain, Shift
from keras_dbn.pipeline.problem import Problem
from keras_dbn.tasks.with_targets import FILTER_ROWS
from keras_dbn.training import Rows
from keras_dbn.training.checkpoints import fit_resumably
from keras_dbn.unit_types import Gaussian

Histories = dict[str, dict[str, list[float]]]  # By stage, and then by measure.


@dataclasses.dataclass(frozen=True)
class Context:
    """Where and under whose eyes training runs.

    Attributes:
        callbacks: Gives the callbacks for a stage: "pretrain", "finetune", "scratch" and so on.
        checkpoint_dir: Where each stage keeps its checkpoints, and resumes from.
    """

    callbacks: Callable[[str], list] = lambda stage: []
    checkpoint_dir: Path | None = None
    strategy: tf.distribute.Strategy = dataclasses.field(default_factory=tf.distribute.get_strategy)


def pretrain(problem: Problem, context: Context) -> tuple[DBN, Histories]:
    """Returns the trained stack."""
    settings, rows = problem.settings, _pretraining_rows(problem, problem.train)
    with context.strategy.scope():
        if problem.pretrained:
            return networks.copy_dbn(problem.pretrained.dbn, settings.precision), {}
        dbn = networks.make_dbn(settings, problem.encoder)
        if not any(settings.pretrain_epochs):
            return dbn, {}
        optimizers = networks.pretraining_optimizers(settings, dbn, len(rows))
        pretrainer = DBNPretrainer(dbn, optimizers, patches=problem.task.is_finetuned)
    stop = StopOnFailure(
        rate_setting="`pretrain_rate`",
        symmetry_setting="`initial_weights='random'`, or `sample_positive`",
        # Members add their own random weights, and small filters soon grow.
        may_fade=settings.members > 1 or bool(settings.convolutions),
    )
    sample = rows.sample(256 if settings.convolutions else 2000)
    starter = _FitVisibleUnits(sample, fits_scale=bool(settings.convolutions))
    starters = [starter] if settings.initial_weights == "random" else []
    passes = max(settings.pretrain_epochs) * (1 + settings.gibbs_steps) // 2
    histories = pretrainer.fit(
        rows,
        epochs=settings.pretrain_epochs,
        batch_size=settings.batch_size,
        validation_data=_pretraining_rows(problem, problem.validation, share=0.05) or None,
        callbacks=[stop, *starters, *context.callbacks("pretrain")],
        checkpoint_dir=context.checkpoint_dir,
        jit_compile=repays_xla(dbn, passes, len(rows), settings.batch_size),
        verbose=0,
    )
    return dbn, {f"layer_{n}": history.history for n, history in enumerate(histories, 1)}


def finetune_network(
    problem: Problem, dbn: DBN, context: Context, stage: str
) -> tuple[keras.Model, Histories]:
    """Returns one trained network, as a float32 copy that belongs to no distribution strategy."""
    settings, (x, y) = problem.settings, _pairs(problem, problem.labelled)
    stop = StopOnFailure(x.sample(256), name="Fine-tuning", rate_setting="`finetune_rate`")
    for distortion, most in (Shift, settings.input_shift), (Gain, settings.input_gain):
        if most:
            x = x.then(distortion(most, len(convolutions.grid_of(problem.encoder))), x.has_gaps)
    y = x if problem.y is None else y
    with context.strategy.scope():
        optimizer = networks.finetuning_optimizer(problem.task, settings, dbn, len(x))
        model = networks.make_network(problem.task, settings, dbn, problem.targets, optimizer)
    is_pretrained = problem.pretrained or any(settings.pretrain_epochs)
    is_relu = set(settings.hidden_types) == {"noisy_relu"}
    if settings.convolutions and is_relu and is_pretrained and settings.finetune_epochs:
        networks.rescale_relu_layers(model)
    early = keras.callbacks.EarlyStopping(patience=settings.patience, restore_best_weights=True)
    history = fit_resumably(
        model,
        x,
        y,
        folder=context.checkpoint_dir and context.checkpoint_dir / stage,
        callbacks=[*([early] if settings.patience else []), stop, *context.callbacks(stage)],
        epochs=settings.finetune_epochs,
        batch_size=settings.batch_size,
        validation_data=_pairs(problem, problem.validation) if len(problem.validation) else None,
        seed=settings.seed,
        jit_compile=repays_xla(model, settings.finetune_epochs, len(x), settings.batch_size),
        verbose=0,
    )
    plain = networks.copy_dbn(dbn, "float32")
    copy = networks.make_network(problem.task, settings, plain, problem.targets)
    copy.set_weights(model.get_weights())
    return copy, {stage: history.history}


def _pretraining_rows(problem: Problem, rows: np.ndarray, share: float = 1) -> Rows:
    """Returns them all, or for filters a sample, since each row gives those many patches."""
    if problem.settings.convolutions and problem.task.is_finetuned:
        chosen = np.random.default_rng(problem.settings.seed).permutation(rows)
        rows = np.sort(chosen[: round(share * FILTER_ROWS)])
    return problem.visible.subset(rows)


def _pairs(problem: Problem, rows: np.ndarray) -> tuple:
    x = problem.visible.subset(rows)
    return x, x if problem.y is None else problem.y[rows]


class _FitVisibleUnits(PretrainCallback):
    """Starts each layer's visible units at its inputs' means. A checkpoint then overrides them.

    With `fits_scale` they take the inputs' spread too: under a far larger one, weights fade.
    """

    def __init__(self, inputs: tf.Tensor, fits_scale: bool) -> None:
        super().__init__()
        self._inputs, self._fits_scale = inputs, fits_scale

    def on_layer_begin(self, index: int, rbm: RBMLayer) -> None:
        rbm.adapt(self._inputs)
        if self._fits_scale and isinstance(units := rbm.visible.base(), Gaussian):
            units.fit_scale(tf.reshape(self._inputs, (-1, units.width)))

    def on_layer_end(self, index: int, rbm: RBMLayer, logs: dict | None = None) -> None:
        self._inputs = rbm.call(self._inputs)
