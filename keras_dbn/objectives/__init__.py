"""What training an RBM minimises."""

from keras_dbn.objectives.masked_prediction import MaskedPrediction
from keras_dbn.objectives.maximum_likelihood import Likelihood
from keras_dbn.objectives.objective import Objective
from keras_dbn.objectives.score_matching import ScoreMatching

__all__ = ["Likelihood", "MaskedPrediction", "Objective", "ScoreMatching"]
