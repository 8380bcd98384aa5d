"""A run's test figures beside those of its baselines."""

import dataclasses
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.runs.results import Results

OURS = "ours"
_HIGHER, _LOWER, _NEITHER = 1, -1, 0
# In the order shown: a measure's title, and which way is better.
_MEASURES = {
    "accuracy": ("Accuracy", _HIGHER),
    "balanced_accuracy": ("Balanced accuracy", _HIGHER),
    "log_loss": ("Log loss", _LOWER),
    "roc_auc": ("ROC area", _HIGHER),
    "pr_auc": ("Precision-recall area", _HIGHER),
    "macro_f1": ("Macro F1", _HIGHER),
    "rmse": ("RMSE", _LOWER),
    "mae": ("MAE", _LOWER),
    "r2": ("R²", _HIGHER),
    "interval_coverage": ("Inside the 90% interval", _NEITHER),
    "rmse_by_target": ("RMSE of {}", _LOWER),
    "squared_error": ("Squared error per row", _LOWER),
    "like_error": ("Like error", _LOWER),
    "rounded_like_error": ("Like error, rounded", _LOWER),
    "precision_at_10": ("Precision at 10", _HIGHER),
    "recall_at_10": ("Recall at 10", _HIGHER),
    "ndcg_at_10": ("NDCG at 10", _HIGHER),
    "log_likelihood": ("Log-likelihood (nats)", _HIGHER),
    "log_likelihood_reverse": ("By reverse AIS (nats)", _NEITHER),
    "false_alarm_rate": ("False-alarm rate", _NEITHER),
    "detection_rate": ("Anomalies flagged", _NEITHER),
}
_RIVALS = {"scratch": "Same network, no pretraining", "relu": "ReLU network, no pretraining"}
_TREES = "trees"
_MOST_TARGETS = 8


@dataclasses.dataclass(frozen=True)
class Scores:
    """One measure's finite values on the test data, by model, and the metrics that they are."""

    title: str
    direction: int
    values: dict[str, float]
    keys: frozenset[str]

    def best(self, models: Iterable[str] | None = None) -> list[str]:
        """Returns the models that win or tie; none if the measure has no better direction."""
        merit = {who: self.direction * self.values[who] for who in models or self.values}
        top = max(merit.values())
        # Equal shares differ this much when only one was worked out in float32.
        return [
            who for who in merit if self.direction and math.isclose(merit[who], top, rel_tol=1e-6)
        ]

    @property
    def winners(self) -> list[str]:
        """The best models, if there is more than one to choose from."""
        return self.best() if len(self.values) > 1 else []

    @property
    def rival(self) -> str | None:
        """The best of the baselines."""
        baselines = [who for who in self.values if who != OURS]
        return next(iter(self.best(baselines)), None) if baselines else None

    @property
    def texts(self) -> dict[str, str]:
        """The values in writing, with enough digits that no loser looks like a winner."""
        size = abs(self.values.get(OURS, 0)) or max(map(abs, self.values.values()))
        winners = self.winners
        for digits in range(4, 9):
            texts = {who: rounded(value, size, digits) for who, value in self.values.items()}
            losing = {text for who, text in texts.items() if who not in winners}
            if losing.isdisjoint(texts[who] for who in winners):
                break
        return texts


def each_rival_once(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the metrics without those of `relu`, if that is the network `scratch` again."""
    relu = {key: value for key, value in metrics.items() if key.startswith("baseline_relu_")}
    is_copy = all(metrics.get(key.replace("relu", "scratch")) == relu[key] for key in relu)
    return {key: value for key, value in metrics.items() if not (is_copy and key in relu)}


def keys_by_measure(metrics: Iterable[str], measures: Iterable[str]) -> dict[str, dict[str, str]]:
    """Returns each measure's keys among the test figures, by model."""
    keys: dict[str, dict[str, str]] = {measure: {} for measure in measures}
    for key in metrics:
        # The longest, because one measure's name may end in another's.
        measure = max((each for each in keys if key.endswith(f"_{each}")), key=len, default=key)
        if key.removeprefix("test_") in keys:
            keys[key.removeprefix("test_")][OURS] = key
        elif key.startswith("baseline_") and measure in keys:
            keys[measure][key.removeprefix("baseline_").removesuffix(f"_{measure}")] = key
    return keys


def compare(results: Results) -> list[Scores]:
    """Returns the scores for each measure that our model or a baseline has."""
    metrics = each_rival_once(results.metrics)
    finite = (key for key, value in metrics.items() if np.isfinite(np.asarray(value, float)).all())
    measures = sorted(_MEASURES, key=lambda measure: measure != results.main_measure)
    return [
        score
        for measure, keys in keys_by_measure(finite, measures).items()
        for score in _scores(measure, keys, results)
    ]


def cross_validated(results: Results) -> list[Scores]:
    """Returns each measure's `mean` and `std` over the folds, in the place of two models."""
    scores = []
    for measure in _MEASURES:
        keys = {part: f"cv_{measure}_{part}" for part in ("mean", "std")}
        if keys["mean"] in results.metrics:
            scores += _scores(measure, keys, results)
    return scores


def _scores(measure: str, keys: dict[str, str], results: Results) -> list[Scores]:
    """Returns a measure's scores: one for each target, if it has a list of a few."""
    title, direction = _MEASURES[measure]
    table = pd.DataFrame({who: np.ravel(results.metrics[key]) for who, key in keys.items()})
    names = results.target_names or [f"target {at + 1}" for at in range(len(table))]
    return [
        Scores(title.format(name), direction, values, frozenset(keys.values()))
        for name, values in zip(names, table.to_dict("records"), strict=False)
        if len(table) <= _MOST_TARGETS
    ]


def model_names(results: Results, scores: list[Scores]) -> dict[str, str]:
    """Names each model that has a score, in the table's order."""
    task = results.task
    stages = results.history if results.uses_stack else pd.DataFrame()
    known = {OURS: task.model_title(stages), **_RIVALS, **task.baseline_titles}
    present = [who for score in scores for who in score.values]
    return {
        who: known.get(who, who.replace("_", " ").capitalize())
        for who in [*known, *present]
        if who in present
    }


def warnings_of(results: Results) -> list[str]:
    """Returns the run's own warnings, and one for each simple baseline that it does not beat."""
    scores, found = compare(results), list(results.warnings)
    for who, name in model_names(results, scores).items():
        shared = (each for each in scores if each.direction and {OURS, who} <= each.values.keys())
        if who in (OURS, _TREES, *_RIVALS) or (score := next(shared, None)) is None:
            continue
        # A network that computes the linear model differs from it by rounding.
        is_level = math.isclose(score.values[OURS], score.values[who], rel_tol=1e-4)
        is_behind = not is_level and score.best([OURS, who]) == [who]
        if is_behind or (is_level and who == "trivial"):
            found.append(
                f"The model is {'no better than' if is_level else 'behind'} the baseline "
                f"“{name}”: {score.texts[OURS]} against {score.texts[who]} ({score.title})."
            )
    return found


def against_trees(scores: list[Scores]) -> list[str]:
    """Returns a sentence if boosted trees win on any measure. They are a peer, not a floor."""
    shared = [each for each in scores if each.direction and {OURS, _TREES} <= each.values.keys()]
    lost = [each.title for each in shared if each.best([OURS, _TREES]) == [_TREES]]
    sentence = f"Boosted trees are ahead of the model on {len(lost)} of {len(shared)} measures"
    return [f"{sentence}: {', '.join(lost)}."] if lost else []


def effects_of_pretraining(scores: list[Scores]) -> Iterator[str]:
    """Yields a sentence for each network trained from scratch, on the first shared measure."""
    for who, network in (("scratch", "the same network"), ("relu", "a ReLU network")):
        for score in scores:
            if score.direction and {OURS, who} <= score.values.keys():
                best = score.best([OURS, who])
                verdict = "Level with" if len(best) == 2 else "Ahead of"
                yield (
                    f"{verdict if OURS in best else 'Behind'} {network} without pretraining: "
                    f"{score.texts[OURS]} against {score.texts[who]} ({score.title})."
                )
                break


def rounded(value: float, size: float, digits: int = 4) -> str:
    """Writes a number with the decimals that give `digits` figures to one of this `size`."""
    if not (1e-4 <= size < 1e12 and abs(value) < 1e12):
        return f"{value:.{digits}g}"
    return f"{value:z,.{max(0, digits - 1 - math.floor(math.log10(size)))}f}"
