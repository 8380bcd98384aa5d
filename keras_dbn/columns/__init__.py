"""What a column's values mean. Files, data frames and later data are all read here."""

from keras_dbn.columns.column import Column, Hints
from keras_dbn.columns.labels import is_labelled
from keras_dbn.columns.reading import Table, read_columns

__all__ = ["Column", "Hints", "Table", "is_labelled", "read_columns"]
