"""Things made of RBMs."""

from keras_dbn.models.classification_rbm import ClassificationRBM
from keras_dbn.models.dbm import DBM
from keras_dbn.models.dbn import DBN
from keras_dbn.models.pretrainer import DBNPretrainer
from keras_dbn.models.rbm_model import RBMModel
from keras_dbn.models.up_down import UpDown

__all__ = ["DBM", "DBN", "ClassificationRBM", "DBNPretrainer", "RBMModel", "UpDown"]
