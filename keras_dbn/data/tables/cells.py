"""A column of text cells that knows where in the file it came from."""

import dataclasses
import functools
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keras_dbn.errors import InputError

# Gaps among numbers and dates. Among words they are words: NA may be North America.
GAP = r"(?i:|na|n/a|n\.a\.|nan|nat|null|none|missing|\\N|<na>|[?.–—-]|--|#[a-z/0]+[!?]?)"  # noqa: RUF001
PADDING = " \t\r\n\0\u00a0\u200b\u202f\u3000\ufeff"


@dataclasses.dataclass(frozen=True, eq=False)
class Cells:
    """One column as written. Work is done on its distinct values, then spread to its rows."""

    name: str
    written: pa.ChunkedArray
    lines: np.ndarray
    path: Path

    @functools.cached_property
    def _encoded(self) -> pa.DictionaryArray:
        encoded = self.written.dictionary_encode().combine_chunks()
        unpadded = trimmed(encoded.dictionary)
        if unpadded.equals(encoded.dictionary):
            return encoded
        return unpadded.dictionary_encode().take(encoded.indices)

    @property
    def distinct(self) -> pa.Array:
        """The values without their padding, in order of first appearance."""
        return self._encoded.dictionary

    @property
    def codes(self) -> np.ndarray:
        """Each row's position in `distinct`."""
        return self._encoded.indices.to_numpy()

    def rows(self, start: int, stop: int) -> "Cells":
        return Cells(self.name, self.written[start:stop], self.lines[start:stop], self.path)

    def count(self, chosen: np.ndarray) -> int:
        """Returns the number of rows that hold one of the chosen distinct values."""
        return int(chosen[self.codes].sum())

    def refusal(self, chosen: np.ndarray, problem: str) -> InputError:
        """Returns an error on the first row that holds one of the chosen distinct values."""
        row = int(chosen[self.codes].argmax())
        return InputError(
            f"{self.path}, line {self.lines[row]}, column {self.name!r}: "
            f"{self.written[row].as_py()[:60]!r} {problem}"
        )


def trimmed(values: pa.Array) -> pa.Array:
    return pc.utf8_trim(values, PADDING)


def is_blank(values: pa.Array) -> np.ndarray:
    return np.asarray(pc.equal(trimmed(values), ""))


def matches(values: pa.Array, pattern: str) -> np.ndarray:
    """Returns which values match the whole pattern."""
    return pc.match_substring_regex(values, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def normalised(values: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """Returns the values in a Unicode normal form. Arrow's own function does not compose."""
    if pc.all(pc.string_is_ascii(values), min_count=0).as_py():
        return values
    return pa.array([unicodedata.normalize(form, text) for text in values.to_pylist()])


def clean_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip(PADDING)


def loose_name(name: str) -> str:
    """Returns what is left of a column's name without case, spaces, `_` and `-`."""
    return re.sub(r"[\s_-]+", "", clean_name(name)).casefold()


def find_column(names: Sequence[str], wanted: str | int, flag: str, path: Path) -> str:
    """Returns the column with this name; else at this position; else with a name that close."""
    key = clean_name(str(wanted))
    if key in names:
        return key
    if re.fullmatch(r"-?\d+", key) and -len(names) <= int(key) < len(names):
        return names[int(key)]
    close = [name for name in names if loose_name(name) == loose_name(key)]
    if len(close) == 1:
        return close[0]
    listed = ", ".join(repr(name[:40]) for name in names[:30]) + (", ..." if names[30:] else "")
    raise InputError(
        f"--{flag} is {wanted!r}, but the {len(names)} columns of {path} are {listed}. Give a "
        "name, or a position from 0. If the columns are misread, give --delimiter or --header."
    )
