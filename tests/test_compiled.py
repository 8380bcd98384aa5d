"""Our XLA flags change no result, at sizes where XLA turns to other kernels."""

import os

import keras
import numpy as np
import pytest

import keras_dbn as kd

layers = keras.layers
NETWORKS = {
    "dense": lambda: [layers.Flatten(), layers.Dense(301, "gelu"), layers.Dense(301, "sigmoid")],
    "normalised": lambda: [
        layers.Dense(400, "tanh"),
        layers.LayerNormalization(),
        layers.Dense(211, "softmax"),
    ],
    "convolutional": lambda: [layers.Conv1D(99, 3, activation="elu"), layers.Conv1D(33, 5, 2)],
}


@pytest.mark.parametrize("name", NETWORKS)
def test_large_layers_learn_the_same_with_and_without_xla(name):
    keras.utils.set_random_seed(0)
    x, y = np.random.default_rng(0).normal(size=(512, 12, 31)), np.arange(512) % 3
    head = [layers.Flatten(), layers.Dense(3, "softmax")]
    model = keras.Sequential([keras.Input(x.shape[1:]), *NETWORKS[name](), *head])
    model.compile(keras.optimizers.SGD(0.01), "sparse_categorical_crossentropy")
    start, steps = model.get_weights(), []
    for xla in True, False:
        model.set_weights(start)
        kd.fit(model, x, y, batch_size=256, shuffle=False, verbose=0, jit_compile=xla)
        steps.append([new - old for new, old in zip(model.get_weights(), start, strict=True)])
    for compiled, plain in zip(*steps, strict=True):
        np.testing.assert_allclose(compiled, plain, atol=2e-7 + 1e-3 * np.abs(plain).max())


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 0.02), ("mixed_bfloat16", 0.2)])
def test_a_large_rbm_learns_the_same_with_and_without_xla(dtype, tolerance):
    x, steps = np.random.default_rng(0).random((512, 333)) < np.linspace(0, 1, 333), []
    for xla in True, False:
        model = kd.RBMModel(kd.BernoulliRBM(251, seed=0, dtype=dtype))
        model.build(x.shape)
        model.compile(jit_compile=xla)
        start = model.rbm.kernel.numpy()
        model.fit(x, batch_size=256, verbose=0)
        steps.append(model.rbm.kernel.numpy() - start)
    # Rounding flips a few of the sampled units.
    assert np.linalg.norm(steps[0] - steps[1]) < tolerance * np.linalg.norm(steps[1])


def test_the_flags_are_not_left_for_other_programs(monkeypatch):
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    kd.compiled._tune_xla.__wrapped__()
    assert "XLA_FLAGS" not in os.environ
