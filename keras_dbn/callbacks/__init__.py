"""Monitoring, and stopping a run that has failed."""

from keras_dbn.callbacks.by_layer import PretrainCallback
from keras_dbn.callbacks.health import StopOnFailure
from keras_dbn.callbacks.likelihood_logging import LogLikelihood
from keras_dbn.callbacks.summaries import RBMSummaries

__all__ = ["LogLikelihood", "PretrainCallback", "RBMSummaries", "StopOnFailure"]
