"""Arrays in, a figure out."""

from keras_dbn.figures.anomaly_scores import anomaly_chart
from keras_dbn.figures.column_bars import importance_chart
from keras_dbn.figures.confusion import confusion_charts
from keras_dbn.figures.curves import finetuning_curves, rbm_curves
from keras_dbn.figures.feature_map import feature_chart
from keras_dbn.figures.forecasts import forecast_chart, step_error_chart
from keras_dbn.figures.image_grids import (
    convolution_chart,
    filter_chart,
    reconstruction_chart,
    sample_chart,
)
from keras_dbn.figures.probabilities import probability_charts
from keras_dbn.figures.residuals import rating_chart, residual_chart
from keras_dbn.figures.style import DOTS_PER_INCH, Chart, as_png, write_charts

__all__ = [
    "DOTS_PER_INCH",
    "Chart",
    "anomaly_chart",
    "as_png",
    "confusion_charts",
    "convolution_chart",
    "feature_chart",
    "filter_chart",
    "finetuning_curves",
    "forecast_chart",
    "importance_chart",
    "probability_charts",
    "rating_chart",
    "rbm_curves",
    "reconstruction_chart",
    "residual_chart",
    "sample_chart",
    "step_error_chart",
    "write_charts",
]
