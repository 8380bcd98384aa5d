"""The linear maps that can join the two sides of an RBM."""

from keras_dbn.couplings.convolution import Convolution
from keras_dbn.couplings.coupling import Coupling
from keras_dbn.couplings.dense import Dense

__all__ = ["Convolution", "Coupling", "Dense"]
