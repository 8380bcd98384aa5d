"""Messages for a file that is missing, or that its format's library cannot read."""

import contextlib
import difflib
import os
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from keras_dbn.errors import InputError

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
