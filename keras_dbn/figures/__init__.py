"""The figures of a run, as PNG files."""

from pathlib import Path

import matplotlib.style

from keras_dbn.figures import anomaly_scores, confusion, curves, feature_map, image_grids, residuals
from keras_dbn.figures.style import STYLE, Plate
from keras_dbn.files import written_whole
from keras_dbn.runs.results import Findings

_DRAWERS = (
    confusion.draw,
    residuals.draw,
    anomaly_scores.draw,
    feature_map.draw,
    curves.draw,
    image_grids.draw,
)


def write_figures(findings: Findings, directory: Path) -> dict[Path, Plate]:
    """Writes every figure that the findings allow, and returns them by path in reading order."""
    directory.mkdir(parents=True, exist_ok=True)
    with matplotlib.style.context(["default", STYLE]):
        plates = {directory / f"{p.name}.png": p for draw in _DRAWERS for p in draw(findings)}
        for path, plate in plates.items():
            with written_whole(path) as scratch:
                # The picture grows to hold its labels, however long they are.
                plate.figure.savefig(scratch, bbox_inches="tight", pad_inches=0.04)
    return plates
