"""Letting validation rows choose the weight decay, for few rows of discrete values."""

import dataclasses
import math

import numpy as np

from keras_dbn import noise
from keras_dbn.errors import TrainingFailed
from keras_dbn.evaluation.pseudo_likelihood import pseudo_log_likelihood
from keras_dbn.layers import RBMLayer
from keras_dbn.layers.batch import Batch
from keras_dbn.pipeline import networks, stages
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.stages import Context

_PRECISIONS = (0.5, 2, 8, 32, 128)  # Of a Gaussian prior on each weight: the decay times the rows.
_TRIAL_SWEEPS = 2  # A trial saves on sweeps, since fewer epochs would hide the overfitting.
_SCORED_CELLS = 50_000


def with_chosen_decay(problem: Problem, context: Context) -> tuple[Problem, list[str]]:
    """Fills in a decay that is None. It is raised while trials of the first layer gain."""
    settings = problem.settings
    if settings.weight_decay is not None or problem.pretrained:
        return problem, []
    trial = dataclasses.replace(
        settings,
        hidden_units=settings.hidden_units[:1],
        hidden_types=["bernoulli"],
        pretrain_epochs=settings.pretrain_epochs[:1],
        gibbs_steps=min(settings.gibbs_steps, _TRIAL_SWEEPS),
    )
    decays = [precision / len(problem.train) for precision in _PRECISIONS]
    best, chosen = -math.inf, decays[0]
    for number, decay in enumerate(decays, 1):
        folder = context.checkpoint_dir and context.checkpoint_dir / f"decay_{number}"
        tried = dataclasses.replace(
            problem, settings=dataclasses.replace(trial, weight_decay=decay)
        )
        try:
            dbn, _ = stages.pretrain(
                tried, Context(checkpoint_dir=folder, strategy=context.strategy)
            )
        except TrainingFailed:  # So much decay leaves no weights.
            break
        score = _validation_score(networks.copy_dbn(dbn, "float32").rbms[0], problem)
        if score <= best:
            break
        best, chosen = score, decay
    note = f"The validation rows chose a decay of {chosen:.3g} (`weight_decay`)."
    settings = dataclasses.replace(settings, weight_decay=chosen)
    return dataclasses.replace(problem, settings=settings), [note]


def _validation_score(rbm: RBMLayer, problem: Problem) -> float:
    """Returns the pseudo-likelihood, which needs no normaliser, on the same cells each time."""
    rows = problem.visible.subset(np.resize(problem.validation, _SCORED_CELLS))
    batches = (Batch.of(rbm, rbm.as_rows(chunk), None) for chunk in rows.chunks())
    return sum(
        float(np.sum(pseudo_log_likelihood(rbm, noise.key(number), batch), dtype=float))
        for number, batch in enumerate(batches)
    )
