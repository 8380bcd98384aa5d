import keras
import pytest
import tensorflow as tf

from keras_dbn.pipeline.compiling import repays_xla


def dense(inputs, units):
    return keras.Sequential([keras.Input((inputs,)), keras.layers.Dense(units, use_bias=False)])


@pytest.fixture(autouse=True)
def gpus(monkeypatch):
    found = []
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: {"GPU": found}[kind])
    return found


def test_a_tiny_model_needs_ten_thousand_updates_and_a_short_batch_is_one():
    assert not repays_xla(dense(1, 1), passes=4999, rows=11, batch_size=10)
    assert repays_xla(dense(1, 1), passes=5001, rows=11, batch_size=10)


def test_four_million_products_count_as_an_update():
    # Each pass is one update, and 396 rows of a million weights count as 99 more.
    assert not repays_xla(dense(1000, 1000), passes=100, rows=396, batch_size=400)
    assert repays_xla(dense(1000, 1000), passes=101, rows=396, batch_size=400)


def test_convolutions_never_repay_it_on_a_cpu():
    model = keras.Sequential([keras.Input((5, 1)), keras.layers.Conv1D(2, 3)])
    assert not repays_xla(model, passes=10**6, rows=100, batch_size=10)


def test_on_a_gpu_one_update_is_enough(gpus):
    gpus.append("GPU:0")
    assert repays_xla(dense(1, 1), passes=1, rows=1, batch_size=1)
