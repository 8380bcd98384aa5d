"""The number that every stored file carries, so that a release knows which it can open."""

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
