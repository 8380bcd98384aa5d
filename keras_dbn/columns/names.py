"""Matching and listing the names of columns."""

import collections
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence

from keras_dbn.columns.cells import PADDING
from keras_dbn.errors import InputError


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip(PADDING)


def loose_name(name: str) -> str:
    """Returns what is left of a name without case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", "", clean_name(name)).casefold()


def words_of(name: object) -> list[str]:
    """Returns the words of a name such as `PassengerId` or `pipe_ID`, in lower case."""
    return [word.lower() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])", str(name))]


def is_position(key: object) -> bool:
    return bool(re.fullmatch(r"-?\d+", str(key)))


def find_column(names: Sequence[str], wanted: object, argument: str) -> str:
    """Returns the column with this name; else at this position; else with a name that close."""
    key = str(wanted)
    if key not in names and is_position(key) and -len(names) <= int(key) < len(names):
        return names[int(key)]
    if key in (matched := names_like(names, [key])):
        return names[matched.index(key)]
    raise InputError(
        f"`{argument}` is {wanted!r}, but the {len(names)} columns are {listed(names, 30)}. Give a "
        "name, or a position from 0. If a file's columns are misread, give `delimiter` or `header`."
    )


def find_columns(names: Sequence[str], wanted: Iterable[object] | None, argument: str) -> list[str]:
    return list(dict.fromkeys(find_column(names, key, argument) for key in wanted or ()))


def names_like(names: Sequence[str], known: Collection[str]) -> list[str]:
    """Gives a column a known name where it alone differs from that only in case or spacing."""
    for simplify in (clean_name, loose_name):
        absent = {simplify(name): name for name in set(known).difference(names)}
        simple = {name: simplify(name) for name in names if absent and name not in known}
        counts = collections.Counter(simple.values())
        found = {name: absent.get(key, name) for name, key in simple.items() if counts[key] == 1}
        names = [found.get(name, name) for name in names]
    return list(names)


def refuse_repeats(names: Iterable[str]) -> None:
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise InputError(
            f"Columns are matched by name, but these names are used twice: {listed(repeated)}. "
            "Rename them."
        )


def listed(names: Sequence[object], most: int = 6) -> str:
    """Returns the first few names, and how many more there are."""
    shown = ", ".join(repr(name)[:80] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def column_notes(sentences: Mapping[str, Sequence[object]]) -> list[str]:
    """Fills each sentence's `{}` with its columns, leaving out the sentences that have none."""
    return [sentence.format(listed(names)) for sentence, names in sentences.items() if names]
