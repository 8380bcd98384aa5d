"""Fine-tuning on a table: members, the start that validates better, and a linear model's share."""

import dataclasses
from typing import Any, NamedTuple

import keras
import numpy as np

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
from keras_dbn_settings import Finetuning

_ADAM_BETA_2 = 0.95
_WATCHED_ROWS = 2500  # Validated after each epoch.
_JUDGED_ROWS = 20_000  # Validated at the end.
_TRIAL_ROWS = 20_000  # The rows that each start is trained on, counting every pass.
_HEAD_START = 0.05  # A lead of this share of the loss, early in training, does not last.
_LIGHT_DECAY = 1 / 8  # Of the usual one, which suits noisy targets.
_LINEAR_SHARES = np.linspace(0, 1, 11)


class Start(NamedTuple):
    """The arguments of `Members.start_from`."""

    weights: Weights
    shared: list[np.ndarray]
    decay: float


def finetune_members(problem: Problem, dbn: DBN, context: Context, name: str) -> Finetuned:
    """Trains the members, and returns them as one stock network."""
    task, settings, count = problem.task, problem.settings, len(problem.labelled)
    # The quantiles still show how far out a clipped number lies, as far as training reached.
    twins = np.compress(problem.encoder.is_ordinal, problem.encoder.unit_groups())
    clipped = int(twins.max(initial=-1)) + 1
    with context.strategy.scope():
        undecayed = dataclasses.replace(settings, finetune_decay=0.0)
        optimizer = networks.finetuning_optimizer(task, undecayed, dbn, count, _ADAM_BETA_2)
        network = networks.make_network(task, settings, dbn, problem.targets, optimizer="sgd")
        members = Members(network, settings.members, clipped, name="members")
        members.compile(optimizer, jit_compile=False)
        optimizer.build(members.trainable_variables)
    start, notes = _best_start(problem, members)
    members.start_from(*start)
    history = _train(problem, members, context, name, settings.finetune_epochs, count)

    rows = problem.judging(_JUDGED_ROWS)
    weights = averaging.reading_clipped(members.learned(), clipped)
    weights = averaging.with_output_share(weights, 1 / settings.members)
    (values, scatter), linear = _held_out_values(problem, members, rows), None
    if settings.patience and _has_room_for_linear(problem, values.shape[1]):
        linear = linear_values(problem, rows)
        weights, share, more = _with_linear_share(problem, weights, rows, values, linear)
        values, scatter = values + share * (linear - values), (1 - share) ** 2 * scatter
        notes += more
    model = averaging.summed(network, weights, clipped)
    outputs = np.asarray(model.layers[-1].activation(values))
    histories, uses_stack = {name: history}, bool(start.shared)
    return Finetuned(model, histories, notes, rows, outputs, linear, scatter, uses_stack)


def _best_start(problem: Problem, members: Members) -> tuple[Start, list[str]]:
    """Lets short trials choose whether to use the stack and, on few rows, the weight decay."""
    settings, rows = problem.settings, min(len(problem.labelled), _TRIAL_ROWS)
    notes: list[str] = []
    epochs = min(settings.finetune_epochs, _TRIAL_ROWS // rows)
    unused = [variable.numpy() for variable in members.optimizer.variables]

    def tried(start: Start) -> float:
        members.start_from(*start)
        history = _train(problem, members, Context(), "trial", epochs, rows)
        with members.distribute_strategy.scope():
            members.optimizer.set_weights(unused)
        return min(history["val_loss"])

    decay = settings.finetune_decay
    decay = _usual_decay(settings, len(problem.labelled)) if decay is None else decay
    best = random = Start(_random_weights(problem, members), [], decay)
    if problem.pretrained or any(settings.pretrain_epochs):
        best = _on_the_stack(members.network, random)
    if not (epochs and len(problem.judges)):
        return best, notes
    is_nearly_whole, loss = 2 * epochs >= settings.finetune_epochs, None
    if best is not random:
        loss, other = tried(best), tried(random)
        is_kept = loss < other * (1 if is_nearly_whole else 1 - _HEAD_START)
        notes.append(
            f"In a short trial, the validation loss was {loss:.4g} from the pretrained weights and "
            f"{other:.4g} from random ones, and the {'pretrained' if is_kept else 'random'} ones "
            "are fine-tuned."
        )
        best, loss = (best, loss) if is_kept else (random, other)
    if settings.finetune_decay is None and is_nearly_whole:  # A shorter one shows no overfitting.
        light = best._replace(decay=decay * _LIGHT_DECAY)
        if tried(light) < (tried(best) if loss is None else loss):
            best = light
        notes.append(f"Validation chose a weight decay of {best.decay:.2g} (`finetune_decay`).")
    return best, notes


def _usual_decay(settings: Finetuning, rows: int) -> float:
    """Under Adam a decay bounds each weight, which a narrow layer cannot bear."""
    if settings.finetune_optimizer == "sgd":
        return 0.05
    return float(np.clip(150 * rows**-0.6, 0.05, 6)) * min(1, min(settings.hidden_units) / 64)


def _train(
    problem: Problem, members: Members, context: Context, stage: str, epochs: int, rows: int
) -> dict:
    """Trains on so many of the labelled rows in each epoch, in whole batches."""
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
        steps_per_epoch=max(1, rows // settings.batch_size),
        validation_data=pairs(watched) if len(watched) else None,
        seed=settings.seed,
        jit_compile=repays_xla(members, 2 * settings.finetune_epochs, len(x), settings.batch_size),
        verbose=0,
    )
    return history.history


def _random_weights(problem: Problem, members: Members) -> Weights:
    generator, weights = np.random.default_rng(problem.settings.seed), []
    inputs = np.sum(~problem.encoder.is_ordinal)
    for kernels, biases in members.learned():
        weights.append((generator.normal(0, inputs**-0.5, kernels.shape), biases))
        inputs = kernels.shape[2]
    return [*weights[:-1], (0.1 * weights[-1][0], weights[-1][1])]


def _on_the_stack(network: keras.Sequential, start: Start) -> Start:
    """The stack's kernels lie under each member's own random ones, and do not decay."""
    stack = [each.get_weights() for each in network.layers if isinstance(each, keras.layers.Dense)]
    pairs = zip(stack[:-1], start.weights[:-1], strict=True)
    hidden = [(fresh, bias + zeros) for (_, bias), (fresh, zeros) in pairs]
    return Start([*hidden, start.weights[-1]], [kernel for kernel, _ in stack[:-1]], start.decay)


def _held_out_values(
    problem: Problem, members: Members, rows: np.ndarray
) -> tuple[np.ndarray, Any]:
    """Returns the values that validate the rows, and their `Finetuned.scatter`."""
    folds, count = problem.folds[rows], members.count
    found = [members(chunk) for chunk in problem.visible.subset(rows).chunks()]
    values = np.concatenate(
        [np.zeros((0, count, members.network.output_shape[1]), "float32"), *found]
    )
    if len(problem.validation) or not len(rows):
        return values.mean(axis=1), 0.0
    is_held = folds[:, None] == np.arange(count)
    # Among those that learned a row, so that what learning it does to them is not counted.
    others = values[~is_held].reshape(len(rows), count - 1, -1)
    variance = others.var(axis=1, ddof=int(count > 2)).mean(axis=0)
    return values[is_held], variance * (1 - 1 / count)


def _has_room_for_linear(problem: Problem, outputs: int) -> bool:
    settings = problem.settings
    is_plain = (
        set(settings.hidden_types) == {"noisy_relu"} and settings.output_activation == "softmax"
    )
    return is_plain and 2 * outputs <= min(settings.hidden_units)


def _with_linear_share(
    problem: Problem, weights: Weights, rows: np.ndarray, values: np.ndarray, linear: np.ndarray
) -> tuple[Weights, float, list[str]]:
    """Adds a linear model as one more member, with the share that does best on the rows."""
    task = problem.task
    assert isinstance(task, Supervised)
    losses = [
        task.loss(values + each * (linear - values), problem.y[rows]) for each in _LINEAR_SHARES
    ]
    if not (share := float(_LINEAR_SHARES[np.argmin(losses)])):
        return weights, share, []
    kernel, bias = task.fit_linear(problem.targets, *problem.examples(problem.labelled))
    member = averaging.linear_member(weights, share * kernel, share * bias)
    note = (
        f"On the validation rows, the best mixture gives {task.baseline_titles['linear'].lower()} "
        f"{share:.0%} of the answer, so it is one more member. `patience=0` leaves it out."
    )
    weights = averaging.joined(averaging.with_output_share(weights, 1 - share), member)
    return weights, share, [note]
