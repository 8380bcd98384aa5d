"""Runs each page's Python blocks in order. A page that has any needs a `check_PAGE` here."""

import types
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from manual import PAGES, blocks

import keras_dbn as kd


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_examples_do_what_the_page_says(page, readers_folder):
    check = globals()[f"check_{Path(page).stem.lower()}"]
    example = types.ModuleType("__main__")
    keras.utils.set_random_seed(0)
    for number, code in enumerate(blocks(page, "python"), 1):
        exec(compile(code, f"{page}, Python block {number}", "exec"), vars(example))
    check(example)


def served(folder, **inputs):
    export = tf.saved_model.load(f"{folder}/1")
    outputs = export.signatures["serving_default"](**inputs)
    return {name: values.numpy() for name, values in outputs.items()}


def squared_error(rebuilt, x):
    return np.mean(np.square(rebuilt - x))


def check_readme(example):
    labels = served("saved_models/digits", inputs=example.x.astype("float32"))["label"]
    assert np.mean(labels == example.y) > 0.9


def check_images(example):
    assert example.maps.shape == (1797, 3, 3, 16)
    assert isinstance(example.model.get_layer("hidden_1"), keras.layers.Conv2D)
    assert example.relu(example.x).shape == (1797, 6, 6, 16)


def check_recordings(example):
    assert example.windows.shape == (38, 256, 1)
    assert example.places["start"].tolist()[:2] == [0, 128]
    np.testing.assert_array_equal(example.later.x, example.windows)


def check_data(example):
    plants = example.plants
    assert list(plants.x) == ["found", "height", "leaves", "soil"]
    assert str(plants.x["found"][0].date()) == "2024-01-02"
    assert list(plants.y[:3]) == ["moss", "fern", "pine"]


def check_estimators(example):
    assert example.accuracy > 0.9
    assert example.features.shape == (len(example.X_test), 64)
    assert Path("saved_models/wine/1/saved_model.pb").exists()


def check_extending(example):
    assert -2 < example.estimate.value < -np.log(2)
    assert -2 < example.local_estimate.value < -2 * np.log(2)
    np.testing.assert_allclose(example.filled, [[1, 1, 1, 0, 0, 0]], atol=0.2)
    for model in (example.model, example.local, example.denoiser):
        model.save("own.keras")
        copy = keras.saving.load_model("own.keras")
        assert copy.rbm.get_config() == model.rbm.get_config()
        np.testing.assert_array_equal(copy(example.bits), model(example.bits))


def check_forecasting(example):
    assert squared_error(example.predicted, example.visible) < 0.2 * example.visible.var()


def check_library(example):
    x, variance = example.x, example.x.var(axis=0).mean()
    assert -25 < example.likelihood.value < -15
    assert example.samples.shape == (10, 8, 8)
    assert squared_error(example.filled, x) < variance / 8
    np.testing.assert_allclose(keras.saving.load_model("rbm.keras")(x), example.features, atol=1e-5)
    assert example.codes.shape == (len(x), 8)
    assert squared_error(example.autoencoder(x), x) < 0.6 * variance
    assert {folder.name for folder in Path("logs").iterdir()} == {"layer_1", "layer_2"}


def check_moving(example):
    x, old = example.X, example.old
    np.testing.assert_allclose(example.features, old.transform(x), atol=1e-5)
    errors = [squared_error(rbm.reconstruct(x), x) for rbm in (example.rbm, example.new.dbn_)]
    assert errors[1] == pytest.approx(errors[0], rel=0.2)
    assert squared_error(example.own.reconstruct(x), x) < 0.6 * x.var(axis=0).mean()


def check_networks(example):
    assert example.bound.value > -64 * np.log(2)
    assert np.mean(example.probabilities.argmax(axis=1) == example.y) > 0.8
    assert example.sevens.shape == (5, 64)


def check_recommender(example):
    odd, even = kd.RBMRecommender.load("movies.npz").predict([7, 7], [1, 50])
    assert odd > 4 > 3 > even
    assert int(example.recommender.recommend(7)["item"][0]) % 2 == 1
    history = {"item_ids": [["1", "3", "50"]], "ratings": [[5.0, 5.0, 2.0]]}
    best = served("saved_models/movies", **{k: tf.constant(v) for k, v in history.items()})
    assert int(best["item_ids"][0, 0]) % 2 == 1
