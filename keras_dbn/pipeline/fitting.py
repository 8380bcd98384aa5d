"""Training from start to end."""

import dataclasses
import time
from collections.abc import Collection
from typing import Any

import keras

from keras_dbn.models import DBN
from keras_dbn.pipeline import networks, spreading, stages
from keras_dbn.pipeline.decay_trials import with_chosen_decay
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.jobs import JOBS, machines_for
from keras_dbn.pipeline.linear_share import give_linear_share
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context, Histories
from keras_dbn.pipeline.threshold import threshold_for


@dataclasses.dataclass(frozen=True)
class Outcome:
    """A fitted model, how training went, and its rivals from `compare_scratch`, by name.

    `validated` is a fine-tuned network that did not learn from the validation rows.
    """

    fitted: FittedModel
    histories: Histories
    seconds: dict[str, float]
    notes: list[str]
    rivals: dict[str, FittedModel]
    validated: Any = None


def fit(problem: Problem, context: Context | None = None, jobs: Collection[str] = JOBS) -> Outcome:
    """Pretrains and fine-tunes. A stack that is not fine-tuned gets machines for these `jobs`."""
    context, settings = context or Context(), problem.settings
    rivals: dict[str, FittedModel] = {}
    started = time.perf_counter()
    problem, on_decay = with_chosen_decay(problem, context)
    dbn, histories = stages.pretrain(problem, context)
    seconds = {"pretrain_seconds": time.perf_counter() - started}
    if not problem.task.is_finetuned:
        fitted = _fitted(problem, dbn, None)
        fitted.machines = machines_for(jobs, problem, context)
        fitted.alarm, notes = threshold_for(problem, fitted, context)
        return Outcome(fitted, histories, seconds, on_decay + notes, rivals)

    started = time.perf_counter()
    taught, notes = spreading.with_spread_labels(problem, dbn)
    model, validated, more = stages.finetune(taught, dbn, context)
    histories |= more
    notes += give_linear_share(taught, validated, model)
    seconds["finetune_seconds"] = time.perf_counter() - started
    for name in ("scratch", "relu") if settings.compare_scratch else ():
        if name == "relu" and "bernoulli" not in settings.hidden_types:
            rivals[name] = rivals["scratch"]  # That is a ReLU network already.
            continue
        started = time.perf_counter()
        rival = _without_pretraining(problem, relu=name == "relu")
        untrained, _ = stages.pretrain(rival, context)
        final, first, _ = stages.finetune(rival, untrained, context, name)
        give_linear_share(rival, first, final)
        rivals[name] = _fitted(rival, untrained, final)
        seconds[f"{name}_seconds"] = time.perf_counter() - started
    return Outcome(_fitted(problem, dbn, model), histories, seconds, notes, rivals, validated)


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


def _fitted(problem: Problem, dbn: DBN, trained: keras.Model | None) -> FittedModel:
    """Copies the weights into float32 models that belong to no distribution strategy."""
    dbn, model = networks.copy_dbn(dbn, "float32"), None
    if trained is not None:
        model = networks.make_network(problem.task, problem.settings, dbn, problem.targets)
        model.set_weights(trained.get_weights())
    return FittedModel(problem.task, problem.encoder, dbn, model, problem.targets)
