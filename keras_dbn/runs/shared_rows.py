"""Test rows that training has seen, in this run or in the one that `pretrained` names."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.data.copies import row_hashes
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.arrays import KEY
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.files import written_whole
from keras_dbn.formats import FORMAT, reporting_damage, require_format
from keras_dbn.pipeline import FittedModel
from keras_dbn.pipeline.scoring import named
from keras_dbn.pipeline.visible import input_chunks
from keras_dbn.tasks import Sample

SEEN_FILE = "seen_rows.npz"


def hashes_of(x: Any, encoder: Encoder, rows: Any = None) -> np.ndarray:
    """Returns a hash of what the model reads of each row."""
    is_table = isinstance(encoder, TableEncoder)
    chunks = input_chunks(x, encoder, rows)
    return np.concatenate([row_hashes(pd.DataFrame(c) if is_table else c[KEY]) for c in chunks])


def record(run_dir: Path, hashes: np.ndarray) -> None:
    with written_whole(run_dir / SEEN_FILE) as scratch, scratch.open("wb") as file:
        np.savez(file, format=FORMAT, hashes=np.unique(hashes))


def seen_by(run_dir: Path, x: Any, encoder: Encoder, unseen: np.ndarray | None) -> np.ndarray:
    """Returns the hashes of an earlier run's training rows. It held out `x[unseen]`."""
    path = run_dir / SEEN_FILE
    if not path.exists():  # Format 1 knows them only if it trained on this very data.
        own = np.arange(x.shape[0])
        return hashes_of(x, encoder, np.setdiff1d(own, own if unseen is None else unseen))
    remedy = "Copy the run again, or delete this file."
    with reporting_damage(path, remedy), np.load(path) as stored:
        number, hashes = int(stored["format"]), stored["hashes"]
    require_format(number, path)
    return hashes


def figures(
    fitted: FittedModel, x: Any, test: Sample, seen: np.ndarray
) -> tuple[dict[str, float], list[str]]:
    """Counts the test rows `x` that were `seen`, measures the others, and says so."""
    is_shared = np.isin(hashes_of(x, fitted.encoder), seen)
    counted: dict[str, float] = {"shared_test_rows": int(is_shared.sum())}
    if not is_shared.any():
        return {}, []
    if is_shared.all():
        return counted, ["Every test row is a training row, so the test figures may flatter."]
    others = test.subset(np.flatnonzero(~is_shared))
    found = named("unshared_test", fitted.task.measures(fitted, others))
    single = {key: value for key, value in found.items() if not isinstance(value, list)}
    scores = (f"{key.removeprefix('unshared_test_')} {value:.4g}" for key, value in single.items())
    return counted | found, [
        f"{is_shared.sum():,} of {len(is_shared):,} test rows are training rows. "
        f"Without them: {', '.join(scores) or 'no row has a label'}."
    ]
