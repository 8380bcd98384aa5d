"""What the networks from a DBN optimise, and what their files keep of it."""

import pickle
import subprocess
import sys

import keras
import numpy as np
import pytest

import keras_dbn as kd
from keras_dbn.unit_types import Categorical

X = np.random.default_rng(0).normal(size=(40, 2, 3)).astype("float32")
STANDARD = X[:, 0, :2] + X[:, 1, :2]
LABELS = X[:, 0].argmax(axis=1)


@pytest.fixture(scope="module")
def dbn():
    lower = kd.GaussianRBM(5, hidden=Categorical([2, 3]), seed=0)
    dbn = kd.DBN([lower, kd.CategoricalRBM(4, [2, 3], seed=1)])
    dbn.build(X.shape)
    return dbn


def losses(fit, model, y):
    return fit(model, X, y, epochs=3, batch_size=20, shuffle=False, verbose=0).history["loss"]


def pinball(y, predicted):
    return keras.ops.mean(keras.ops.maximum(0.9 * (y - predicted), 0.1 * (predicted - y)), axis=-1)


@pytest.mark.parametrize(
    ("loss", "scale", "fit"),
    [
        (keras.losses.MeanSquaredError(), 5e4, keras.Model.fit),
        (keras.losses.MeanSquaredError(), [5e4, 0.01], kd.fit),
        ("mae", [5e4, 0.01], keras.Model.fit),
        (pinball, 5e4, kd.fit),
    ],
)
def test_a_regressor_learns_as_on_standard_targets_also_once_reloaded(
    dbn, loss, scale, fit, tmp_path
):
    mean = 6 * np.array(scale)
    model = dbn.to_regressor(2, target_mean=mean, target_scale=scale, loss=loss, seed=0)
    y = mean + STANDARD * scale
    first = losses(fit, model, y)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", {"pinball": pinball})
    assert losses(fit, loaded, y) == pytest.approx(losses(fit, model, y), rel=1e-5)

    standard = dbn.to_regressor(2, loss=loss, seed=0)
    expected = losses(fit, standard, STANDARD)
    losses(fit, standard, STANDARD)
    np.testing.assert_allclose((loaded(X) - mean) / scale, standard(X), atol=1e-4)
    assert first == pytest.approx(expected, rel=0.5 if np.ndim(scale) else 1e-4)


@pytest.mark.parametrize(
    ("loss", "weight"),
    [("huber", 1e-4), ("poisson", 0.01), ("mape", 1), ("cosine_similarity", 1)],
)
def test_the_loss_weight_is_what_an_error_of_one_scale_costs(dbn, loss, weight):
    model = dbn.to_regressor(2, target_scale=100, loss=loss)
    assert model.get_compile_config()["loss_weights"] == pytest.approx(weight, rel=1e-4)


@pytest.mark.parametrize("loss", ["log_cosh", "huber", keras.losses.Huber(0.3), "mae"])
@pytest.mark.parametrize("scale", [1e5, 1e-4])
def test_any_loss_learns_scaled_targets_as_standard_ones_also_when_reloaded(
    dbn, loss, scale, tmp_path
):
    dbn.to_regressor(2, target_scale=scale, loss=loss, seed=0).save(tmp_path / "model.keras")
    models = {
        1: dbn.to_regressor(2, loss=loss, seed=0),
        scale: keras.saving.load_model(tmp_path / "model.keras"),
    }
    losses = [
        model.fit(X, size * STANDARD, epochs=2, shuffle=False, verbose=0).history["loss"]
        for size, model in models.items()
    ]
    np.testing.assert_allclose(*losses, rtol=1e-3)


def test_an_export_knows_a_reloaded_classifier_of_logits_and_an_edited_regressor(dbn, tmp_path):
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    dbn.to_classifier(3, output_activation="linear", loss=loss).save(tmp_path / "model.keras")
    regressor = dbn.to_regressor(2)
    regressor.add(keras.layers.Activation("relu"))
    for model, output in (
        (keras.saving.load_model(tmp_path / "model.keras"), "label"),
        (regressor, "value"),
    ):
        export = kd.export.Export.open(kd.export_saved_model(model, tmp_path / output))
        assert output in export.run("serving_default", {"inputs": X[:1]})


@pytest.mark.parametrize("fit", [kd.fit, lambda model, *data: model.fit(*data)])
def test_targets_that_float32_cannot_tell_apart_are_refused(dbn, fit):
    y = [0, 1e12] + 10 * np.float64(STANDARD)
    y[0] = np.nan
    with pytest.raises(kd.InputError, match="too large for float32"):
        fit(dbn.to_regressor(2), X, y)


def test_large_targets_are_taken_at_a_scale_to_match_as_is_one_outlier(dbn):
    y = 1e12 + 1e9 * STANDARD[:, 0]
    model = dbn.to_regressor(target_mean=1e12, target_scale=1e9)
    assert model.fit(X, y, verbose=0).history["loss"][0] < 10
    y = np.append(1e7, STANDARD[1:, 0])
    assert np.isfinite(dbn.to_regressor(loss="mae").fit(X, y, verbose=0).history["loss"][0])


def test_a_pickled_network_gives_the_same_answers(dbn):
    for model in (dbn.to_classifier(3), dbn.to_classifier(3, margin=0.3), dbn.to_regressor()):
        copy = pickle.loads(pickle.dumps(model))
        np.testing.assert_array_equal(copy(X), model(X))
        assert getattr(copy, "margin", None) == getattr(model, "margin", None)


WITHOUT_THE_PACKAGE = """
import sys
sys.modules["keras_dbn"] = None  # Importing it, or any part of it, now fails.
import keras, numpy as np
for name in sys.argv[1:]:
    model, data = keras.saving.load_model(f"{name}.keras"), np.load(f"{name}.npz")
    assert type(model) is keras.Sequential
    answers = model.predict(data["gappy"], verbose=0)
    history = model.fit(data["x"], data["y"], epochs=3, batch_size=20, shuffle=False, verbose=0)
    np.savez(f"{name}_found.npz", answers=answers, losses=history.history["loss"])
"""


def test_the_files_answer_and_train_alike_in_a_process_without_the_package(dbn, tmp_path):
    regressor = dbn.to_regressor(2, target_mean=[5, 6], target_scale=[2, 30])
    nested = keras.Sequential([keras.Input(X.shape[1:]), dbn.to_classifier(3)])
    nested.compile("sgd", "sparse_categorical_crossentropy")
    cases = {
        "numbers": (dbn.to_classifier(3, dropout=0.2, input_noise=0.1, seed=0), LABELS),
        "one_hot": (dbn.to_classifier(3), np.eye(3)[LABELS]),
        "regressor": (regressor, [5, 6] + STANDARD * [2, 30]),
        "autoencoder": (dbn.to_autoencoder(), X),
        "nested": (nested, LABELS),
    }
    gappy = np.where(X > 1, np.nan, X)
    for name, (model, y) in cases.items():
        keras.saving.save_model(model, tmp_path / f"{name}.keras")
        np.savez(tmp_path / name, x=X, y=y, gappy=gappy)
    subprocess.run([sys.executable, "-c", WITHOUT_THE_PACKAGE, *cases], cwd=tmp_path, check=True)
    for name, (model, y) in cases.items():
        found = np.load(tmp_path / f"{name}_found.npz")
        np.testing.assert_allclose(found["answers"], model(gappy), atol=1e-4, equal_nan=False)
        np.testing.assert_allclose(found["losses"], losses(keras.Model.fit, model, y), rtol=1e-4)
