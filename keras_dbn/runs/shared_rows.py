"""Test rows that training has seen, in this run or in the one that `pretrained` names."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.data.copies import row_hashes
from keras_dbn.encoding import Encoder
from keras_dbn.encoding.arrays import KEY
from keras_dbn.encoding.table import TableEncoder
from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.formats import FORMAT, require_format
from keras_dbn.pipeline.visible import input_chunks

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
    try:
        with np.load(path) as stored:
            number, hashes = int(stored["format"]), stored["hashes"]
    except Exception as error:  # NumPy and zipfile raise many kinds, by where the damage lies.
        raise InputError(f"{path} is damaged. Copy the run again, or delete this file.") from error
    require_format(number, path)
    return hashes


def described(is_shared: np.ndarray, figures: dict[str, float], is_pretrained: bool) -> list[str]:
    """Says how many test rows are training rows, and gives the `figures` of the others."""
    whose = " of this run or the `pretrained` one" * is_pretrained
    if is_shared.all():
        return [f"Every test row is a training row{whose}, so the test figures may flatter."]
    scores = ", ".join(f"{name} {value:.4g}" for name, value in figures.items())
    return [
        f"{is_shared.sum():,} of {len(is_shared):,} test rows are training rows{whose}. "
        f"Without them: {scores or 'no row has a label'}."
    ]
