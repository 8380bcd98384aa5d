"""Measures of a trained model."""

from keras_dbn.evaluation.likelihood import Estimate, log_likelihood, log_partition

__all__ = ["Estimate", "log_likelihood", "log_partition"]
