"""`kd.fit` on models that XLA or the single-threaded executor do not suit."""

import faulthandler

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import keras_dbn as kd
from keras_dbn.training import steps

layers = keras.layers
X = np.random.default_rng(0).integers(5, size=(20, 4)).astype("float32")
Y = np.arange(20.0) % 3
OPTIONS = {"batch_size": 4, "shuffle": False, "verbose": 0}


def regressor(*body, kind=keras.Sequential, optimizer=None, **options):
    keras.utils.set_random_seed(0)
    model = kind([keras.Input((4,)), *body, layers.Flatten(), layers.Dense(1)])
    model.compile(optimizer or keras.optimizers.SGD(0.01), "mse", **options)
    return model


def assert_trains_as_model_fit(make, x=X, tolerance=1e-5, **arguments):
    ours, theirs = make(), make()
    theirs.set_weights(start := ours.get_weights())
    kd.fit(ours, x, Y, **OPTIONS, **arguments)
    theirs.fit(x, Y, **OPTIONS)
    assert not np.array_equal(ours.get_weights()[0], start[0])
    for mine, other in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(mine, other, atol=tolerance)
    return ours


class Wrapper(keras.Layer):
    """Hides a layer from `Model.layers`."""

    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def call(self, x):
        return tf.cast(self.inner(x), tf.float32)


class Chosen(Exception):
    """Ends a fit before anything is traced."""


def uses_xla(model, monkeypatch, **arguments):
    def report(owner, name, function, xla):
        raise Chosen(xla)

    monkeypatch.setattr(steps, "compiled_once", report)
    with pytest.raises(Chosen) as chosen:
        kd.fit(model, X, Y, **OPTIONS, **arguments)
    return chosen.value.args[0]


def on_sequences(layer, **options):
    return regressor(layers.Reshape((2, 2)), layer, **options)


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="Keras picks XLA there.")
@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: layers.Dense(2), True),
        (lambda: layers.Conv1D(2, 2), False),
        (lambda: Wrapper(layers.Conv1D(2, 2, trainable=False)), False),
        (lambda: layers.EinsumDense("abc,cde->abde", (2, 2, 2)), False),
        (lambda: layers.GRU(2), False),
    ],
)
def test_only_dense_models_get_xla_by_default(make, expected, monkeypatch):
    assert uses_xla(on_sequences(make()), monkeypatch) is expected


def test_an_explicit_choice_of_xla_wins(monkeypatch):
    assert uses_xla(on_sequences(layers.Conv1D(2, 2)), monkeypatch, jit_compile=True)
    assert uses_xla(on_sequences(layers.Conv1D(2, 2), jit_compile=True), monkeypatch)
    assert not uses_xla(regressor(jit_compile=True), monkeypatch, jit_compile=False)


def test_an_rbm_with_a_ladder_of_chains_counts_as_dense():
    model = kd.RBMModel(kd.BernoulliRBM(2, sampler=kd.samplers.ParallelTempering()))
    model.build(X.shape)
    assert steps.is_dense(model)


def test_a_recurrent_model_trains_as_in_model_fit():
    assert_trains_as_model_fit(lambda: on_sequences(layers.SimpleRNN(2)))


@pytest.mark.parametrize("nest", [Wrapper, lambda layer: keras.Sequential([layer])])
def test_a_nested_lookup_trains_as_in_model_fit(nest, monkeypatch):
    def make():
        return regressor(nest(layers.IntegerLookup(vocabulary=[1, 3], output_mode="multi_hot")))

    model = assert_trains_as_model_fit(make)
    assert not uses_xla(model, monkeypatch)


def test_words_reach_a_lookup_layer():
    def make():
        lookup = layers.StringLookup(vocabulary=["é", "b"], output_mode="one_hot")
        model = keras.Sequential([keras.Input((1,), dtype="string"), lookup, layers.Dense(1)])
        model.compile("sgd", "mse")
        return model

    assert_trains_as_model_fit(make, tf.constant([["é"], ["b"]] * 10))


@pytest.fixture
def mixed_float16():
    keras.mixed_precision.set_global_policy("mixed_float16")
    faulthandler.dump_traceback_later(300, exit=True)  # Nothing else can end a hang in TensorFlow.
    yield
    faulthandler.cancel_dump_traceback_later()
    keras.mixed_precision.set_global_policy("float32")


@pytest.mark.usefixtures("mixed_float16")
@pytest.mark.parametrize("jit_compile", ["auto", False])
def test_loss_scaling_skips_overflows_as_in_model_fit(jit_compile):
    def make():
        model = regressor(optimizer=keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.01)))
        model.optimizer.initial_scale = 2.0**12
        model.set_weights([np.ones((4, 1)), np.zeros(1)])
        return model

    model = assert_trains_as_model_fit(make, tolerance=0.01, jit_compile=jit_compile)
    assert 0 < int(model.optimizer.iterations) < 5


def test_accumulated_batches_are_counted_under_loss_scaling():
    inner = keras.optimizers.SGD(0.01, gradient_accumulation_steps=2)
    model = regressor(optimizer=keras.optimizers.LossScaleOptimizer(inner), run_eagerly=True)
    kd.fit(model, X, Y, **OPTIONS)
    assert steps.batches_done(model.optimizer) == 5


def test_tensorboard_gets_every_nth_batch_and_changes_no_weight(tmp_path):
    watched, alone = (regressor(layers.Dropout(0.5)) for _ in range(2))
    options = {"batch_size": 3, "epochs": 2, "seed": 0, "verbose": 0, "jit_compile": False}
    board = keras.callbacks.TensorBoard(tmp_path, update_freq=4)
    history = kd.fit(watched, X, Y, callbacks=[board], validation_data=(X, Y), **options)
    assert history.history["loss"] == pytest.approx(kd.fit(alone, X, Y, **options).history["loss"])
    np.testing.assert_array_equal(watched.get_weights()[0], alone.get_weights()[0])
    events = EventAccumulator(str(tmp_path / "train")).Reload().Tensors("batch_loss")
    assert [event.step for event in events] == [4, 8, 12]


def test_a_subclass_keeps_its_loss_and_its_dropout_follows_the_seed():
    class Summed(keras.Sequential):
        def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
            return tf.reduce_sum(y_pred)

    def times_kept(kind, loss):
        model = kind(
            [keras.Input((50,)), layers.Dropout(0.5), layers.Dense(1, None, False, "zeros")]
        )
        model.compile(keras.optimizers.SGD(0.5), loss, metrics=["mae"])
        kd.fit(model, np.ones((1, 50)), np.ones(1), seed=3, verbose=0, jit_compile=False)
        return (-model.get_weights()[0].ravel()).tolist()

    kept = times_kept(Summed, None)
    assert kept == times_kept(keras.Sequential, lambda _, output: output)
    # Stored checkpoints go on from this stream: the seed, step 0, the first layer that draws.
    key = kd.noise.fold(kd.noise.fold(kd.noise.fold(kd.noise.key(3), 0), 1), 0)
    assert kept == (kd.noise.uniform(key, (50,)).numpy() >= 0.5).tolist()


def test_a_step_that_is_a_tf_function_still_serves_model_fit():
    class Decorated(keras.Sequential):
        @tf.function
        def train_step(self, data):
            return super().train_step(data)

    model = regressor(layers.Dropout(0.5), kind=Decorated)
    kd.fit(model, X, Y, jit_compile=False, **OPTIONS)
    model.fit(X, Y, **OPTIONS)
    assert int(model.optimizer.iterations) == 10


def test_a_stateful_model_is_validated_in_batches_of_its_own_size():
    model = keras.Sequential([keras.Input((4, 1), 4), layers.SimpleRNN(1, stateful=True)])
    model.compile("sgd", "mse")
    history = kd.fit(model, X[..., None], Y, validation_data=(X[..., None], Y), **OPTIONS)
    assert np.isfinite(history.history["val_loss"]).all()


def test_rows_of_the_wrong_shape_get_the_models_own_error():
    with pytest.raises(ValueError, match="shape") as raised:
        kd.fit(regressor(), X[:, :3], Y)
    assert "DryRun" not in str(raised.value)


def test_a_model_may_have_a_step_and_no_call():
    class Descent(keras.Model):
        def train_step(self, data):
            self.optimizer.apply([tf.ones(())], [self.position])
            return {}

    model = Descent()
    model.position = model.add_weight((), "zeros")
    model.compile(keras.optimizers.SGD(1.0))
    kd.fit(model, X, **OPTIONS)
    assert model.position.numpy() == -5
