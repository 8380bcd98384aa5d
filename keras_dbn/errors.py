"""The errors that a user can put right. The command line shows them without a traceback."""

import numbers


class InputError(ValueError):
    """Data, a file or a setting cannot be used. The message gives the cause and the remedy."""


class TrainingFailed(RuntimeError):
    """Training diverged or collapsed. The message names the layer and the setting to change."""


def require_count(name: str, value: object, minimum: int = 1) -> int:
    """Returns `value` as an int, if it is a whole number of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise InputError(f"`{name}` must be a whole number of at least {minimum}, not {value!r}.")
    return int(value)
