"""SavedModels for serving: writing them, and running them as a server would."""

from keras_dbn.export.outputs import model_outputs
from keras_dbn.export.reading import Export
from keras_dbn.export.writing import export_saved_model
from keras_dbn.serving import Serving

__all__ = ["Export", "Serving", "export_saved_model", "model_outputs"]
