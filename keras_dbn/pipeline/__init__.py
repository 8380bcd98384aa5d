"""From raw data to a fitted model: choose the encoding and the sizes, pretrain, fine-tune."""

from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.fitting import Outcome, fit
from keras_dbn.pipeline.problem import Problem, prepare
from keras_dbn.pipeline.stages import Context

__all__ = ["Context", "FittedModel", "Outcome", "Problem", "fit", "prepare"]
