"""Telling an id from a measurement. An id can give the label away, and scores do not show it."""

import re

import numpy as np
import pandas as pd

from keras_dbn.columns.names import words_of

_FEWEST_ROWS = 10
_FEWEST_SHUFFLED_ROWS = 30
_FEWEST_GROUPS = 10
_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid"}
_COUNTER_WORDS = {
    *("case", "code", "counter", "customer", "entry", "idx", "index", "instance", "item", "key"),
    *("no", "nr", "num", "number", "obs", "observation", "participant", "patient", "record"),
    *("row", "rownames", "sample", "seq", "serial", "specimen", "subject", "user"),
}
# These are found in a name whose words are run together.
_PERSON = re.compile(
    "(animal|client|customer|donor|email|employee|member|mrn|participant|patient|person|^pid"
    "|speaker|student|subject|user)s?(id|no|nr|num|number|code|key|name)?$"
)
_GOODS_OR_PLACE = re.compile(
    "article|branch|brand|item|model|outlet|product|restaurant|shop|sku|stock|store|post|zip|band"
)
_PRICE = re.compile("price|cost|fare|preis|prix|precio")
_MEASURE_WORDS = {
    *("second", "sec", "minute", "min", "hour", "day", "week", "month", "quarter", "year", "jahr"),
    *("t", "time", "timestamp", "date", "period", "step", "epoch", "cycle", "age", "dose", "rank"),
    *("depth", "distance", "height", "length", "width", "diameter", "area", "volume", "size"),
    *("weight", "mass", "speed", "angle", "temp", "temperature", "pressure", "frequency", "count"),
    *("wavelength", "amount", "income", "salary", "revenue", "sale", "score", "total", "mileage"),
    *("sqft", "rent", "fee"),
}


def is_named_id(column: pd.Series) -> bool:
    """Whether whole numbers or text have a name that starts or ends with a word such as "id"."""
    words = words_of(column.name)
    is_named = _ID_WORDS.intersection(words[:1] + words[-1:]) and not _PRICE.search("".join(words))
    return bool(is_named) and _may_be_id(column)


def is_row_number(column: pd.Series, table_rows: int, *, is_first: bool) -> bool:
    """Whether distinct whole numbers, in the file's order, only count the rows."""
    values, words = column.dropna(), words_of(column.name)
    stems = {*words, *(word.removesuffix("s") for word in words)}
    if len(values) < _FEWEST_ROWS or _PRICE.search("".join(words)) or not _may_be_id(values):
        return False
    is_sorted = values.is_monotonic_increasing or values.is_monotonic_decreasing
    is_dense = values.min() >= 0 and values.max() <= table_rows
    is_unnamed = is_first and re.fullmatch(r"(?i)(column|unnamed)?[\W_]*[01]?", str(column.name))
    is_counter = is_unnamed or _COUNTER_WORDS.intersection(words[-1:])
    if stems & _MEASURE_WORDS and not is_counter:
        return False
    # A shuffled file keeps the numbers of its old order. A few counts may all differ by chance.
    was_sorted = (is_dense and len(values) >= _FEWEST_SHUFFLED_ROWS) or (
        is_counter and np.ptp(values) <= table_rows
    )
    return bool(is_sorted or was_sorted) and values.is_unique


def grouping_id(table: pd.DataFrame, y: np.ndarray, are_classes: bool) -> str | None:
    """Returns the id with many values, within each of which the target hardly changes, if any."""
    found = {}
    for name, column in table.items():
        if not (most_change := _most_change_within(column)):
            continue
        repeated = (column.notna() & column.duplicated(keep=False)).to_numpy()
        groups, distinct = column[repeated].factorize()
        if len(distinct) >= _FEWEST_GROUPS:
            within = _spread(y[repeated], groups, are_classes)
            if within < most_change * _spread(y[repeated], groups * 0, are_classes):
                found[str(name)] = len(distinct)
    # Of a patient and a visit, the patient keeps both whole.
    return min(found, key=found.__getitem__, default=None)


def _most_change_within(column: pd.Series) -> float:
    """Returns the share of the target's variance that may lie within a group of this column.

    A person's rows are one case even if some labels differ. A product's rows are not.
    """
    words = words_of(column.name)
    if _PERSON.search("".join(words)) and _may_be_id(column):
        return 0.4
    is_code = column.dtype == "str" and column.iloc[:100].dropna().str.contains(r"\d").all()
    is_counter = words and _COUNTER_WORDS.issuperset(words) and _may_be_id(column)
    is_id = is_code or is_counter or is_named_id(column)
    return 0.1 if is_id and not _GOODS_OR_PLACE.search("".join(words)) else 0


def _spread(y: np.ndarray, groups: np.ndarray, are_classes: bool) -> float:
    """Returns the variance within groups, which for classes is how often two rows disagree."""
    sizes = np.bincount(groups)
    if are_classes:
        alike = pd.DataFrame({"group": groups, "class": y}).groupby(["group", "class"]).size()
        squares = len(y) - (alike**2 / sizes[alike.index.get_level_values("group")]).sum()
    else:
        frame = pd.DataFrame(y)
        squares = ((frame - frame.groupby(groups).transform("mean")) ** 2 / frame.var()).sum().sum()
    return float(squares / (len(y) - len(sizes)))


def names_each_row(column: pd.Series) -> bool:
    """Whether text or whole numbers are all different."""
    return _may_be_id(column) and column.dropna().is_unique


def _may_be_id(column: pd.Series) -> bool:
    return column.dtype.kind in "iO" or (column.dtype.kind == "f" and not (column % 1 > 0).any())
