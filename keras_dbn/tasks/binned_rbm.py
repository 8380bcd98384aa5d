"""An RBM over the bins of a table's columns."""

import dataclasses
import json
from typing import Any, Self

import keras

from keras_dbn.encoding.bins import Bins
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import RBMLayer
from keras_dbn.models.stack import Stack


@keras.saving.register_keras_serializable(package="keras_dbn")
class BinnedRBM(Stack):
    """An RBM with its code. Its rows are `bins.encode(encoder.values(inputs))`."""

    def __init__(self, rbm: RBMLayer, bins: Bins, **kwargs: Any) -> None:
        super().__init__([rbm], **kwargs)
        self.bins = bins
        self.build((None, bins.width))

    @property
    def rbm(self) -> RBMLayer:
        return self.rbms[0]

    def get_config(self) -> dict[str, Any]:
        rbm = keras.saving.serialize_keras_object(self.rbm)
        # As text, which Keras neither walks through nor takes for a config of its own.
        bins = json.dumps(dataclasses.asdict(self.bins))
        return with_format({"rbm": rbm, "bins": bins, "name": self.name})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = without_format(config, f"The stored {cls.__name__}")
        rbm = keras.saving.deserialize_keras_object(config["rbm"])
        bins = Bins.from_fields(json.loads(config["bins"]))
        config.update(rbm=rbm, bins=bins)
        return cls(**config)
