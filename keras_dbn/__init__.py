"""Restricted Boltzmann machines and deep belief networks as Keras layers."""

from keras_dbn import callbacks, couplings, data, objectives, samplers, sklearn, unit_types
from keras_dbn.errors import InputError, TrainingFailed
from keras_dbn.evaluation import Estimate, log_likelihood, log_partition
from keras_dbn.export import export_saved_model
from keras_dbn.layers import (
    BernoulliRBM,
    CategoricalRBM,
    ConditionalRBM,
    ConvRBM,
    GaussianRBM,
    RBMLayer,
)
from keras_dbn.models import DBM, DBN, ClassificationRBM, DBNPretrainer, RBMModel, UpDown
from keras_dbn.recommender import RBMRecommender
from keras_dbn.runs import load_run
from keras_dbn.training import fit

__all__ = [
    "DBM",
    "DBN",
    "BernoulliRBM",
    "CategoricalRBM",
    "ClassificationRBM",
    "ConditionalRBM",
    "ConvRBM",
    "DBNPretrainer",
    "Estimate",
    "GaussianRBM",
    "InputError",
    "RBMLayer",
    "RBMModel",
    "RBMRecommender",
    "TrainingFailed",
    "UpDown",
    "callbacks",
    "couplings",
    "data",
    "export_saved_model",
    "fit",
    "load_run",
    "log_likelihood",
    "log_partition",
    "objectives",
    "samplers",
    "sklearn",
    "unit_types",
]
