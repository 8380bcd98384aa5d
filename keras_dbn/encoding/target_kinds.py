"""Whether a target is a class or a quantity."""

from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns.labels import is_one_hot, labelled_targets
from keras_dbn.encoding.classes import Classes
from keras_dbn.encoding.quantities import Quantities

MOST_INTEGER_CLASSES = 20


def holds_classes(y: Any) -> tuple[bool, str]:
    """Returns whether the targets are classes and not quantities, and a sentence that says why.

    Text, categories, one-hot rows and anything with two values are classes. Whole numbers are
    classes if they take at most 20 values that occur twice on average, or if they number
    classes of like size from 0 or 1. Other numbers are quantities.
    """
    targets = labelled_targets(y)
    if targets.ndim == 2:
        if is_one_hot(targets):
            return True, f"The target is one-hot, with {targets.shape[1]} classes."
        return False, f"The target has {targets.shape[1]} columns, so they are quantities."
    column = pd.Series(targets).infer_objects()
    counts = column.value_counts()
    found = f"The target has {len(counts):,} distinct"
    is_declared = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    if is_declared or not pd.api.types.is_any_real_numeric_dtype(column):
        return True, f"{found} labels, so they are classes."

    values, sizes = counts.index.to_numpy(np.float64), counts.to_numpy()
    is_whole = bool(np.all(values == np.round(values)))
    are_few = len(values) <= MOST_INTEGER_CLASSES and sizes.mean() >= 2
    are_numbered = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    are_balanced = sizes.min() >= 5 and sizes.max() <= 2 * sizes.min()
    found += " whole numbers" if is_whole else " numbers"
    if len(values) == 2 or (is_whole and (are_few or (are_numbered and are_balanced))):
        return True, f"{found}, taken as classes. `task='regress'` takes them as a quantity."
    return False, f"{found}, taken as a quantity. `task='classify'` takes them as classes."


def targets_from_config(config: dict[str, Any]) -> Classes | Quantities:
    """Returns the `Classes` or `Quantities` whose `get_config` gave `config`."""
    kind = Classes if config["class_name"] == Classes.__name__ else Quantities
    return kind.from_fields(config["config"])
