"""Numbers as people write them: either decimal mark, thousands separators, a shared unit."""

import functools
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from keras_dbn.columns.cells import GAP, Cells, as_numeral, matches, normalised
from keras_dbn.columns.column import Column

EXACT_BELOW = 2**53
_OTHER_MARK = {".": ",", ",": "."}
_UNIT = (
    r"^(?:[-+(]?(?P<before>[$€£¥₹]) *[-+(]?[-\d.,].*|.*\d ?(?P<sign>[$€£¥₹%‰])\)?"
    r"|[-+]?[\d.,]+ (?P<word>\pL[\pL\d_/]{0,7}|°[CF]?))$"
)
_SPACERS = "[ '\N{RIGHT SINGLE QUOTATION MARK}]"
# The point in these cannot separate thousands.
_CLEAR_DECIMAL = re.compile(r"-?(0\.\d+|\d{4,}\.\d+|\d+\.(\d\d?|\d{4,}))")
_USUAL_GAPS = pa.array(["", "NA", "NaN", "nan", "?"], pa.large_string())


def _pattern(mark: str) -> str:
    decimal, thousands = re.escape(mark), re.escape(_OTHER_MARK[mark])
    grouped = rf"[1-9]\d{{0,2}}(({_SPACERS}\d{{3}})+|({thousands}\d{{3}})+)"
    if mark == ".":
        grouped += r"|[1-9]\d?(,\d\d)+,\d{3}"  # Lakhs and crores.
    digits = rf"(\d+|{grouped})({decimal}\d*)?|{decimal}\d+"
    return rf"[-+]?(({digits})([eE][-+]?\d+)?|(?i:inf|infinity))"


class Numerals:
    """A column's distinct values, seen as numbers.

    Attributes:
        unit: A currency sign, `%` or short word that the numbers carry, or "".
        gaps, numeric: Which values stand for a gap, and which are numbers.
        proven_mark: The decimal mark that most of the numbers need; None if either does.
    """

    def __init__(self, series: pd.Series, known: Column | None) -> None:
        write = functools.partial(as_numeral, full_percent=known.full_percent if known else 100)
        self.cells = Cells(series, write)
        values = normalised(self.cells.distinct, "NFKC")
        self.gaps = matches(values, GAP)
        self.unit = self._unit(values, known.unit if known else None)
        if unit := re.escape(self.unit):
            # An accountant writes nil as "$ -".
            values = pc.replace_substring_regex(values, rf"^{unit} *-$", "0")
            around = rf"^([-+(]?){unit} *|(\d) ?{unit}(\)?)$"
            values = pc.replace_substring_regex(values, around, r"\1\2\3")
        if known:  # Spreadsheets and data frames write a column of 0 and 1 either way.
            for digit, word in enumerate(["false", "true"]):
                values = pc.if_else(pc.equal(pc.ascii_lower(values), word), str(digit), values)
        values = pc.replace_substring(values, "\N{MINUS SIGN}", "-")
        if pc.any(pc.or_(pc.ends_with(values, ")"), pc.ends_with(values, "-"))).as_py():
            # Accountants write a negative number as (12) or 12-.
            values = pc.replace_substring_regex(values, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")
        self.values = values
        self._fits = {mark: matches(values, _pattern(mark)) for mark in _OTHER_MARK}
        self.numeric = self._fits["."] | self._fits[","]
        self.proven_mark = None
        if (self._fits["."] != self._fits[","]).any():
            self.proven_mark = max(".,", key=lambda mark: self.cells.count(self._fits[mark]))

    def _unit(self, values: pa.Array, expected: str | None) -> str:
        """Returns training's unit, unless a cell has another; else the one that most cells have."""
        candidates = ~self.gaps & ~matches(values, r"[-\d.,]*")
        if not candidates.any():
            return ""
        found = pc.extract_regex(values.filter(candidates).cast(pa.string()), _UNIT)
        units = np.full(len(values), "", object)
        units[candidates] = pc.binary_join_element_wise(*found.flatten(), "").fill_null("")
        carried = units != ""
        if expected:
            others = carried & (units != expected)
            for other in units[others][:1]:
                problem = f"is in {other!r}, but training's unit was {expected!r}. Convert it."
                self.cells.refuse(others, problem)
            return expected
        shared = set(units[carried])
        is_usual = len(shared) == 1 and 2 * self.cells.count(carried) > self.cells.count(~self.gaps)
        return shared.pop() if is_usual else ""

    def are_codes(self) -> bool:
        """Returns whether reading these as numbers would lose leading zeros or digits."""
        if not matches(self.values, r"-?\d+")[self.numeric].all():
            return False
        long = self.values.filter(matches(self.values, r"-?\d{16,}")).to_pylist()
        is_long = any(len(digits) > 20 or abs(int(digits)) > EXACT_BELOW for digits in long)
        return is_long or bool(matches(self.values, r"0\d+").any())

    def usual_mark(self, delimiter: str | None, is_disputed: bool) -> str | None:
        """Returns the mark that a file with this delimiter has, if any number needs one."""
        marked = self.numeric & matches(self.values, ".*[.,].*")
        has_comma = matches(self.values, ".*,.*").any()
        if is_disputed or delimiter == ";" or (has_comma and delimiter not in (None, ",")):
            remedy = "Give `decimal='.'` or `decimal=','` to say which."
            self.cells.refuse(marked, f"may hold decimals or thousands. {remedy}")
        return "." if marked.any() else None

    def parse(self, mark: str) -> np.ndarray:
        """Returns each row's number, or NaN."""
        self.cells.refuse(
            ~(self._fits[mark] | self.gaps),
            f"is not a number with the decimal mark {mark!r}. Correct it, or give `decimal`.",
        )
        plain = pc.if_else(self.gaps, None, self.values)
        if mark == "," or not matches(self.values, r"[-\d.]*")[~self.gaps].all():
            plain = pc.replace_substring_regex(plain, f"^[+]|{_SPACERS}|[{_OTHER_MARK[mark]}]", "")
            plain = pc.replace_substring(plain, ",", ".")
        return plain.cast(pa.float64()).to_numpy(zero_copy_only=False)[self.cells.codes]


def plain_decimals(series: pd.Series) -> np.ndarray | None:
    """Returns each row's number, if the text proves the decimal point and needs no other rule.

    Measurements seldom repeat, so working on their distinct values, as `Numerals` does, is slow.
    """
    if series.dtype != "str":
        return None
    text = pa.array(series, pa.large_string())
    if not any(_CLEAR_DECIMAL.fullmatch(cell or "") for cell in text[:20].to_pylist()):
        return None
    try:
        numbers = pc.if_else(pc.is_in(text, _USUAL_GAPS), None, text).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return numbers.to_numpy(zero_copy_only=False)


def narrowed(numbers: np.ndarray) -> np.ndarray:
    """Returns int64 if the numbers are all whole, with no gaps."""
    is_whole = (np.abs(numbers) <= EXACT_BELOW).all() and (numbers == numbers.round()).all()
    return numbers.astype(np.int64) if is_whole else numbers
