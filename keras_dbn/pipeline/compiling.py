"""Whether a stage of training is long enough to repay XLA's compile time."""

import math

import keras
import tensorflow as tf

from keras_dbn.training.steps import is_dense

# On a CPU, compiling a stage takes one to four seconds, and the executables are never freed. It
# saves about 0.2 ms in each update, and as much again for every `_PRODUCTS` multiplications.
_UPDATES = 10_000
_PRODUCTS = 4e6


def repays_xla(model: keras.Model, passes: int, rows: int, batch_size: int) -> bool:
    """Decides from sizes and never from a clock, so that a seed always gives the same model."""
    updates = passes * math.ceil(rows / batch_size)
    work = updates + passes * rows * model.count_params() / _PRODUCTS
    return (work > _UPDATES and is_dense(model)) or bool(tf.config.get_visible_devices("GPU"))
