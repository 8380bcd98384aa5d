"""Fine-tuning on a table: members, the start that validates better, and a linear model's share."""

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

_ADAM_BETA_2 = 0.95
_WATCHED_ROWS = 4000  # Validated after each epoch.
_JUDGED_ROWS = 20_000  # Validated at the end.
_TRIAL_ROWS = 20_000  # The rows that each start is trained on, counting every pass.
_LINEAR_SHARES = np.linspace(0, 1, 11)

Start = tuple[Weights, list[np.ndarray]]  # The arguments of `Members.start_from`.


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
        members = Members(network, settings.members, name="members")
        members.compile(optimizer, jit_compile=False)
        optimizer.build(members.trainable_variables)
    random, notes, start = _random_start(problem, members), [], "random"
    starts: dict[str, Start] = {"random": (random, [])}
    if problem.pretrained or any(settings.pretrain_epochs):
        starts[start := "pretrained"] = _pretrained_start(network, random)
        if len(problem.judging(1)) and settings.finetune_epochs:
            start, note = _better_start(problem, members, starts)
            notes.append(note)
    members.start_from(*starts[start])
    epochs = settings.finetune_epochs
    history = _train(problem, members, context, name, epochs, len(problem.labelled))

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


def _better_start(problem: Problem, members: Members, starts: dict[str, Start]) -> tuple[str, str]:
    """Begins to train from each start, and returns the one that validates better, and a note."""
    settings, losses = problem.settings, {}
    rows = min(len(problem.labelled), _TRIAL_ROWS)
    epochs = min(settings.finetune_epochs, _TRIAL_ROWS // rows)
    unused = [variable.numpy() for variable in members.optimizer.variables]
    for name, start in starts.items():
        members.start_from(*start)
        losses[name] = min(_train(problem, members, Context(), name, epochs, rows)["val_loss"])
        with members.distribute_strategy.scope():
            members.optimizer.set_weights(unused)
    best = min(losses, key=lambda name: losses[name])
    return best, (
        f"In a short trial, the validation loss was {losses['pretrained']:.4g} from the pretrained "
        f"weights and {losses['random']:.4g} from random ones, so the {best} ones are fine-tuned."
    )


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


def _random_start(problem: Problem, members: Members) -> Weights:
    generator, weights = np.random.default_rng(problem.settings.seed), []
    inputs = np.sum(~problem.encoder.is_ordinal)
    for kernels, biases in members.learned():
        weights.append((generator.normal(0, inputs**-0.5, kernels.shape), biases))
        inputs = kernels.shape[2]
    return [*weights[:-1], (0.1 * weights[-1][0], weights[-1][1])]


def _pretrained_start(network: keras.Sequential, random: Weights) -> Start:
    """The stack's kernels lie under each member's own random ones, and do not decay."""
    stack = [each.get_weights() for each in network.layers if isinstance(each, keras.layers.Dense)]
    pairs = zip(stack[:-1], random[:-1], strict=True)
    hidden = [(fresh, bias + zeros) for (_, bias), (fresh, zeros) in pairs]
    return [*hidden, random[-1]], [kernel for kernel, _ in stack[:-1]]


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
