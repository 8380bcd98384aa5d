"""Labels of any type as class indices, and back."""

import dataclasses
from typing import Any, Self

import numpy as np
import pandas as pd

from keras_dbn.columns.labels import as_targets, is_labelled, is_one_hot, labelled_targets
from keras_dbn.errors import InputError
from keras_dbn.text import plain, text_of


@dataclasses.dataclass(eq=False)
class Classes:
    """The classes of a target.

    Attributes:
        values: The user's labels, sorted, in their own dtype; 0, 1, ... for one-hot rows.
        one_hot_dtype: The dtype of the rows if the labels came one-hot, else None.
    """

    values: np.ndarray
    one_hot_dtype: str | None = None

    @classmethod
    def fit(cls, y: Any) -> Self:
        """Finds the classes among the labelled rows."""
        targets = labelled_targets(y)
        if is_one_hot(targets):
            return cls(np.arange(targets.shape[1]), str(targets.dtype))
        if targets.ndim == 2:
            raise InputError(
                f"Classes must be one column or one-hot rows, but these {targets.shape[1]} "
                "columns are neither. Choose one with `target`, or use `task='regress'`."
            )
        # Unlike NumPy, pandas can sort a mixture of numbers and strings.
        _, values = pd.factorize(targets, sort=True)
        return cls(np.asarray(values, targets.dtype))

    def encode(self, y: Any) -> np.ndarray:
        """Returns int32 class indices, with -1 for a gap or a label not seen.

        3, 3.0 and "3" are one label.
        """
        targets, has_label = as_targets(y), is_labelled(y)
        indices = np.full(len(targets), -1, np.int32)
        targets = targets[has_label]
        if targets.ndim == 2:
            if targets.shape[1] != len(self.values) or not is_one_hot(targets):
                raise InputError(
                    f"Labels must be one column, or one-hot rows of {len(self.values)} classes, "
                    f"but they have shape {np.shape(y)}. Give them as in training."
                )
            indices[has_label] = targets.argmax(axis=1)
        else:
            known = {text_of(value): index for index, value in enumerate(self.values)}
            codes, found = pd.factorize(targets)
            indices[has_label] = np.array([known.get(text_of(value), -1) for value in found])[codes]
        return indices

    def decode(self, indices: Any) -> np.ndarray:
        """Returns labels as they went in. A column of labels comes back as a vector."""
        indices = np.asarray(indices)
        if self.one_hot_dtype:
            return (indices[:, None] == self.values).astype(self.one_hot_dtype)
        return self.values[indices]

    def get_config(self) -> dict[str, Any]:
        """Returns JSON values from which `targets_from_config` makes equal classes."""
        fields = {
            "values": [plain(value) for value in self.values],
            "dtype": str(self.values.dtype),
            "one_hot_dtype": self.one_hot_dtype,
        }
        return {"class_name": type(self).__name__, "config": fields}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Self:
        return cls(np.array(fields["values"], fields["dtype"]), fields["one_hot_dtype"])
