"""The report of a run: one HTML page that needs no other file."""

import base64
import dataclasses
import importlib.resources
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from keras_dbn.files import written_whole
from keras_dbn.runs.figures import write_figures
from keras_dbn.runs.figures.style import DOTS_PER_INCH, Plate
from keras_dbn.runs.findings import Findings

OURS = "ours"
_HIGHER, _LOWER, _NEITHER = 1, -1, 0
# In the order shown: a measure's title, and which way is better.
_MEASURES = {
    "accuracy": ("Accuracy", _HIGHER),
    "macro_f1": ("Macro F1", _HIGHER),
    "roc_auc": ("ROC area", _HIGHER),
    "rmse": ("RMSE", _LOWER),
    "mae": ("MAE", _LOWER),
    "r2": ("R²", _HIGHER),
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
_TASKS = {
    "classify": "Classification",
    "regress": "Regression",
    "autoencode": "Autoencoder",
    "unsupervised": "Unsupervised model",
    "recommend": "Recommender",
}
_BASELINES = {
    "scratch": "Same network, no pretraining",
    "relu": "ReLU network, no pretraining",
    "linear": "Principal components",
    "biases": "User and item biases",
    "popularity": "Most popular items",
    "always_like": "Always “like”",
    "trivial": "Always the mean",
}
_BASELINES_BY_TASK = {
    "classify": {"linear": "Logistic regression", "trivial": "Always the commonest class"},
    "regress": {"linear": "Ridge regression"},
}
_SCREEN_PIXELS_PER_INCH = 112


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
            texts = {who: _rounded(value, size, digits) for who, value in self.values.items()}
            losing = {text for who, text in texts.items() if who not in winners}
            if losing.isdisjoint(texts[who] for who in winners):
                break
        return texts


def write_report(findings: Findings, run_dir: str | Path) -> Path:
    """Writes `figures/*.png` and `report.html` in the run's folder, and returns the page's path."""
    plates = write_figures(findings, Path(run_dir, "figures"))
    scores = _compare(findings.metrics)
    compared = {key for score in scores for key in score.keys}
    others = {key: value for key, value in findings.metrics.items() if key not in compared}
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["written"] = _written
    template = importlib.resources.files(__package__).joinpath("report.html").read_text("utf-8")
    page = environment.from_string(template).render(
        findings=findings,
        task=_TASKS[findings.task],
        ours=OURS,
        scores=scores,
        models=_model_names(findings, scores),
        pretraining=list(_effects_of_pretraining(scores)),
        figures=[_embedded(path, plate) for path, plate in plates.items()],
        classes=[] if findings.per_class is None else list(findings.per_class.itertuples()),
        others={key: value for key, value in others.items() if not key.endswith("_seconds")},
        times={key: value for key, value in others.items() if key.endswith("_seconds")},
    )
    path = Path(run_dir, "report.html")
    with written_whole(path) as scratch:
        # File names that are not valid Unicode can reach the page as labels.
        scratch.write_text(page, encoding="utf-8", errors="replace")
    return path


def _compare(metrics: Mapping[str, Any]) -> list[Scores]:
    """Returns the scores for each measure that our model or a baseline has."""
    finite = {
        key: float(value)
        for key, value in metrics.items()
        if isinstance(value, numbers.Real) and math.isfinite(value)
    }
    keys: dict[str, dict[str, str]] = {measure: {} for measure in _MEASURES}
    for key in finite:
        measure = key.removeprefix("test_")
        if measure in keys:
            keys[measure][OURS] = key
        elif key.startswith("baseline_"):
            for measure in keys:
                if key.endswith(f"_{measure}"):
                    keys[measure][key.removeprefix("baseline_").removesuffix(f"_{measure}")] = key
    return [
        Scores(
            *_MEASURES[measure],
            values={who: finite[key] for who, key in found.items()},
            keys=frozenset(found.values()),
        )
        for measure, found in keys.items()
        if found
    ]


def _model_names(findings: Findings, scores: list[Scores]) -> dict[str, str]:
    """Names each model that has a score, in the table's order."""
    if findings.task == "recommend":
        ours = "RBM recommender"
    elif any(stage.startswith("layer_") for stage in findings.history.get("stage", [])):
        ours = "Deep belief network"
    else:
        ours = "Network, no pretraining"
    known = {OURS: ours} | _BASELINES | _BASELINES_BY_TASK.get(findings.task, {})
    present = [who for score in scores for who in score.values]
    return {
        who: known.get(who, who.replace("_", " ").capitalize())
        for who in [*known, *present]
        if who in present
    }


def _effects_of_pretraining(scores: list[Scores]) -> Iterator[str]:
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


def _embedded(path: Path, plate: Plate) -> dict[str, Any]:
    with Image.open(path) as image:
        width = round(image.width / DOTS_PER_INCH * _SCREEN_PIXELS_PER_INCH)
    data = base64.b64encode(path.read_bytes()).decode("ascii")
    return {"plate": plate, "file": f"figures/{path.name}", "width": width, "data": data}


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " · ".join(map(_written, value))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "n/a"
    return _rounded(value, abs(value)) if isinstance(value, float) else str(value)


def _rounded(value: float, size: float, digits: int = 4) -> str:
    """Writes a number with the decimals that give `digits` figures to one of this `size`."""
    if not (1e-4 <= size < 1e12 and abs(value) < 1e12):
        return f"{value:.{digits}g}"
    return f"{value:z,.{max(0, digits - 1 - math.floor(math.log10(size)))}f}"
