"""The library's messages name Python arguments. On the command line they name flags."""

import re

from absl.flags import FlagValues

# The flags that may stand for an argument of another name.
_OTHER_NAMES = {"source": ("dataset", "input"), "directory": ("export_dir",)}


def with_flags(values: FlagValues, message: str) -> str:
    """Writes `split='random'` as --split=random, if the command has that flag."""

    def as_flag(argument: re.Match) -> str:
        names = _OTHER_NAMES.get(argument["name"], [argument["name"]])
        flag = next((f"--{name}" for name in names if name in values), None)
        if flag and (value := argument["value"]):
            return f"{flag}={value.lower() if value in ('True', 'False') else value}"
        return flag or argument[0]

    return re.sub(r"`(?P<name>\w+)(?:='?(?P<value>[^`']+)'?)?`", as_flag, message)
