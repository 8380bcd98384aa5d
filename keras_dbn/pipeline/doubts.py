"""Whether a supervised model beats a constant and a linear one, where there are no test rows."""

import numpy as np

from keras_dbn.encoding import Classes
from keras_dbn.pipeline import baselines
from keras_dbn.pipeline.fitting import Outcome
from keras_dbn.pipeline.problem import Problem


def doubts(problem: Problem, outcome: Outcome) -> list[str]:
    """Returns a sentence if the validation rows show that the model is a bad one.

    Without such rows, it must at least beat a constant on the training rows.
    """
    if problem.targets is None:
        return []
    is_held = len(problem.validation) > 0
    known = baselines.affordable(problem.labelled, problem.encoder.width)
    rows = problem.visible.subset(tried := problem.validation if is_held else known)
    answers = baselines.answers(
        problem.targets, baselines.as_matrix(problem.visible.subset(known)), problem.y[known], rows
    )
    ours = np.concatenate([outcome.validated(chunk) for chunk in rows.chunks()]).astype(float)
    truth = problem.y[tried]
    if isinstance(problem.targets, Classes):
        truth, ours = np.eye(ours.shape[1])[truth], ours / ours.sum(axis=1, keepdims=True)
        rivals = {"trivial": "always the commonest class", "linear": "logistic regression"}
    else:
        answers = {name: problem.targets.encode(values) for name, values in answers.items()}
        rivals = {"trivial": "always the mean", "linear": "ridge regression"}

    def lead(rival: str) -> tuple[float, float]:
        gains = ((answers[rival] - truth) ** 2 - (ours - truth) ** 2).sum(axis=1)
        return float(gains.mean()), baselines.standard_error(gains)

    where = f"On {len(rows):,} {'validation' if is_held else 'training'} rows, the model is"
    if is_held and "linear" in answers:
        gain, error = lead("linear")
        if gain < -2 * error:
            return [f"{where} behind {rivals['linear']}, which may serve this data better."]
    gain, error = lead("trivial")
    return [] if gain > error else [f"{where} not clearly better than {rivals['trivial']}."]
