"""The one compiled training loop."""

from keras_dbn.training.loop import fit
from keras_dbn.training.rows import Rows

__all__ = ["Rows", "fit"]
