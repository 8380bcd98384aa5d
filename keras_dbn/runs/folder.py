"""Claiming a run folder, and telling a new run from one to resume."""

import contextlib
import hashlib
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import pandas as pd
import scipy.sparse

from keras_dbn.errors import InputError
from keras_dbn.files import written_whole
from keras_dbn.training import Rows

FORMAT = 1
METRICS_FILE = "metrics.json"  # Written last, so it marks a finished run.
_IDENTITY_FILE = "run.json"
_OUR_FILES = (
    *(METRICS_FILE, "flags.txt", "history.csv", "test_predictions.csv", "report.html"),
    *("dbn.keras", "model.keras", "model.json", "figures", "checkpoints"),
)


def new_folder(name: str) -> Path:
    """Makes runs/NAME/TIME, under a time that no other run has."""
    while True:
        folder = Path("runs", name, time.strftime("%Y%m%d-%H%M%S"))
        with contextlib.suppress(FileExistsError):
            folder.mkdir(parents=True)
            return folder
        time.sleep(0.5)


def require_writable(folder: Path, flag: str) -> None:
    """Raises unless files can be written in `folder`, or it can be made. It makes nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as probe:
            probe.write(bytes(2**16))
    except OSError as error:
        raise InputError(
            f"Cannot write in {nearest}: {error.strerror}. Choose another {flag}."
        ) from error


def is_finished(folder: Path, flags: dict[str, str], data: str) -> bool:
    """Says whether this run has finished here. It refuses a folder that holds another run."""
    path = folder / _IDENTITY_FILE
    if not path.exists():
        if taken := [name for name in _OUR_FILES if (folder / name).exists()]:
            raise InputError(
                f"{folder} is not a run folder, but holds {taken[0]}, which a run would replace. "
                "Choose another --run_dir."
            )
        return False
    try:
        stored = json.loads(path.read_bytes())
        before, data_before = dict(stored["flags"]), stored["data"]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Choose another --run_dir.") from error
    changes = [
        f"--{name} was {before.get(name, 'not given')} and is now {flags.get(name, 'not given')}"
        for name in sorted({*before, *flags})
        if before.get(name) != flags.get(name)
    ]
    if changes or data_before != data:
        raise InputError(
            f"{folder} holds another run: {'; '.join(changes) or 'the data has changed since'}. "
            "Choose another --run_dir, or undo the change to resume it."
        )
    return (folder / METRICS_FILE).exists()


@contextlib.contextmanager
def claimed(folder: Path, flags: dict[str, str], data: str) -> Iterator[None]:
    """Holds the folder for this job. The system frees the lock when the process ends, however."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another job is using {folder}. Wait for it, or choose another --run_dir."
        ) from None
    try:
        if is_finished(folder, flags, data):
            raise InputError(f"Another job has just finished the run in {folder}.")
        for leftover in folder.glob(".partial-*"):
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()
        write_json(folder / _IDENTITY_FILE, {"format": FORMAT, "flags": flags, "data": data})
        with written_whole(folder / "flags.txt") as scratch:
            scratch.write_text(flagfile(flags), encoding="utf-8")
        yield
    finally:
        lock.release()


def flagfile(flags: dict[str, str]) -> str:
    return "".join(f"--{name}={value}\n" for name, value in flags.items())


def write_json(path: Path, content: Any) -> None:
    with written_whole(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def fingerprint(*parts: Any) -> str:
    """Returns a digest of arrays, memory maps, sparse matrices and tables."""
    digest = hashlib.sha256()
    for part in (part for part in parts if part is not None):
        digest.update(repr((part.shape, list(getattr(part, "columns", [])))).encode())
        if scipy.sparse.issparse(part):
            digest.update(fingerprint(part.data, part.indices, part.indptr).encode())
        elif isinstance(part, pd.DataFrame) or part.dtype.kind in "OUS":
            digest.update(pd.util.hash_pandas_object(pd.DataFrame(part)).to_numpy().tobytes())
        else:
            rows = Rows(part)
            size = max(1, 2**24 // rows.row_bytes)
            for start in range(0, len(rows), size):
                digest.update(np.ascontiguousarray(rows.read(slice(start, start + size))).data)
    return digest.hexdigest()
