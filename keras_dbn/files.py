"""Writing files so that they appear whole or not at all, and only where they may."""

import contextlib
import errno
import os
import re
import uuid
from collections.abc import Iterator
from pathlib import Path

from keras_dbn.errors import InputError

# Leftovers are deleted by this name, so it must be one that no user would choose.
_SCRATCH_PREFIX = ".partial-keras-dbn-"
# One slash, because `Path` drops the second. Two letters, because one is a Windows drive.
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:[/\\]")


@contextlib.contextmanager
def written_whole(path: str | Path) -> Iterator[Path]:
    """Yields a scratch path with the same suffix, which replaces `path` if the block succeeds."""
    path = Path(path)
    if is_read_only(path):
        raise PermissionError(errno.EACCES, "The file is read-only", str(path))
    scratch = path.with_name(f"{_SCRATCH_PREFIX}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield scratch
        sync(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def leftovers_in(folder: Path) -> list[Path]:
    """Returns the scratch files that `written_whole` left behind when its process was killed."""
    return [path for path in folder.glob(f"{_SCRATCH_PREFIX}????????-*") if path.is_file()]


def sync(path: Path) -> None:
    """Waits until a file, or a folder's list of names, would survive a power cut."""
    is_windows = os.name == "nt"
    if is_windows and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDWR if is_windows else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts cannot sync.
            raise
    finally:
        os.close(descriptor)


def is_read_only(path: Path) -> bool:
    """Looks at the mode too, which neither a rename nor the root user would heed."""
    return path.is_file() and not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK))


def require_local(name: str, path: str | Path | None) -> None:
    """Refuses a URL, which would otherwise be taken for a folder with a name such as `gs:`."""
    if path is not None and _URL.match(str(path)):
        raise InputError(
            f"{name} must be a local path, but {path} is a URL. Mount the storage, or use a "
            "local folder and copy it."
        )
