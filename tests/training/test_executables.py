import gc
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd
from keras_dbn.compiled import store_of
from keras_dbn.training import executables

X = np.random.default_rng(0).random((10, 3), "float32")


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setattr(executables, "_FIRST_TRACES", traces := {})
    return traces


def call_shared(function, *arguments):
    return executables.shared_call(function, *arguments)(*arguments)


def counter(start, step=1.0, name="total"):
    """Returns a variable, and a function whose loop adds `step` to it."""
    total = tf.Variable(start)

    def count(times):
        def add(index):
            with tf.control_dependencies([total.assign_add(step)]):
                return [index + 1]

        tf.while_loop(lambda index: index < times, add, [0])
        return {name: total + 0}

    return total, tf.function(count, jit_compile=True, autograph=False)


def regressor():
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    return model


def test_equal_graphs_share_an_executable_and_keep_their_own_variables(compiled):
    (first, count_first), (second, count_second) = counter(0.0), counter(100.0)
    call_shared(count_first, tf.constant(2))
    assert call_shared(count_second, tf.constant(3))["total"] == 103
    assert (first.numpy(), second.numpy(), len(compiled)) == (2, 103, 1)


def test_graphs_that_differ_in_a_constant_or_an_output_name_share_nothing(compiled):
    counters = [counter(0.0), counter(0.0, step=2.0), counter(0.0, name="sum")]
    results = [call_shared(count, tf.constant(2)) for _, count in counters]
    assert results == [{"total": 2}, {"total": 4}, {"sum": 2}]
    assert len(compiled) == 3


def test_large_variables_are_not_kept_for_the_sake_of_sharing(compiled, monkeypatch):
    monkeypatch.setattr(executables, "_BYTES", 4)
    _total, count = counter(0.0)
    assert call_shared(count, tf.constant(2)) == {"total": 2}
    assert not compiled


def test_a_second_model_compiles_nothing_and_the_first_is_freed(compiled):
    weights = []
    for seed in (0, 1, 0):
        model = kd.RBMModel(kd.BernoulliRBM(2, seed=seed))
        model.compile()
        model.fit(X, verbose=0)
        weights.append(model.rbm.kernel.numpy())
        if len(weights) == 1:
            first_model = weakref.ref(model)
    gc.collect()
    assert len(compiled) == 1
    assert first_model() is None
    np.testing.assert_array_equal(weights[0], weights[2])
    assert not np.allclose(weights[0], weights[1])


def test_one_plain_graph_serves_every_batch_size_and_agrees_with_xla():
    plain, with_xla = regressor(), regressor()
    for rows in (10, 7):
        kd.fit(plain, X[:rows], X[:rows, 0], batch_size=4, verbose=0, seed=0, jit_compile=False)
        kd.fit(with_xla, X[:rows], X[:rows, 0], batch_size=4, verbose=0, seed=0)
    (function,) = (entry for name, entry in store_of(plain).items() if name != "compiled_for")
    assert function.experimental_get_tracing_count() == 1
    np.testing.assert_allclose(plain.get_weights()[0], with_xla.get_weights()[0], atol=1e-6)
