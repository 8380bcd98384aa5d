import keras
import pytest
import tensorflow as tf

from keras_dbn.pipeline.compiling import repays_xla


@pytest.mark.parametrize(
    ("shape", "passes", "rows", "batch_size", "expected"),
    [
        ((4, 128), 200, 120, 16, False),
        ((4, 128), 200, 2000, 16, True),
        ((784, 500), 1, 2000, 100, False),
        ((784, 500), 2, 60_000, 100, True),
    ],
)
def test_only_many_updates_or_large_ones_repay_compiling(shape, passes, rows, batch_size, expected):
    model = keras.Sequential([keras.Input(shape[:1]), keras.layers.Dense(shape[1])])
    has_gpu = bool(tf.config.get_visible_devices("GPU"))
    assert repays_xla(model, passes, rows, batch_size) == (expected or has_gpu)
