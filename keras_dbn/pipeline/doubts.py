"""Whether a supervised model beats a constant and a linear one, where there are no test rows."""

from keras_dbn.pipeline.fitting import Outcome
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.validation import linear_values, network_outputs
from keras_dbn.tasks import Supervised
from keras_dbn.tasks.linear import affordable, standard_error


def doubts(problem: Problem, outcome: Outcome) -> list[str]:
    """Returns a sentence if the validation rows show that the model is a bad one.

    Without such rows, it must at least beat a constant on the training rows.
    """
    task, finetuned = problem.task, outcome.finetuned
    if not isinstance(task, Supervised) or finetuned is None:
        return []
    rows, ours, is_held = finetuned.rows, finetuned.outputs, len(finetuned.rows) > 0
    answers = {"trivial": task.as_matrix(problem.targets, problem.y[problem.labelled]).mean(axis=0)}
    if is_held:
        linear = linear_values(problem, rows) if finetuned.linear is None else finetuned.linear
        answers["linear"] = task.activated(linear)
    else:
        rows = affordable(problem.labelled, problem.encoder.width)
        ours = network_outputs(problem, finetuned.model, rows)
    truth = task.as_matrix(problem.targets, problem.y[rows]).astype(float)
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
