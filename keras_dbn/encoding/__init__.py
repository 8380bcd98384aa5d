"""Raw values to visible units and back, in TensorFlow ops that serve training and the export."""

from keras_dbn.encoding.classes import Classes
from keras_dbn.encoding.construction import encoder_from_config, fit_encoder
from keras_dbn.encoding.encoder import Encoder
from keras_dbn.encoding.quantities import Quantities
from keras_dbn.encoding.target_kinds import holds_classes, targets_from_config

__all__ = [
    "Classes",
    "Encoder",
    "Quantities",
    "encoder_from_config",
    "fit_encoder",
    "holds_classes",
    "targets_from_config",
]
