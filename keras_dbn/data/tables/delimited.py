"""Delimited text: chardet finds the encoding, CleverCSV the delimiter, and Arrow the cells."""

import collections
import gzip
import io
import itertools
import re
from pathlib import Path

import chardet
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from keras_dbn.data.damage import check_expansion, expansion_limit, reading
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.tables.sheet import UNPACKED_MB, Sheet, check_width
from keras_dbn.errors import InputError

MAX_CELL = 131_072
# Unicode and Windows' code pages. Offered every encoding, the detector misreads short files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp932", "cp949", "gb18030", "big5"),
)
_UNUSED = "\x1e"  # A delimiter that no file has.
_UNIT_SEPARATOR = "\x1f"  # Stands in for `::`, beside which a quote is only a character.
_QUOTED = rb'("(?:[^"]++|"")*+")'


def read_delimited(path: Path, options: ReadOptions) -> Sheet:
    """Returns the rows below `options.skip_rows`."""
    content, notes = _as_utf8(path, options.encoding)
    skipped = options.skip_rows or 0
    content = b"".join(content.split(b"\n", skipped)[skipped:])
    delimiter = options.delimiter or _delimiter([line.decode() for line in _head(content)[:60]])
    content, parsed_with = _for_arrow(content, delimiter)
    try:
        cells, lengths = _rows(content, parsed_with, path)
    except pa.ArrowInvalid as error:
        raise InputError(f"{path} has a quoted cell that does not end, or a huge line.") from error

    ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n"))
    lines = np.arange(len(cells))
    if len(cells) < len(ends):  # Quoted cells hold line breaks.
        breaks = sum(pc.count_substring(pa.array(cells[at]), "\n").to_numpy() for at in cells)
        lines += np.cumsum(breaks) - breaks
    is_wrong = np.zeros(len(cells), bool)
    is_wrong[-1] = lines[-1] < len(ends) - 1  # An open quote has swallowed the empty last line.
    if np.diff(ends[lines], prepend=0).max() > MAX_CELL or len(cells) < len(ends):
        is_wrong |= np.any([cells[at].str.len() > MAX_CELL for at in cells], axis=0)
    if is_wrong.any():
        raise InputError(
            f"{path}, line {skipped + lines[is_wrong.argmax()] + 1}: a quoted cell does not end, "
            f"or is longer than {MAX_CELL:,} characters. Close or remove the quote."
        )
    lengths[np.diff(ends, prepend=-1)[lines] == 1] = 0
    return Sheet(cells.set_axis(skipped + lines + 1).iloc[:-1], lengths[:-1], delimiter, notes)


def _as_utf8(path: Path, given: str | None) -> tuple[bytes, list[str]]:
    with reading(path, "a table"):
        if path.suffix.lower() == ".gz":
            with gzip.open(path) as file:
                content = file.read(expansion_limit(path, UNPACKED_MB) + 1)
            check_expansion(path, len(content), UNPACKED_MB)
        else:
            content = path.read_bytes()
    found = given or _encoding(content)
    if found is None:
        raise InputError(
            f"{path} must be text, Excel, Parquet, .npy, .npz or .mat, but it is binary. "
            "Check its extension or, if it is text, give `encoding`."
        )
    try:
        content = (
            io.TextIOWrapper(io.BytesIO(content), found).read().removeprefix("\ufeff").encode()
        )
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {found} text throughout. Give its `encoding`, or save it as UTF-8."
        ) from error
    is_sure = given or found.lower().startswith(("utf", "ascii"))
    return content, [] if is_sure else [f"Read {path.name} as {found}; `encoding` overrides this."]


def _encoding(content: bytes) -> str | None:
    guesses = chardet.detect_all(
        content, ignore_threshold=True, max_bytes=len(content) + 1, include_encodings=_ENCODINGS
    )
    # A table has few words to go by, and a pound sign is a Polish letter in another code page.
    best = max(guesses, key=lambda g: g["confidence"] + 0.004 * (g["encoding"] == "Windows-1252"))
    return best["encoding"]


def _head(content: bytes) -> list[bytes]:
    return list(itertools.islice((line for line in io.BytesIO(content) if line.strip()), 100))


def _delimiter(head: list[str]) -> str:
    lines = [line.replace("\0", "") for line in head]
    if lines and all(re.match(r"\w+::", line) for line in lines):
        return "::"
    # Whole lines, but few of a wide table's: the detector's time grows with the text.
    count = max(4, 50_000 // max(map(len, lines), default=1))
    # A list in every row's cell must not outvote the mark that the header has too.
    counts = {mark: {line.count(mark) for line in lines} for mark in ",;\t|"}
    even = [mark for mark, found in counts.items() if len(found) == 1 and 0 not in found]
    dialect = clevercsv.Detector().detect("".join(lines[:count]), delimiters=even or list(counts))
    return (dialect and dialect.delimiter) or _UNUSED


def _for_arrow(content: bytes, delimiter: str) -> tuple[bytes, str]:
    """Returns the text with a one-byte delimiter, no padding before a quote, and an empty line."""
    mark = delimiter.encode()
    if delimiter == " ":
        content = re.sub(_QUOTED + rb"|(?m:^ +| +$| +(?= ))", rb"\1", content)
    elif mark + b" " in content and b' "' in content:
        content = re.sub(rb"(?m:^|(?<=%b)) *%b" % (re.escape(mark), _QUOTED), rb"\1", content)
    if len(mark) > 1:
        delimiter = _UNIT_SEPARATOR if delimiter == "::" else _UNUSED
        content = content.replace(mark, delimiter.encode())
    return content + (b"\n" if content.endswith(b"\n") else b"\n\n"), delimiter


def _rows(content: bytes, delimiter: str, path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """Returns rows of any length, padded. Arrow takes one length at a time, the commonest first."""
    single, others = _parse(b"".join(_head(content)) + b"\n", delimiter, 1)
    counts = collections.Counter({1: len(single)} | {n: len(rows) for n, rows in others.items()})
    check_width(widest := max(counts), path)
    width = counts.most_common(1)[0][0]
    cells, others = _parse(content, delimiter, width)
    lengths = np.full(len(cells) + sum(map(len, others.values())), width, np.int32)
    if not others:
        return cells, lengths
    parts = []
    for length, rows in others.items():
        check_width(length, path)
        lengths[list(rows)] = length
        part, _ = _parse("\n".join([*rows.values(), ""]).encode(), delimiter, length)
        if length > widest + 1:  # One long row must not widen a million others.
            part[widest] = part.iloc[:, widest:].sum(axis=1).astype("str")
        parts.append(part.iloc[:, : widest + 1].set_axis(list(rows)))
    cells.index = np.flatnonzero(lengths == width)
    return pd.concat([cells, *parts]).sort_index().fillna(""), lengths


def _parse(
    content: bytes, delimiter: str, width: int
) -> tuple[pd.DataFrame, dict[int, dict[int, str]]]:
    """Returns the rows of this width, and the text of the others by their length and position."""
    others: dict[int, dict[int, str]] = collections.defaultdict(dict)

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        others[row.actual_columns][row.number - 1] = row.text
        return "skip"

    names = [str(position) for position in range(width)]
    table = pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Only one thread can number the rows.
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**23, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char=delimiter != _UNIT_SEPARATOR and '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
    )
    return table.to_pandas().set_axis(range(width), axis=1), others
