"""What has a seed of its own leaves the process's random numbers alone."""

import contextlib
import pickle
import random

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_dbn as kd
from keras_dbn_cli.main import main

GENERATOR = np.random.default_rng(0)
X, Y = GENERATOR.integers(2, size=(60, 12)).astype("float32"), np.arange(60) % 2
RATINGS = pd.DataFrame(np.argwhere(X), columns=["user", "item"]).assign(
    rating=lambda table: 1 + (table["user"] + table["item"]) % 5
)
BRIEF = {"hidden_units": [5, 3], "pretrain_epochs": 1, "random_state": 0}
NOISY = {"finetune_epochs": 2, "dropout": 0.2, "input_dropout": 0.1, "input_noise": 0.1}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def next_global_numbers():
    draws = random.random(), np.random.rand(), tf.random.uniform(()), keras.random.uniform(())
    return [float(draw) for draw in draws]


@contextlib.contextmanager
def leaving_global_state_alone(global_seed=1):
    keras.utils.set_random_seed(global_seed)
    expected = next_global_numbers()
    keras.utils.set_random_seed(global_seed)
    yield
    assert next_global_numbers() == expected


def classifier():
    estimator = kd.sklearn.DBNClassifier(**BRIEF, **NOISY).fit(X, Y)
    return pickle.loads(pickle.dumps(estimator)).predict_proba(X)


def regressor():
    return kd.sklearn.DBNRegressor(**BRIEF, **NOISY).fit(X, X.sum(axis=1)).predict(X)


def autoencoder():
    return kd.sklearn.DBNTransformer(**BRIEF, **NOISY).fit_transform(X)


def recommender():
    fitted = kd.RBMRecommender(hidden_units=3, epochs=2, seed=0).fit(*RATINGS.to_numpy().T)
    fitted.save("recommender.npz")
    return kd.RBMRecommender.load("recommender.npz").predict([0, 1], [2, 3])


def stack_under_stock_fit():
    dbn = kd.DBN([kd.BernoulliRBM(5, seed=0), kd.BernoulliRBM(3, seed=1)])
    kd.DBNPretrainer(dbn).fit(X, verbose=0)
    model = dbn.to_autoencoder(dropout=0.2, input_dropout=0.1, input_noise=0.1, seed=0)
    model.fit(X, X, shuffle=False, verbose=0)
    return np.concatenate([model(X), dbn.sample(5, steps=2)])


@pytest.mark.parametrize(
    "answers", [classifier, regressor, autoencoder, recommender, stack_under_stock_fit]
)
def test_a_seeded_model_neither_moves_nor_follows_the_global_generators(answers):
    with leaving_global_state_alone(1):
        first = answers()
    with leaving_global_state_alone(2):
        np.testing.assert_array_equal(answers(), first)


@pytest.mark.parametrize(
    "flags",
    [
        "--dataset=rows.npz --finetune_epochs=2 --dropout=0.2 --compare_scratch",
        "--dataset=rows.npz --task=unsupervised",
        "--dataset=ratings.csv --task=recommend",
    ],
)
def test_a_run_leaves_the_global_generators_alone(flags):
    np.savez("rows.npz", x=X, y=Y)
    RATINGS.to_csv("ratings.csv", index=False)
    with leaving_global_state_alone():
        status = main(["train", "--hidden_units=4", "--pretrain_epochs=1", *flags.split()])
    assert status == 0
