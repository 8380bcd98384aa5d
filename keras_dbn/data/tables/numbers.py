"""Numbers as people write them: either decimal mark, thousands separators, a shared unit."""

import functools
import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keras_dbn.data.tables.cells import GAP, Cells, matches, normalised

_OTHER_MARK = {".": ",", ",": "."}
_UNIT = r"^[-+(]?([$€£¥₹]) ?[-+]?[\d.,]|\d ?([$€£¥₹%‰])$|^[-+]?[\d.,]+ ([^\W\d][\w/]{0,7}|°[CF]?)$"
_SPACERS = "[ '\N{RIGHT SINGLE QUOTATION MARK}]"
# The point in these cannot separate thousands.
_CLEAR_DECIMAL = re.compile(r"-?(0\.\d+|\d{4,}\.\d+|\d+\.(\d\d?|\d{4,}))")
_USUAL_GAPS = pa.array(["", "NA", "NaN", "nan", "?"])
EXACT_BELOW = 2**53


def _pattern(mark: str) -> str:
    decimal, thousands = re.escape(mark), re.escape(_OTHER_MARK[mark])
    grouped = rf"[1-9]\d{{0,2}}(({_SPACERS}\d{{3}})+|({thousands}\d{{3}})+)"
    if mark == ".":
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"  # Lakhs and crores.
    digits = rf"(\d+|{grouped})({decimal}\d*)?|{decimal}\d+"
    return rf"[-+]?(({digits})([eE][-+]?\d+)?|(?i:inf|infinity))"


class Numbers:
    """A column's distinct values, seen as numbers.

    Attributes:
        unit: A currency sign, `%` or short word that the numbers carry, or "".
        gaps: Which values stand for a gap.
    """

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        values = normalised(cells.distinct, "NFKC")
        self.gaps = matches(values, GAP)
        self.unit = _shared_unit(values.filter(~self.gaps))
        if self.unit:
            unit = re.escape(self.unit)
            values = pc.replace_substring_regex(
                values, rf"^([-+(]?){unit} ?|(\d) ?{unit}$", r"\1\2"
            )
        values = pc.replace_substring(values, "\N{MINUS SIGN}", "-")
        if pc.any(pc.or_(pc.ends_with(values, ")"), pc.ends_with(values, "-"))).as_py():
            # Accountants write a negative number as (12) or 12-.
            values = pc.replace_substring_regex(values, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")
        self.values = values
        self._fits = {mark: matches(self.values, _pattern(mark)) for mark in _OTHER_MARK}
        self.numeric = self._fits["."] | self._fits[","]
        self.words = ~(self.numeric | self.gaps)

    @functools.cached_property
    def proven_mark(self) -> str | None:
        """The decimal mark that this column's numbers need, by majority; None if either does."""
        point, comma = (self.cells.count(self._fits[mark]) for mark in ".,")
        return (
            None if point == comma and self._fits["."][self.numeric].all() else ".,"[comma > point]
        )

    def are_codes(self) -> bool:
        """Returns whether reading these as numbers would lose leading zeros or digits."""
        if not matches(self.values, r"\d+")[self.numeric].all():
            return False
        if matches(self.values, r"0\d+").any():
            return True
        long = self.values.filter(matches(self.values, r"\d{16,}")).to_pylist()
        return max(map(int, long), default=0) >= (EXACT_BELOW if self.gaps.any() else 2**63)

    def choose_mark(self, elsewhere: Iterable[str | None], delimiter: str | None) -> str:
        """Returns the decimal mark, from this column, the others, or the file's delimiter."""
        if self.proven_mark:
            return self.proven_mark
        marked = self.numeric & matches(self.values, ".*[.,].*")
        if not marked.any() or delimiter is None:
            return "."
        if len(proven := set(elsewhere) - {None}) == 1:
            return str(proven.pop())
        has_comma = matches(self.values, ".*,.*").any()
        if not proven and (delimiter == "," or (delimiter != ";" and not has_comma)):
            return "."
        raise self.cells.refusal(
            marked, "may hold decimals or thousands. Give --decimal=. or --decimal=, to say which."
        )

    def parse(self, mark: str) -> np.ndarray:
        """Returns each row's number: int64 if all are whole and none is missing, else float64."""
        if (misfits := ~(self._fits[mark] | self.gaps)).any():
            raise self.cells.refusal(
                misfits,
                f"is not a number with the decimal mark {mark!r}. Correct it, or give --decimal.",
            )
        plain = pc.if_else(self.gaps, None, self.values)
        if mark == "," or not matches(self.values, r"[-\d.]*")[~self.gaps].all():
            plain = pc.replace_substring_regex(plain, f"^[+]|{_SPACERS}|[{_OTHER_MARK[mark]}]", "")
            plain = pc.replace_substring(plain, ",", ".")
        numbers = plain.cast(pa.float64()).to_numpy(zero_copy_only=False)
        if (infinite := np.isinf(numbers)).any():
            raise self.cells.refusal(infinite, "is infinite. Give a number, or leave it empty.")
        if EXACT_BELOW <= np.abs(numbers).max() < 2**63 and matches(plain, r"-?\d+").all():
            numbers = plain.cast(pa.int64()).to_numpy()
        return narrowed(numbers)[self.cells.codes]


def plain_decimals(cells: Cells) -> np.ndarray | None:
    """Returns each row's number, if the column proves the decimal point and needs no other rule.

    Measurements seldom repeat, so working on their distinct values, as `Numbers` does, is slow.
    """
    if not any(map(_CLEAR_DECIMAL.fullmatch, cells.written[:20].to_pylist())):
        return None
    try:
        numbers = pc.if_else(pc.is_in(cells.written, _USUAL_GAPS), None, cells.written).cast("f8")
    except pa.ArrowInvalid:
        return None
    return narrowed(numbers.to_numpy()) if pc.all(pc.is_finite(numbers)).as_py() else None


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """Returns int64 if the numbers are all whole, with no gaps, and else float64."""
    exact = numbers.dtype.kind == "i" or (np.abs(numbers) < EXACT_BELOW).all()
    return numbers.astype(np.int64 if exact and (numbers == numbers.round()).all() else np.float64)


def _shared_unit(values: pa.Array) -> str:
    """Returns the sign or word that the first values all carry."""
    found = (re.search(_UNIT, text) for text in values[:50].to_pylist())
    units = (match[match.lastindex or 0] if match else "" for match in found)
    first = next(units, "")
    return first if first and all(unit == first for unit in units) else ""
