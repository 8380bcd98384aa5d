"""The kinds of random variable that can make up either side of an RBM."""

from keras_dbn.unit_types.bernoulli import Bernoulli
from keras_dbn.unit_types.categorical import Categorical
from keras_dbn.unit_types.gaussian import Gaussian
from keras_dbn.unit_types.mixed import Mixed
from keras_dbn.unit_types.noisy_relu import NoisyReLU
from keras_dbn.unit_types.ordinal import Ordinal
from keras_dbn.unit_types.unit_type import UnitType

__all__ = ["Bernoulli", "Categorical", "Gaussian", "Mixed", "NoisyReLU", "Ordinal", "UnitType"]
