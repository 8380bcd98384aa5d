"""What a column's values mean. Files, data frames and later data are all read here."""

from keras_dbn.columns.column import Column, Hints
from keras_dbn.columns.kinds import Table, read_columns
from keras_dbn.columns.labels import is_labelled

__all__ = ["Column", "Hints", "Table", "is_labelled", "read_columns"]
