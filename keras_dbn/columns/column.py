"""The decision that training makes for a column, and that later data is read by."""

import dataclasses
from typing import NamedTuple


@dataclasses.dataclass(frozen=True)
class Column:
    """How to read a column. What training did not show is None, and is found from later data.

    Attributes:
        kind: "number", "text", "date", or "unused" for an id or a column that is left out.
        decimal: The decimal mark of a number that could have either.
        unit: What bare numbers count, such as "kg" or "%"; "" if training had bare numbers.
        largest: The largest magnitude, which tells fractions from percentages.
        full_percent: The value of a workbook's cell that shows 100%.
        day_first: Whether 01/02/2024 is in February.
        year_first: Whether 24-01-15 is in 2024.
        first_year: The earliest of the hundred years that two digits stand for.
        zone: Whether a time with a zone means its "local" clock or "utc".
        gap_words: Text that stands for a gap, besides a blank.
        nan_word: The category that a data frame's NaN stands for, since pandas reads NA as NaN.
    """

    kind: str
    decimal: str | None = None
    unit: str | None = None
    largest: float | None = None
    full_percent: int = 100
    day_first: bool | None = None
    first_year: int | None = None
    zone: str = "local"
    gap_words: list[str] = dataclasses.field(default_factory=list)
    nan_word: str | None = None
    year_first: bool = False


class Hints(NamedTuple):
    """What the user says of one table, which overrides its cells, and its file's delimiter."""

    decimal: str | None = None
    day_first: bool | None = None
    delimiter: str | None = None
