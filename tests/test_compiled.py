import copy
import functools
import gc
import os
import pickle
import subprocess
import sys
import weakref
from argparse import Namespace as Owner

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd
from keras_dbn import compiled
from keras_dbn.compiled import compiled_once, store_of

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
    """Our flags change no result, at sizes where XLA turns to other kernels."""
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
    for with_xla, plain in zip(*steps, strict=True):
        np.testing.assert_allclose(with_xla, plain, atol=2e-7 + 1e-3 * np.abs(plain).max())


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


@pytest.fixture
def flags_seen(monkeypatch):
    """Forgets that XLA was tuned, and notes `XLA_FLAGS` whenever an XLA function is traced."""
    seen = []

    def negative(value):
        seen.append(os.environ.get("XLA_FLAGS"))
        return value

    compiled._tune_xla()  # XLA reads its flags once, and must get the real ones.
    monkeypatch.delenv("XLA_FLAGS", raising=False)
    monkeypatch.setattr(tf, "negative", negative)
    monkeypatch.setattr(compiled, "_tune_xla", functools.cache(compiled._tune_xla.__wrapped__))
    return seen


def test_the_flags_are_set_once_for_xla_and_not_left_for_other_programs(flags_seen):
    compiled_once(Owner(), "plain", tf.square, xla=False)
    assert not flags_seen
    for _ in range(2):
        compiled_once(Owner(), "xla", tf.square)
    assert flags_seen == [" ".join(compiled._XLA_FLAGS)]
    assert "XLA_FLAGS" not in os.environ


def test_a_users_flags_are_left_alone(flags_seen, monkeypatch):
    monkeypatch.setenv("XLA_FLAGS", "")
    compiled_once(Owner(), "xla", tf.square)
    assert (flags_seen, os.environ["XLA_FLAGS"]) == ([], "")


def test_another_tensorflow_gets_no_flags(flags_seen, monkeypatch):
    monkeypatch.setattr(tf, "__version__", "2.220.0")
    compiled_once(Owner(), "xla", tf.square)
    assert not flags_seen


def test_xla_itself_receives_the_flags():
    # XLA ends the process when it reads a flag that it does not know.
    script = (
        "from keras_dbn import compiled; compiled._XLA_FLAGS += ('--xla_unheard_of',); "
        "compiled.compiled_once(compiled, 'abs', abs)"
    )
    environment = {name: value for name, value in os.environ.items() if name != "XLA_FLAGS"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"Unknown flag in XLA_FLAGS: --xla_unheard_of" in done.stderr


def test_each_owner_and_name_keeps_its_first_function():
    owner = Owner()
    square = compiled_once(owner, "one", tf.square)
    assert compiled_once(owner, "one", tf.abs) is square
    others = compiled_once(owner, "two", tf.abs), compiled_once(Owner(), "one", tf.abs)
    assert [int(function(tf.constant(-3))) for function in (square, *others)] == [9, 3, 3]


def test_only_a_plain_function_can_call_python():
    def through_python(value):
        return tf.numpy_function(np.square, [value], value.dtype)

    assert compiled_once(Owner(), "", through_python, xla=False)(tf.constant(3)) == 9
    with pytest.raises(tf.errors.InvalidArgumentError, match="XLA"):
        compiled_once(Owner(), "", through_python)(tf.constant(3))


def test_one_trace_serves_all_the_shapes_in_its_specs():
    total = compiled_once(Owner(), "", tf.reduce_sum, xla=False, specs=[tf.TensorSpec([None])])
    assert [total(tf.ones(size)) for size in (1, 2, 3)] == [1, 2, 3]
    assert total.experimental_get_tracing_count() == 1


def test_a_store_is_not_tracked_or_copied_and_dies_with_its_owner():
    layer, owner = layers.Identity(), Owner()
    store_of(layer)["weight"] = keras.Variable(1.0)
    assert not layer.weights
    store_of(owner)["cycle"] = owner
    assert store_of(pickle.loads(pickle.dumps(owner))) == store_of(copy.deepcopy(owner)) == {}
    reference = weakref.ref(owner)
    del owner
    gc.collect()
    assert reference() is None
