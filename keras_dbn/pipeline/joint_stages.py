"""The stages that train a deep Boltzmann machine, an up-down network or a classification RBM."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.callbacks import StopOnFailure
from keras_dbn.errors import InputError
from keras_dbn.models import DBM, DBN, ClassificationRBM, UpDown
from keras_dbn.models.joint import JointModel, remade
from keras_dbn.models.labelled import NO_LABEL, TopLabelled
from keras_dbn.models.rbm_model import default_learning_rate
from keras_dbn.pipeline import networks, stages
from keras_dbn.pipeline.compiling import repays_xla
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context, Histories
from keras_dbn.pipeline.validation import Finetuned, network_outputs
from keras_dbn.stage_titles import stage_title
from keras_dbn.tasks.class_drawing import LABELLED
from keras_dbn.training.checkpoints import fit_resumably
from keras_dbn_settings import Settings


def pretrain_stack(problem: Problem, context: Context) -> tuple[DBN, Histories]:
    """Returns the stack from greedy training or, for a DBM, from joint training after that."""
    settings = problem.settings
    if settings.network != "dbn" and context.strategy is not tf.distribute.get_strategy():
        raise InputError(f"`network={settings.network!r}` trains on one device. Drop `strategy`.")
    dbn, histories = stages.pretrain(problem, context)
    if settings.network != "dbm" or isinstance(dbn, DBM):
        return dbn, histories
    dbm = DBM(
        list(dbn.rbms),
        mean_field_steps=settings.mean_field_steps,
        gibbs_steps=settings.joint_steps,
        num_chains=settings.num_chains,
        name="dbm",
    )
    rows = problem.visible.subset(problem.train)
    if not (problem.pretrained or any(settings.pretrain_epochs)):
        dbm.rbms[0].adapt(rows.sample(2000))
    dbm.join(rows)
    layers = len(dbm.rbms)
    as_one_layer = dataclasses.replace(
        settings,
        pretrain_epochs=[settings.joint_epochs] * layers,
        pretrain_rate=[settings.joint_rate] * layers,
    )
    dbm.compile(networks.pretraining_optimizers(as_one_layer, dbm, len(rows))[0])
    history = _fit(
        dbm,
        problem,
        context,
        "`joint_rate`",
        x=rows,
        validation_data=problem.visible.subset(problem.validation) or None,
        epochs=settings.joint_epochs,
        passes=settings.mean_field_steps + settings.joint_steps,
    )
    return dbm, histories | history


def train_with_labels(problem: Problem, dbn: DBN, context: Context) -> Finetuned:
    """Trains on all rows. A classification RBM's weights then take the place of the stack's."""
    settings, held = problem.settings, problem.validation
    unlabelled = np.setdiff1d(problem.train, problem.labelled)
    # A few labels are repeated, or they would count for nothing among the other rows.
    labelled = np.resize(problem.labelled, max(len(problem.labelled), len(unlabelled) // 4))
    rows = np.concatenate([labelled, unlabelled])
    if not (problem.pretrained or settings.pretrain_epochs[0]):
        dbn.rbms[0].adapt(problem.visible.subset(problem.train).sample(2000))
    model = _labelled_model(settings, dbn, len(problem.targets.values))
    rate = settings.finetune_rate or default_learning_rate(dbn.rbms[0])
    with_rate = dataclasses.replace(settings, finetune_rate=rate)
    model.compile(networks.finetuning_optimizer(problem.task, with_rate, dbn, len(rows)))
    early = keras.callbacks.EarlyStopping(patience=settings.patience, restore_best_weights=True)
    histories = _fit(
        model,
        problem,
        context,
        "`finetune_rate`",
        *[early] * bool(settings.patience),
        x=problem.visible.subset(rows),
        y=np.concatenate([problem.y[labelled], np.full(len(unlabelled), NO_LABEL, "int32")]),
        validation_data=(problem.visible.subset(held), problem.y[held]) if len(held) else None,
        epochs=settings.finetune_epochs,
        passes=2 + model.top.sampler.steps,
    )
    machine = _labelled_model(settings, networks.copy_dbn(dbn, "float32"), model.num_classes)
    machine.set_weights(model.get_weights())
    if isinstance(machine, ClassificationRBM):
        dbn.rbms[0].set_weights(machine.top.get_weights())
    network = machine.to_classifier()
    outputs = network_outputs(problem, network, held)
    return Finetuned(network, histories, [], held, outputs, machines={LABELLED: machine})


def _labelled_model(settings: Settings, dbn: DBN, classes: Any) -> TopLabelled:
    *lower, top = dbn.rbms
    if settings.network == "up_down":
        sampler = dataclasses.replace(top.sampler, steps=settings.joint_steps)
        top = remade(top, sampler=sampler, objective=None)
        return UpDown(
            DBN([*lower, top]),
            classes,
            discriminative_weight=settings.discriminative_weight,
            name="up_down",
        )
    own = {"generative_weight": settings.generative_weight, "input_dropout": settings.input_dropout}
    config = top.get_config() | own | {"num_classes": classes, "objective": None}
    model = ClassificationRBM.from_config(config)
    model.build((None, *top.row_shape))
    model.top.set_weights(top.get_weights())
    return model


def _fit(
    model: JointModel,
    problem: Problem,
    context: Context,
    rate_setting: str,
    *callbacks: keras.callbacks.Callback,
    passes: int,
    **arguments: Any,
) -> Histories:
    """Runs the stage that has the network's name. An update costs `passes` plain ones."""
    stage, batch_size = problem.settings.network, problem.settings.batch_size
    stop = StopOnFailure(name=stage_title(stage), rate_setting=rate_setting)
    history = fit_resumably(
        model,
        folder=context.checkpoint_dir and context.checkpoint_dir / stage,
        callbacks=[*callbacks, stop, *context.callbacks(stage)],
        batch_size=batch_size,
        seed=problem.settings.seed,
        jit_compile=repays_xla(
            model, passes * arguments["epochs"], len(arguments["x"]), batch_size
        ),
        verbose=0,
        **arguments,
    )
    return {stage: history.history}
