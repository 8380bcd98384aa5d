"""Claiming a run folder, and telling a new run from one to resume."""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import filelock

from keras_dbn.errors import InputError
from keras_dbn.files import leftovers_in, written_whole
from keras_dbn.pipeline.fitted import MACHINE_FILE
from keras_dbn.pipeline.jobs import JOBS
from keras_dbn.runs.record import RECORD_FILE, Identity, Record

METRICS_FILE = "metrics.json"  # Written last, so it marks a finished run.
CHECKPOINTS = "checkpoints"
_FLAGS_FILE = "flags.txt"
_RESULTS = (
    *("history.csv", "test_predictions.csv", "report.html", "figures"),
    *("dbn.keras", "model.keras", "model.json", "recommender.npz", "split.json"),
    *("seen_rows.npz", "importance.csv", "forecaster.npz"),
    *map(MACHINE_FILE.format, JOBS),
)
_REPLACED = (METRICS_FILE, _FLAGS_FILE, *_RESULTS, CHECKPOINTS)
WRITTEN = (*_REPLACED, RECORD_FILE, "logs", ".lock")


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


def begun_run(folder: Path, flags: dict[str, str]) -> Record | None:
    """Returns the record of the run here, if there is one. It refuses a run with other flags.

    Until the run has been exported, `export_dir` may change, since its disk may be full.
    """
    # In this order, because a job's chief may be claiming the folder while a worker looks.
    taken = [name for name in _REPLACED if (folder / name).exists()]
    record = Record.read(folder)
    if record is None:
        if taken:
            raise InputError(
                f"{folder} is not a run folder, but holds {taken[0]}, which a run would replace. "
                "Choose another `run_dir`."
            )
        return None
    before = record.identity.flags
    changes = [
        f"`{name}` was {before.get(name, 'not given')} and is now {flags.get(name, 'not given')}"
        for name in sorted({*before, *flags})
        if before.get(name) != flags.get(name) and (METRICS_FILE in taken or name != "export_dir")
    ]
    if changes:
        raise _another_run(folder, "; ".join(changes))
    return record


def is_finished(folder: Path, identity: Identity) -> bool:
    """Says whether this run has finished here. It refuses a folder that holds another run.

    An unfinished run of an earlier format may have another fingerprint for the very same file,
    because values were read differently. Its checkpoints know the encoded rows, so they decide.
    """
    record, finished = begun_run(folder, identity.flags), (folder / METRICS_FILE).exists()
    if record and record.identity.data != identity.data:
        if not record.is_of_earlier_format:
            raise _another_run(folder, "the data has changed since")
        if finished:
            raise _another_run(folder, "the data has changed since, or is now read differently")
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
            f"Another job is using {folder}. Wait for it, or choose another `run_dir`."
        ) from None
    try:
        if is_finished(folder, identity):
            raise InputError(f"Another job has just finished the run in {folder}.")
        for leftover in (*leftovers_in(folder), *leftovers_in(folder / "figures")):
            leftover.unlink()
        yield
    finally:
        lock.release()


def begin(folder: Path, record: Record) -> None:
    record.write(folder)
    with written_whole(folder / _FLAGS_FILE) as scratch:
        scratch.write_text(record.identity.flagfile, encoding="utf-8")


def set_aside(folder: Path, record: Record) -> Path:
    """Moves all that the run has made into a new subfolder with this record, and returns that."""
    names = (folder / f"earlier_{number}" for number in itertools.count(1))
    aside = next(path for path in names if not path.exists())
    aside.mkdir()
    begin(aside, record)
    # The checkpoints go last, so that after an interruption they call for the rest to go too.
    for name in (*_RESULTS, "logs", CHECKPOINTS):
        if (folder / name).exists():
            (folder / name).rename(aside / name)
    return aside


def _another_run(folder: Path, difference: str) -> InputError:
    return InputError(
        f"{folder} holds another run: {difference}. Choose another `run_dir`, or undo the change."
    )
