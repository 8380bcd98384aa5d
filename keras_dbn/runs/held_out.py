"""The test rows that a run takes out of its data, and the record that `pretrained` reads."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn import data
from keras_dbn.data.recordings.cutting import Windows
from keras_dbn.data.spooling import gather
from keras_dbn.encoding import Encoder
from keras_dbn.files import written_whole
from keras_dbn.formats import FORMAT, reporting_damage, require_format
from keras_dbn.pipeline.splitting import splitter
from keras_dbn.pipeline.visible import take
from keras_dbn.runs.fingerprints import fingerprint
from keras_dbn.tasks import StackTask
from keras_dbn.training import Rows
from keras_dbn_settings import Splitting

SPLIT_FILE = "split.json"
_DEFAULT_FRACTION = 0.2


def hold_out(
    task: StackTask, examples: data.Examples, settings: Splitting, unseen: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, str]:
    """Returns the training rows, the test rows and a note.

    `unseen` are the rows that a stack pretrained on this very data never saw. They are the test
    rows again, unless the flags ask for another split.
    """
    is_asked = settings.test_fraction or settings.group_column or settings.split != "auto"
    if unseen is not None and len(unseen) and not is_asked:
        note = f"Test: The {len(unseen):,} rows that the `pretrained` run held out."
        x, rows = examples.x, np.setdiff1d(np.arange(examples.x.shape[0]), unseen)
        return x.apart(rows, unseen) if isinstance(x, Windows) else rows, unseen, note
    split = splitter(task, examples.x, examples.y, settings)
    train, test, note = split(settings.test_fraction or _DEFAULT_FRACTION)
    return train, test, f"Test: {note}"


def subset(examples: data.Examples, rows: np.ndarray) -> data.Examples:
    """Returns some rows, which stay on disk if the data is there."""
    x = examples.x
    if isinstance(x, Windows):
        x = x.subset(rows)
    elif isinstance(x, np.memmap):
        chunks = Rows(x, rows).raw_chunks()
        x = gather(chunks, (len(rows), *x.shape[1:]), x.dtype, data.ReadOptions(stream_above_mb=0))
    else:
        x = x.iloc[rows] if isinstance(x, pd.DataFrame) else x[rows]
    y = None if examples.y is None else examples.y[rows]
    return data.Examples(examples.name, x, y, target_names=examples.target_names)


def record(run_dir: Path, x: Any, encoder: Encoder, test_rows: np.ndarray | None) -> None:
    rows = [] if test_rows is None else test_rows.tolist()
    with written_whole(run_dir / SPLIT_FILE) as scratch:
        scratch.write_text(
            json.dumps({"format": FORMAT, "data": _mark(x, encoder), "test_rows": rows})
        )


def rows_unseen_by(run_dir: Path, x: Any, encoder: Encoder) -> np.ndarray | None:
    """Returns the rows of `x` that the run held out, or None if it trained on other data."""
    path, mark = run_dir / SPLIT_FILE, _mark(x, encoder)
    if not path.exists():
        return None
    with reporting_damage(path, "Copy the run again, or delete this file."):
        stored = json.loads(path.read_bytes())
        rows = np.array(stored["test_rows"], int) if stored["data"] == mark else None
    require_format(stored.get("format", 1), path)
    return rows


def _mark(x: Any, encoder: Encoder) -> str:
    """Digests a sample of what the model reads, which does not depend on the label columns."""
    rows = np.unique(np.linspace(0, x.shape[0] - 1, 256).astype(int))
    return fingerprint(rows, *encoder.inputs(take(x, rows)).values())
