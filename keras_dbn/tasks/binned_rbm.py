"""An RBM over the bins of a table's columns."""

import dataclasses
import json
from typing import Any, Self

import keras

from keras_dbn.encoding import Encoder, encoder_from_config
from keras_dbn.encoding.bins import Bins
from keras_dbn.formats import with_format, without_format
from keras_dbn.layers import RBMLayer
from keras_dbn.models.stack import Stack


@keras.saving.register_keras_serializable(package="keras_dbn")
class BinnedRBM(Stack):
    """Keeps an RBM in one file with its code. Its rows are `bins.encode(encoder.values(inputs))`.

    Args:
        labels: Reads the label columns, if the machine has any. Theirs are the last of `bins`.
    """

    def __init__(
        self, rbm: RBMLayer, bins: Bins, labels: Encoder | None = None, **kwargs: Any
    ) -> None:
        super().__init__([rbm], **kwargs)
        self.bins, self.labels = bins, labels
        self.build((None, bins.width))

    @property
    def rbm(self) -> RBMLayer:
        return self.rbms[0]

    def get_config(self) -> dict[str, Any]:
        own = {
            "rbm": keras.saving.serialize_keras_object(self.rbm),
            # As text, which Keras neither walks through nor takes for a config of its own.
            "bins": json.dumps(dataclasses.asdict(self.bins)),
            "labels": self.labels and json.dumps(self.labels.get_config()),
        }
        return with_format(own | {"name": self.name})

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        config = without_format(config, f"The stored {cls.__name__}")
        rbm = keras.saving.deserialize_keras_object(config["rbm"])
        labels = config["labels"] and encoder_from_config(json.loads(config["labels"]))
        return cls(rbm, Bins.from_fields(json.loads(config["bins"])), labels, name=config["name"])
