"""The settings that settle what a file leaves open."""

import codecs
import dataclasses
import math

from keras_dbn.errors import InputError

CHANNELS = {"grayscale": 1, "rgb": 3, "rgba": 4}
MOST_PIXELS = 2048 * 2048
_BLANKS = {"space": " ", "tab": "\t", r"\t": "\t"}


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Each field is also a flag of the same name. None means "find it from the data".

    Attributes:
        delimiter: One character, `tab` or `space`.
        decimal: `.` or `,`; the other then separates thousands.
        header: Whether the table's first row holds the column names.
        skip_rows: The number of lines above the table.
        encoding: A text file's encoding, by Python's name for it.
        sheet: A workbook's sheet, by name or by position from 0.
        day_first: Whether 01/02/2024 is in February.
        image_size: The (height, width) to which images are resized.
        color_mode: `grayscale`, `rgb` or `rgba`.
        categorical_columns: Columns to read as text, by name or position.
        stream_above_mb: An array larger than this stays on disk, as a memory map.
        numeric_columns: Columns to read as numbers, even if they look like codes.
        keep_empty_rows: Whether a table's row of empty cells is a row of gaps, as in `predict`.
        window: The files are recordings, to be cut into rows of this many samples.
        hop: The samples from the start of one window to that of the next.
        variable: Names or patterns, such as `*DE_time`, that pick a recording's signals.
    """

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    day_first: bool | None = None
    image_size: tuple[int, ...] | None = None
    color_mode: str | None = None
    categorical_columns: tuple[str | int, ...] | None = None
    stream_above_mb: float = 1024
    numeric_columns: tuple[str | int, ...] | None = None
    keep_empty_rows: bool = False
    window: int | None = None
    hop: int | None = None
    variable: str | tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.delimiter in _BLANKS:
            object.__setattr__(self, "delimiter", _BLANKS[self.delimiter])
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise self._refusal("delimiter", "one character, tab or space")
        if self.decimal not in (None, ".", ","):
            raise self._refusal("decimal", "a point or a comma")
        if self.skip_rows is not None and self.skip_rows < 0:
            raise self._refusal("skip_rows", "0 or more")
        if self.image_size is not None and (len(self.image_size) != 2 or min(self.image_size) < 1):
            raise self._refusal("image_size", "a height and a width, such as 32,32")
        if (pixels := math.prod(self.image_size or ())) > MOST_PIXELS:
            raise InputError(
                f"`image_size` needs {pixels:,} pixels for each image, and the limit is "
                f"{MOST_PIXELS:,}. Give a smaller size, such as 64,64."
            )
        if self.color_mode not in (None, *CHANNELS):
            raise self._refusal("color_mode", "grayscale, rgb or rgba")
        if isinstance(self.variable, str):
            object.__setattr__(self, "variable", (self.variable,))
        for name, least in {"window": 2, "hop": 1}.items():
            value = getattr(self, name)
            if value is not None and (value < least or value % 1):
                raise self._refusal(name, f"a whole number from {least}")
        if self.stream_above_mb < 0:
            raise self._refusal("stream_above_mb", "0 or more")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise self._refusal("encoding", "an encoding such as utf-8 or cp1252") from None

    def streams(self, num_bytes: int) -> bool:
        """Returns whether an array of this size stays on disk."""
        return num_bytes > self.stream_above_mb * 2**20

    def _refusal(self, argument: str, expected: str) -> InputError:
        return InputError(
            f"`{argument}` must be {expected}, but it is {getattr(self, argument)!r}."
        )
