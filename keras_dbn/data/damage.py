"""Messages for a file that is missing, damaged, or that unpacks to too much."""

import contextlib
import difflib
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from keras_dbn.errors import InputError

MOST_EXPANSION = 200
ARRAY_MB = 2048  # Any file of arrays may unpack to this much, because large ones are streamed.
_DAMAGE: tuple[type[Exception], ...] = (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    SyntaxError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextlib.contextmanager
def reading(path: Path, kind: str, *also: type[Exception]) -> Iterator[None]:
    """Turns the errors of a damaged or foreign file into an `InputError` that names it."""
    damage = (*_DAMAGE, *also)
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except damage as error:
        raise InputError(
            f"{path} cannot be read as {kind}: {str(error).rstrip('.')}. "
            "If it is damaged or cut short, copy or save it again."
        ) from error


def existing(source: str | os.PathLike[str]) -> Path:
    """Returns the path, or refuses it and suggests the nearest name in its folder."""
    path = Path(source).expanduser()
    if os.path.exists(path):
        return path
    siblings = [sibling.name for sibling in path.parent.glob("*")]
    close = difflib.get_close_matches(path.name, siblings, n=1)
    remedy = f"Did you mean {path.with_name(close[0])}?" if close else "Check the path."
    raise InputError(f"There is no file or folder {path.absolute()}. {remedy}")


def expansion_limit(path: Path, least_mb: int) -> int:
    """Returns the bytes that a compressed file may unpack to. Any file may reach `least_mb`."""
    return max(least_mb * 2**20, MOST_EXPANSION * path.stat().st_size)


def check_expansion(path: Path, size: int, least_mb: int) -> None:
    if size > (limit := expansion_limit(path, least_mb)):
        raise InputError(
            f"{path} unpacks to at least {size / 2**20:,.0f} MB, and its limit is "
            f"{limit / 2**20:,.0f} MB: {MOST_EXPANSION} times its size, or {least_mb:,} MB if that "
            "is more. If you trust the file, unpack it or save it without compression."
        )
