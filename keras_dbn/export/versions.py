"""The numbered folders of an export directory."""

import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from keras_dbn.files import sync


def newest_version(directory: Path) -> Path | None:
    """Returns the entry with the highest number, which is the one that a server loads."""
    numbered = [path for path in directory.iterdir() if path.name.isascii() and path.name.isdigit()]
    return max(numbered, key=lambda path: int(path.name), default=None)


def add_version(directory: Path, write: Callable[[Path], None]) -> Path:
    """Has `write` fill a hidden folder, and renames that to the next free number."""
    scratch = directory / f".partial-{uuid.uuid4().hex}"
    scratch.mkdir(parents=True)
    try:
        write(scratch)
        for path in (*scratch.rglob("*"), scratch):
            sync(path)
        while True:
            newest = newest_version(directory)
            version = directory / str(int(newest.name) + 1 if newest else 1)
            try:
                scratch.rename(version)
            except OSError:
                # A rename never replaces a folder with files, so one of two rivals ends up here.
                if not version.exists():
                    raise
            else:
                sync(directory)
                return version
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
