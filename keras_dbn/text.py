"""Labels, ids and cells as text."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types


def plain(value: Any) -> str | int | float | bool:
    """Returns a cell as a value that JSON can hold."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    return value if isinstance(value, str | int | float) else text_of(value)


def text_of(value: Any) -> str:
    """Returns a cell as text: "" for a gap, and "3" for both 3 and 3.0."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if types.is_scalar(value) and pd.isna(value):
        return ""
    if types.is_float(value) and float(value).is_integer():
        return str(int(value))
    return str(value)
