"""Training from start to end."""

import dataclasses
import time
from collections.abc import Collection

from keras_dbn.models import DBN
from keras_dbn.pipeline import joint_stages, networks, spreading, stages
from keras_dbn.pipeline.decay_trials import with_chosen_decay
from keras_dbn.pipeline.ensemble import finetune_members
from keras_dbn.pipeline.family import WITH_LABELS
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.jobs import JOBS, machines_for
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context, Histories
from keras_dbn.pipeline.threshold import threshold_for
from keras_dbn.pipeline.validation import Finetuned, network_outputs
from keras_dbn.tasks import Regress
from keras_dbn.tasks.classify import weigh_classes
from keras_dbn.tasks.intervals import Intervals
from keras_dbn.tasks.linear import affordable


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A fitted model, how training went, and its rivals from `compare_scratch`, by name.

    `finetuned` is None if the task has no network.
    """

    fitted: FittedModel
    histories: Histories
    seconds: dict[str, float]
    notes: list[str]
    rivals: dict[str, FittedModel]
    finetuned: Finetuned | None = None


def fit(problem: Problem, context: Context | None = None, jobs: Collection[str] = JOBS) -> Outcome:
    """Pretrains and fine-tunes. A stack that is not fine-tuned gets machines for these `jobs`."""
    context, settings = context or Context(), problem.settings
    rivals: dict[str, FittedModel] = {}
    started = time.perf_counter()
    problem, on_decay = with_chosen_decay(problem, context)
    dbn, histories = joint_stages.pretrain_stack(problem, context)
    seconds = {"pretrain_seconds": time.perf_counter() - started}
    if not problem.task.is_finetuned:
        fitted = FittedModel(problem.task, problem.encoder, networks.copy_dbn(dbn, "float32"), None)
        fitted.machines = machines_for(jobs, problem, context)
        fitted.alarm, notes = threshold_for(problem, fitted, context)
        return Outcome(fitted, histories, seconds, on_decay + notes, rivals)

    started = time.perf_counter()
    taught, notes = spreading.with_spread_labels(problem, dbn)
    finetuned = _finetune(taught, dbn, context, "finetune")
    fitted, more = _fitted(problem, dbn, finetuned)
    histories |= finetuned.histories
    notes += finetuned.notes + more
    seconds["finetune_seconds"] = time.perf_counter() - started
    for name in ("scratch", "relu") if settings.compare_scratch else ():
        if name == "relu" and "bernoulli" not in settings.hidden_types:
            rivals[name] = rivals["scratch"]  # That is a ReLU network already.
            continue
        started = time.perf_counter()
        rival = _without_pretraining(problem, relu=name == "relu")
        untrained, _ = stages.pretrain(rival, context)
        taught, _ = spreading.with_spread_labels(rival, untrained)
        rivals[name], _ = _fitted(rival, untrained, _finetune(taught, untrained, context, name))
        seconds[f"{name}_seconds"] = time.perf_counter() - started
    return Outcome(fitted, histories, seconds, notes, rivals, finetuned)


def _without_pretraining(problem: Problem, relu: bool) -> Problem:
    types = problem.settings.hidden_types
    if relu:
        # A linear code needs bounded units under it.
        pairs = zip(types, [*types[1:], None], strict=True)
        types = [pair[0] if "gaussian" in pair else "noisy_relu" for pair in pairs]
    settings = dataclasses.replace(
        problem.settings,
        hidden_types=types,
        pretrain_epochs=[0] * len(types),
        initial_weights="random",
        sampler="cd",
    )
    return dataclasses.replace(problem, settings=settings, pretrained=None)


def _finetune(problem: Problem, dbn: DBN, context: Context, name: str) -> Finetuned:
    if problem.settings.network in WITH_LABELS:
        return joint_stages.train_with_labels(problem, dbn, context)
    if problem.settings.members > 1:
        return finetune_members(problem, dbn, context, name)
    model, histories = stages.finetune_network(problem, dbn, context, name)
    rows = problem.validation[: 0 if problem.y is None else None]
    return Finetuned(model, histories, [], rows, network_outputs(problem, model, rows))


def _fitted(problem: Problem, dbn: DBN, finetuned: Finetuned) -> tuple[FittedModel, list[str]]:
    """Returns the model with what its task learns last, and a note if that lacked held-out rows."""
    task, rows, outputs, notes = problem.task, finetuned.rows, finetuned.outputs, []
    dbn = networks.copy_dbn(dbn, "float32")
    fitted = FittedModel(task, problem.encoder, dbn, finetuned.model, problem.targets)
    fitted.machines |= finetuned.machines
    if (weights := problem.class_weights) is not None:
        weigh_classes(finetuned.model, weights)
    if isinstance(task, Regress):
        if not len(rows):
            rows = affordable(problem.labelled, problem.encoder.width)
            outputs = network_outputs(problem, finetuned.model, rows)
            notes = ["With no validation rows, `lower` and `upper` are likely to be too narrow."]
        fitted.intervals = Intervals.fit(outputs, problem.y[rows], finetuned.scatter)
    return fitted, notes
