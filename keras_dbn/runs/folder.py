"""Claiming a run folder, and telling a new run from one to resume."""

import contextlib
import dataclasses
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

from keras_dbn.errors import InputError
from keras_dbn.files import written_whole

FORMAT = 1
METRICS_FILE = "metrics.json"  # Written last, so it marks a finished run.
_IDENTITY_FILE = "run.json"
_MAY_CHANGE = ("export_dir", "numeric_columns")
_OUR_FILES = (
    *(METRICS_FILE, "flags.txt", "history.csv", "test_predictions.csv", "report.html"),
    *("dbn.keras", "model.keras", "model.json", "recommender.npz", "split.json"),
    *("figures", "checkpoints"),
)


@dataclasses.dataclass(frozen=True)
class Identity:
    """What makes a run that run: its flags, as they would be typed, and its data's fingerprint."""

    flags: dict[str, str]
    data: str

    @property
    def flagfile(self) -> str:
        return "".join(f"--{name}={value}\n" for name, value in self.flags.items())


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
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(bytes(2**16))
    except OSError as error:
        raise InputError(
            f"Cannot write in {nearest}: {error.strerror}. Choose another {flag}."
        ) from error


def is_begun(folder: Path) -> bool:
    return (folder / _IDENTITY_FILE).exists()


def is_finished(folder: Path, identity: Identity) -> bool:
    """Says whether this run has finished here. It refuses a folder that holds another run.

    Until the run has been exported, `--export_dir` may change, since its disk may be full. So may
    `--numeric_columns`, since the checkpoints refuse any inputs but their own.
    """
    # In this order, because a job's chief may be claiming the folder while a worker looks.
    taken = [name for name in _OUR_FILES if (folder / name).exists()]
    if not is_begun(folder):
        if taken:
            raise InputError(
                f"{folder} is not a run folder, but holds {taken[0]}, which a run would replace. "
                "Choose another --run_dir."
            )
        return False
    path, finished, flags = folder / _IDENTITY_FILE, METRICS_FILE in taken, identity.flags
    try:
        stored = json.loads(path.read_bytes())
        before, data_before = dict(stored["flags"]), stored["data"]
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged. Choose another --run_dir.") from error
    changes = [
        f"--{name} was {before.get(name, 'not given')} and is now {flags.get(name, 'not given')}"
        for name in sorted({*before, *flags})
        if before.get(name) != flags.get(name) and (finished or name not in _MAY_CHANGE)
    ]
    if changes or data_before != identity.data:
        raise InputError(
            f"{folder} holds another run: {'; '.join(changes) or 'the data has changed since'}. "
            "Choose another --run_dir, or undo the change."
        )
    return finished


@contextlib.contextmanager
def claimed(folder: Path, identity: Identity) -> Iterator[None]:
    """Holds the folder for this job. The system frees the lock however the process ends."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"Another job is using {folder}. Wait for it, or choose another --run_dir."
        ) from None
    try:
        if is_finished(folder, identity):
            raise InputError(f"Another job has just finished the run in {folder}.")
        leftovers = [*folder.glob(".partial-*"), *folder.glob("figures/.partial-*")]
        for leftover in filter(Path.is_file, leftovers):
            leftover.unlink()
        write_json(folder / _IDENTITY_FILE, {"format": FORMAT, **dataclasses.asdict(identity)})
        with written_whole(folder / "flags.txt") as scratch:
            scratch.write_text(identity.flagfile, encoding="utf-8")
        yield
    finally:
        lock.release()


def write_json(path: Path, content: Any) -> None:
    with written_whole(path) as scratch:
        scratch.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")
