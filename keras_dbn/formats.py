"""The number that every stored file carries, so that a release knows which it can open."""

import contextlib
from collections.abc import Iterator
from typing import Any

from keras_dbn.errors import InputError

FORMAT = 2


def require_format(found: object, what: object) -> int:
    """Returns a stored format number, unless it is newer than this release's."""
    if not isinstance(found, int):
        raise InputError(f"{what} is damaged: its format number is {found!r}.")
    if found > FORMAT:
        raise InputError(
            f"{what} has format {found}, from a newer keras-dbn. This one opens formats up to "
            f"{FORMAT}, so upgrade it."
        )
    return found


@contextlib.contextmanager
def reporting_damage(what: object, remedy: str) -> Iterator[None]:
    """Blames any error in the block on the stored file that it reads."""
    try:
        yield
    except Exception as error:  # Readers raise many kinds, by where the damage lies.
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(f"{what} is damaged ({reason}). {remedy}") from error


def with_format(config: dict[str, Any]) -> dict[str, Any]:
    """Returns a Keras config or a schema with this release's format number."""
    return {"format": FORMAT, **config}


def without_format(config: dict[str, Any], what: object) -> dict[str, Any]:
    """Checks and removes what `with_format` added. A config with no number has format 1."""
    config = dict(config)
    require_format(config.pop("format", 1), what)
    return config
