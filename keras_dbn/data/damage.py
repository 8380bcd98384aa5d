"""One message for a file that its format's library cannot read."""

import contextlib
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from keras_dbn.errors import InputError

_DAMAGE = (OSError, EOFError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile, zlib.error)


@contextlib.contextmanager
def reading(path: Path, kind: str, *also: type[Exception]) -> Iterator[None]:
    """Turns the errors of a damaged or foreign file into an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    except (*_DAMAGE, *also) as error:
        raise InputError(
            f"{path} cannot be read as {kind}: {str(error).rstrip('.')}. "
            "If it is damaged or cut short, copy or save it again."
        ) from error
