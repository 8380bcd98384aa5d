import types

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from sklearn.datasets import load_digits
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_dbn as kd
from keras_dbn import pictures

IMAGES = np.float32(load_digits().images[:300] > 7)
X, HELD = IMAGES[:256], IMAGES[256:]


class Hooks(kd.callbacks.PretrainCallback):
    """Also logs a score that is best in each layer's second epoch, and better in layer 1."""

    def __init__(self):
        super().__init__()
        self.calls, self.kernels = [], []

    def on_layer_begin(self, index, rbm):
        self.index = index
        self.calls.append(("begin", index, rbm is self.model.rbm))

    def on_epoch_end(self, epoch, logs=None):
        logs["score"] = self.index * 10 + abs(epoch - 1)
        if epoch == 1:
            self.kernels.append(self.model.rbm.kernel.numpy())

    def on_layer_end(self, index, rbm, logs=None):
        self.calls.append(("end", index, logs["score"]))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder, hooks = tmp_path_factory.mktemp("run"), Hooks()
    dbn = kd.DBN([kd.BernoulliRBM(9, seed=0), kd.BernoulliRBM(4, seed=1)])
    best = {"monitor": "score", "mode": "min"}
    callbacks = [
        hooks,
        kd.callbacks.LogLikelihood(HELD, every=2),
        keras.callbacks.EarlyStopping(patience=2, restore_best_weights=True, **best),
        keras.callbacks.ModelCheckpoint(folder / "best.keras", save_best_only=True, **best),
        keras.callbacks.CSVLogger(folder / "log.csv"),
        keras.callbacks.TensorBoard(folder / "logs"),
    ]
    histories = kd.DBNPretrainer(dbn).fit(
        X, epochs=9, validation_data=HELD, callbacks=callbacks, verbose=2
    )
    logs = [history.history for history in histories]
    return types.SimpleNamespace(dbn=dbn, folder=folder, hooks=hooks, logs=logs)


def events(run, name):
    """Returns each tag's values by step."""
    reader = EventAccumulator(str(run.folder / "logs" / name), {"tensors": 0}).Reload()
    return {
        tag: {event.step: tf.make_ndarray(event.tensor_proto) for event in reader.Tensors(tag)}
        for tag in reader.Tags()["tensors"]
    }


def test_hooks_frame_each_layer(run):
    assert run.hooks.calls == [
        ("begin", 0, True),
        ("end", 0, 2),
        ("begin", 1, True),
        ("end", 1, 12),
    ]


@pytest.mark.parametrize("index", [0, 1])
def test_stock_callbacks_treat_each_layer_as_a_fit_of_its_own(run, index):
    assert len(run.logs[index]["loss"]) == 4
    np.testing.assert_array_equal(run.dbn.rbms[index].kernel, run.hooks.kernels[index])
    best = keras.saving.load_model(run.folder / f"best_layer_{index + 1}.keras")
    np.testing.assert_array_equal(best.rbm.kernel, run.hooks.kernels[index])
    table = pd.read_csv(run.folder / f"log_layer_{index + 1}.csv")
    assert table["val_loss"].tolist() == pytest.approx(run.logs[index]["val_loss"])


@pytest.mark.parametrize("index", [0, 1])
def test_tensorboard_has_each_layers_curves_and_histograms(run, index):
    for split, name in (("train", "loss"), ("validation", "val_loss")):
        curve = events(run, f"layer_{index + 1}/{split}")["epoch_loss"]
        assert list(curve.values()) == pytest.approx(run.logs[index][name])
    found, rbm = events(run, f"layer_{index + 1}/rbm"), run.dbn.rbms[index]
    kernel, buckets = rbm.kernel.numpy(), found["kernel"][1]
    assert [buckets[0, 0], buckets[-1, 1]] == pytest.approx([kernel.min(), kernel.max()])
    assert buckets[:, 2].sum() == kernel.size
    assert found["hidden_activity"][1][:, 2].sum() == len(HELD) * rbm.units
    assert ("filters" in found) == (index == 0)


def test_tensorboard_shows_the_filters_and_inputs_beside_their_reconstructions(run):
    def image(layer, tag):
        return tf.io.decode_png(events(run, f"{layer}/rbm")[tag][1][2]).numpy()

    filters = pictures.filter_images(run.dbn.rbms[0].kernel.numpy(), (8, 8, 1))
    np.testing.assert_array_equal(image("layer_1", "filters"), pictures.tile(filters))
    for layer, model in (("layer_1", run.dbn.rbms[0]), ("layer_2", run.dbn)):
        expected = 255 * np.hstack([HELD[0], model.reconstruct(HELD)[0]])
        np.testing.assert_allclose(image(layer, "reconstructions")[:8, :16, 0], expected, atol=1)


def test_the_likelihood_is_logged_for_the_first_layer_when_due(run):
    logged = run.logs[0]["log_likelihood"]
    assert np.isnan(logged).tolist() == [True, False, True, False]
    assert logged[1] == pytest.approx(kd.log_likelihood(run.dbn.rbms[0], HELD).value)
    assert "log_likelihood" not in run.logs[1]
