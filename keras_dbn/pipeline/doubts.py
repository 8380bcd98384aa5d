"""Whether a supervised model beats a constant and a linear one, where there are no test rows."""

import numpy as np

from keras_dbn.pipeline.fitting import Outcome
from keras_dbn.pipeline.problem import Problem
from keras_dbn.tasks import Supervised
from keras_dbn.tasks.linear import affordable, standard_error


def doubts(problem: Problem, outcome: Outcome) -> list[str]:
    """Returns a sentence if the validation rows show that the model is a bad one.

    Without such rows, it must at least beat a constant on the training rows.
    """
    task, is_held = problem.task, len(problem.validation) > 0
    if not isinstance(task, Supervised):
        return []
    tried = problem.validation if is_held else affordable(problem.labelled, problem.encoder.width)
    rows, truth = problem.visible.subset(tried), task.as_matrix(problem.targets, problem.y[tried])
    answers = task.simple_outputs(problem.targets, *problem.examples(problem.labelled), rows)
    ours = np.concatenate([outcome.validated(chunk) for chunk in rows.chunks()]).astype(float)
    rivals = {name: title.lower() for name, title in task.baseline_titles.items()}

    def lead(rival: str) -> tuple[float, float]:
        gains = ((answers[rival] - truth) ** 2 - (ours - truth) ** 2).sum(axis=1)
        return float(gains.mean()), standard_error(gains)

    where = f"On {len(rows):,} {'validation' if is_held else 'training'} rows, the model is"
    if is_held:
        gain, error = lead("linear")
        if gain < -2 * error:
            return [f"{where} behind {rivals['linear']}, which may serve this data better."]
    gain, error = lead("trivial")
    return [] if gain > error else [f"{where} not clearly better than {rivals['trivial']}."]
