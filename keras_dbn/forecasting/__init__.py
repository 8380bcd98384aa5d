"""All that is particular to series: their clock, their windows, and their machine."""

from keras_dbn.forecasting.forecaster import Forecaster

__all__ = ["Forecaster"]
