"""Where the negative phase of the update comes from."""

from keras_dbn.samplers.contrastive import ContrastiveDivergence, PersistentCD
from keras_dbn.samplers.sampler import Draw, Sampler
from keras_dbn.samplers.tempering import ParallelTempering

__all__ = ["ContrastiveDivergence", "Draw", "ParallelTempering", "PersistentCD", "Sampler"]
