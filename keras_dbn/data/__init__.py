"""Reads TFDS names and the user's files, and splits their rows."""

from keras_dbn.data.examples import Examples
from keras_dbn.data.options import ReadOptions
from keras_dbn.data.ratings import Ratings, looks_like_ratings, read_ratings, read_titles
from keras_dbn.data.sources import load
from keras_dbn.data.splits import Split, split_rows

__all__ = [
    "Examples",
    "Ratings",
    "ReadOptions",
    "Split",
    "load",
    "looks_like_ratings",
    "read_ratings",
    "read_titles",
    "split_rows",
]
