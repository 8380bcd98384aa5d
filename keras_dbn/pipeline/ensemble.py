"""Fine-tuning on a table: members, the start that validates better, and a linear model's share."""

import math

import keras
import numpy as np
import tensorflow as tf

from keras_dbn.callbacks import StopOnFailure
from keras_dbn.models import DBN, averaging
from keras_dbn.models.members import Members, Weights
from keras_dbn.pipeline import networks
from keras_dbn.pipeline.compiling import repays_xla
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context
from keras_dbn.pipeline.validation import Finetuned, linear_values
from keras_dbn.tasks import Supervised
from keras_dbn.training.checkpoints import fit_resumably

_ORDINAL_SCALE = 0.1  # A step between two quantiles starts as a detail on the number's own weight.
_ADAM_BETA_2 = 0.95
_WATCHED_ROWS = 4000  # Validated after each epoch.
_JUDGED_ROWS = 20_000  # Validated at the end.
_TRIAL_UPDATES = 600
_LINEAR_SHARES = np.linspace(0, 1, 11)


def finetune_members(problem: Problem, dbn: DBN, context: Context, name: str) -> Finetuned:
    """Trains the members, and returns them as one stock network."""
    settings = problem.settings
    with context.strategy.scope():
        optimizer = networks.finetuning_optimizer(
            problem.task, settings, dbn, len(problem.labelled), _ADAM_BETA_2
        )
        network = networks.make_network(
            problem.task, settings, dbn, problem.targets, optimizer="sgd"
        )
        scales = np.where(problem.encoder.is_ordinal, _ORDINAL_SCALE, 1.0)
        members = Members(network, settings.members, scales.tolist(), name="members")
        members.compile(optimizer, jit_compile=False)
        optimizer.build(members.trainable_variables)
    random = _random_start(problem, members)
    is_pretrained = problem.pretrained or any(settings.pretrain_epochs)
    starts = {"pretrained": _pretrained_start(network, random)} if is_pretrained else {}
    if not starts or (len(problem.judging(1)) and settings.finetune_epochs):
        starts["random"] = random
    history, notes = _train_the_better(problem, members, starts, context, name)

    rows = problem.judging(_JUDGED_ROWS)
    weights = averaging.with_output_share(members.learned(), 1 / settings.members)
    values, linear = _held_out_values(problem, members, rows), None
    if settings.patience and _has_room_for_linear(problem, values.shape[1]):
        linear = linear_values(problem, rows)
        weights, values, more = _with_linear_share(problem, weights, rows, values, linear)
        notes += more
    model = averaging.summed(network, weights)
    outputs = np.asarray(model.layers[-1].activation(values))
    return Finetuned(model, {name: history}, notes, rows, outputs, linear)


def _train_the_better(
    problem: Problem, members: Members, starts: dict[str, Weights], context: Context, name: str
) -> tuple[dict, list[str]]:
    """Gives each of two starts the first epochs, and trains on from the one that is ahead."""
    settings = problem.settings
    if len(starts) == 1:
        members.start_from(*starts.values())
        return _train(problem, members, context, name, settings.finetune_epochs), []
    batches = max(1, len(problem.labelled) // settings.batch_size)
    epochs = min(settings.finetune_epochs, math.ceil(_TRIAL_UPDATES / batches))
    fresh, losses = members.optimizer.variables, {}
    fresh = [variable.numpy() for variable in fresh]

    def train(start: str, stage: str, epochs: int) -> dict:
        members.start_from(starts[start])
        members.optimizer.set_weights(fresh)
        return _train(problem, members, context, stage, epochs)

    for start in starts:
        losses[start] = min(train(start, f"{name}_trial_{start}", epochs)["val_loss"])
    best = min(losses, key=lambda start: losses[start])
    note = (
        f"After {epochs} epochs, the validation loss was {losses['pretrained']:.4g} from the "
        f"pretrained weights and {losses['random']:.4g} from random ones, so fine-tuning starts "
        f"from the {best} weights."
    )
    return train(best, name, settings.finetune_epochs), [note]


def _train(problem: Problem, members: Members, context: Context, stage: str, epochs: int) -> dict:
    settings = problem.settings

    def pairs(rows: np.ndarray) -> tuple:
        return problem.visible.subset(rows), (problem.y[rows], problem.folds[rows].astype("int32"))

    (x, y), watched = pairs(problem.labelled), problem.judging(_WATCHED_ROWS)
    early = keras.callbacks.EarlyStopping(patience=settings.patience, restore_best_weights=True)
    stop = StopOnFailure(name="Fine-tuning", rate_setting="`finetune_rate`")
    history = fit_resumably(
        members,
        x,
        y,
        folder=context.checkpoint_dir and context.checkpoint_dir / stage,
        callbacks=[*([early] if settings.patience else []), stop, *context.callbacks(stage)],
        epochs=epochs,
        batch_size=settings.batch_size,
        steps_per_epoch=max(1, len(x) // settings.batch_size),  # A short batch is compiled again.
        validation_data=pairs(watched) if len(watched) else None,
        seed=settings.seed,
        jit_compile=repays_xla(members, settings.finetune_epochs, len(x), settings.batch_size),
        verbose=0,
    )
    return history.history


def _random_start(problem: Problem, members: Members) -> Weights:
    generator, weights = np.random.default_rng(problem.settings.seed), []
    inputs, scales = np.sum(~problem.encoder.is_ordinal), members.input_scales
    for kernels, biases in members.learned():
        spread = scales / math.sqrt(inputs)
        weights.append((spread * generator.standard_normal(kernels.shape, "float32"), biases))
        inputs, scales = kernels.shape[2], np.ones(1, "float32")
    return [*weights[:-1], (0.1 * weights[-1][0], weights[-1][1])]


def _pretrained_start(network: keras.Sequential, random: Weights) -> Weights:
    """The first member is the stack itself. Random weights on top of it set the others apart."""
    stack = [each.get_weights() for each in network.layers if isinstance(each, keras.layers.Dense)]
    others = (np.arange(len(random[0][0])) > 0)[:, None, None]
    pairs = zip(stack[:-1], random[:-1], strict=True)
    hidden = [(kernel + others * fresh, bias + zeros) for (kernel, bias), (fresh, zeros) in pairs]
    return [*hidden, random[-1]]


def _held_out_values(problem: Problem, members: Members, rows: np.ndarray) -> np.ndarray:
    found, start = [np.zeros((0, members.network.output_shape[1]), "float32")], 0
    for chunk in problem.visible.subset(rows).chunks():
        folds = tf.constant(problem.folds[rows[start : start + len(chunk)]], tf.int32)
        found.append(members.held_out_values(chunk, folds).numpy())
        start += len(chunk)
    return np.concatenate(found)


def _has_room_for_linear(problem: Problem, outputs: int) -> bool:
    settings = problem.settings
    is_plain = (
        set(settings.hidden_types) == {"noisy_relu"} and settings.output_activation == "softmax"
    )
    return is_plain and 2 * outputs <= min(settings.hidden_units)


def _with_linear_share(
    problem: Problem, weights: Weights, rows: np.ndarray, values: np.ndarray, linear: np.ndarray
) -> tuple[Weights, np.ndarray, list[str]]:
    """Adds a linear model as one more member, with the share that does best on the rows."""
    task = problem.task
    assert isinstance(task, Supervised)
    losses = [
        task.loss(values + each * (linear - values), problem.y[rows]) for each in _LINEAR_SHARES
    ]
    if not (share := float(_LINEAR_SHARES[np.argmin(losses)])):
        return weights, values, []
    kernel, bias = task.fit_linear(problem.targets, *problem.examples(problem.labelled))
    member = averaging.linear_member(weights, share * kernel, share * bias)
    note = (
        f"On the validation rows, the best mixture gives {task.baseline_titles['linear'].lower()} "
        f"{share:.0%} of the answer, so it is one more member. `patience=0` leaves it out."
    )
    weights = averaging.joined(averaging.with_output_share(weights, 1 - share), member)
    return weights, values + share * (linear - values), [note]
