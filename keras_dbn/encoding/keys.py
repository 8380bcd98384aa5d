"""Column names as keys that a SavedModel's signature accepts."""

import keyword
import re
import unicodedata
from collections.abc import Iterable

LONGEST_KEY = 60


def keys_for(names: Iterable[str]) -> list[str]:
    """Returns a distinct key for each name.

    A name is put in lower case and loses its accents; each run of anything but a-z and 0-9
    becomes one underscore, or nothing at either end; and it is cut to 60 characters. A key that
    is then empty, starts with a digit or is reserved in Python gets `column_` in front. A key
    already taken gets `_2`, `_3` and so on.
    """
    keys: dict[str, None] = {}
    last_suffix: dict[str, int] = {}
    for name in names:
        letters = unicodedata.normalize("NFKD", name).casefold()
        letters = "".join(letter for letter in letters if not unicodedata.combining(letter))
        stem = "_".join(re.findall("[a-z0-9]+", letters))[:LONGEST_KEY]
        if not stem.isidentifier() or keyword.iskeyword(stem) or stem == "self":
            stem = f"column_{stem}"
        key = stem = stem.rstrip("_")
        while key in keys:
            last_suffix[stem] = last_suffix.get(stem, 1) + 1
            key = f"{stem}_{last_suffix[stem]}"
        keys[key] = None
    return list(keys)
