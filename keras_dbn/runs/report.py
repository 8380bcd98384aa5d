"""The report of a run: one HTML page that needs no other file."""

import base64
import importlib.resources
import io
import math
from pathlib import Path
from typing import Any

import jinja2
from PIL import Image

from keras_dbn.figures import DOTS_PER_INCH, Chart, as_png, write_charts
from keras_dbn.files import written_whole
from keras_dbn.runs.comparison import (
    OURS,
    against_trees,
    compare,
    cross_validated,
    each_rival_once,
    effects_of_pretraining,
    model_names,
    rounded,
    warnings_of,
)
from keras_dbn.runs.results import Results

_SCREEN_PIXELS_PER_INCH = 112


def write_report(results: Results, run_dir: str | Path) -> Path:
    """Writes `figures/` and `report.html` in the run's folder, and returns the page's path."""
    charts = write_charts(results.charts, Path(run_dir, "figures"), results.figure_format)
    scores, folds = compare(results), cross_validated(results)
    compared = {key for score in (*scores, *folds) for key in score.keys}
    metrics, importance = each_rival_once(results.metrics), results.importance
    others = {key: value for key, value in metrics.items() if key not in compared}
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["written"] = _written
    environment.filters["rounded"] = rounded
    template = importlib.resources.files(__package__).joinpath("report.html").read_text("utf-8")
    page = environment.from_string(template).render(
        results=results,
        task=results.task.title,
        ours=OURS,
        scores=scores,
        warnings=warnings_of(results),
        models=model_names(results, scores),
        against_trees=against_trees(scores),
        folds=folds,
        columns=[] if importance is None else list(importance.itertuples()),
        pretraining=list(effects_of_pretraining(scores)),
        figures=[_embedded(path, chart) for path, chart in charts.items()],
        classes=[] if results.per_class is None else list(results.per_class.itertuples()),
        others={key: value for key, value in others.items() if not key.endswith("_seconds")},
        times={key: value for key, value in others.items() if key.endswith("_seconds")},
    )
    path = Path(run_dir, "report.html")
    with written_whole(path) as scratch:
        # File names that are not valid Unicode can reach the page as labels.
        scratch.write_text(page, encoding="utf-8", errors="replace")
    return path


def _embedded(path: Path, chart: Chart) -> dict[str, Any]:
    png = path.read_bytes() if path.suffix == ".png" else as_png(chart)
    with Image.open(io.BytesIO(png)) as image:
        width = round(image.width / DOTS_PER_INCH * _SCREEN_PIXELS_PER_INCH)
    data = base64.b64encode(png).decode("ascii")
    return {"chart": chart, "file": f"figures/{path.name}", "width": width, "data": data}


def _written(value: Any) -> str:
    if isinstance(value, list | tuple):
        return " · ".join(map(_written, value))
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "n/a"
    return rounded(value, abs(value)) if isinstance(value, float) else str(value)
