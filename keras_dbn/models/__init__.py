"""Things made of RBMs."""

from keras_dbn.models.dbn import DBN
from keras_dbn.models.pretrainer import DBNPretrainer
from keras_dbn.models.rbm_model import RBMModel

__all__ = ["DBN", "DBNPretrainer", "RBMModel"]
