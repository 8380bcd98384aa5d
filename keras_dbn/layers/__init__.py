"""The restricted Boltzmann machine, as a Keras layer."""

from keras_dbn.layers.conditional import ConditionalRBM
from keras_dbn.layers.convolutional import ConvRBM
from keras_dbn.layers.presets import BernoulliRBM, CategoricalRBM, GaussianRBM
from keras_dbn.layers.rbm import RBMLayer

__all__ = ["BernoulliRBM", "CategoricalRBM", "ConditionalRBM", "ConvRBM", "GaussianRBM", "RBMLayer"]
