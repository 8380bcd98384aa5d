"""The run folder, its figures and its report."""

from keras_dbn.runs.loading import load_run

__all__ = ["load_run"]
