import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd

GENERATOR = np.random.default_rng(0)
X = GENERATOR.random((48, 5)).astype("float32")
Y = GENERATOR.integers(3, size=48)
WEIGHTS = GENERATOR.random(48).astype("float32")


def dense(units, activation=None):
    initializer = keras.initializers.GlorotUniform(units)
    return keras.layers.Dense(units, activation, kernel_initializer=initializer)


def classifier(*layers, optimizer=None, **options):
    model = keras.Sequential([keras.Input((5,)), *layers, dense(3, "softmax")])
    optimizer = optimizer or keras.optimizers.SGD(0.1, momentum=0.9)
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"], **options)
    return model


def scheduled():
    rate = keras.optimizers.schedules.CosineDecay(0.05, 12)
    return classifier(optimizer=keras.optimizers.Adam(rate), weighted_metrics=["accuracy"])


def two_inputs():
    inputs = {"left": keras.Input((2,), name="left"), "right": keras.Input((3,), name="right")}
    joined = keras.layers.Concatenate()(list(inputs.values()))
    model = keras.Model(inputs, [dense(1)(joined), dense(2)(joined)])
    model.compile("sgd", ["mse", "mae"])
    return model


class OwnStep(keras.Model):
    """Logs a `loss` that no metric holds, and a vector."""

    def __init__(self):
        super().__init__()
        self.layer, self.traces = dense(1), 0
        self(X)
        self.compile("sgd")

    def call(self, x):
        return self.layer(x)

    def train_step(self, data):
        self.traces += 1
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(self(data) - 1))
        weights = self.trainable_weights
        self.optimizer.apply(tape.gradient(loss, weights), trainable_variables=weights)
        return {"loss": loss, "means": tf.reduce_mean(data, axis=0)}


class Recorder(keras.Model):
    """Notes the first column of each batch."""

    def __init__(self):
        super().__init__()
        self.bias, self.batches = self.add_weight(()), []
        self.compile("sgd", run_eagerly=True)

    def call(self, x):
        return x

    def train_step(self, data):
        self.batches.append(data[:, 0].numpy().tolist())
        self.optimizer.apply([tf.ones(())], [self.bias])
        return {}


def orders(rows, epochs=2, **arguments):
    model = Recorder()
    kd.fit(model, rows, epochs=epochs, verbose=0, **arguments)
    return np.concatenate(model.batches).reshape(epochs, -1).tolist()


def assert_same_weights(ours, theirs, tolerance=1e-6):
    for mine, other in zip(ours.get_weights(), theirs.get_weights(), strict=True):
        np.testing.assert_allclose(mine, other, atol=tolerance, rtol=0)


CASES = {
    "schedule and sample weights": (
        scheduled,
        {"x": X, "y": Y, "sample_weight": WEIGHTS, "validation_data": (X[:21], Y[:21])},
    ),
    "class weights and a validation split": (
        classifier,
        {"x": X, "y": Y, "class_weight": {0: 3.0, 1: 0.5}, "validation_split": 0.5},
    ),
    "several inputs and outputs": (
        two_inputs,
        {"x": {"left": X[:, :2], "right": X[:, 2:]}, "y": [X[:, :1], X[:, 1:3]]},
    ),
    "step limits and a first epoch": (
        classifier,
        {
            "x": tf.data.Dataset.from_tensor_slices((X, Y)).batch(8).repeat(),
            "batch_size": None,
            "steps_per_epoch": 4,
            "initial_epoch": 1,
            "validation_data": (X, Y),
            "validation_batch_size": 5,
            "validation_steps": 2,
            "validation_freq": [2],
        },
    ),
    "step limit on arrays": (classifier, {"x": X, "y": Y, "steps_per_epoch": 6}),
    "eager": (lambda: classifier(run_eagerly=True), {"x": X[:16], "y": Y[:16]}),
}


@pytest.mark.parametrize(("make", "arguments"), CASES.values(), ids=CASES)
def test_weights_and_history_match_model_fit(make, arguments):
    arguments = {"batch_size": 8, "epochs": 3, "shuffle": False, "verbose": 0, **arguments}
    ours, theirs = make(), make()
    history, expected = kd.fit(ours, **arguments), theirs.fit(**arguments)
    assert_same_weights(ours, theirs)
    assert history.epoch == expected.epoch
    assert len(history.history) == len(expected.history)
    for name, values in history.history.items():
        if not name.startswith("dense"):  # Those are named after each model's own layers.
            assert values == pytest.approx(expected.history[name], abs=1e-5), name


def test_a_custom_step_gives_its_own_logs_and_is_traced_once_for_each_compile():
    ours, theirs = OwnStep(), OwnStep()
    arguments = {"batch_size": 8, "epochs": 2, "shuffle": False, "verbose": 0}
    logs, expected = kd.fit(ours, X, **arguments).history, theirs.fit(X, **arguments).history
    assert_same_weights(ours, theirs)
    assert logs["loss"] == pytest.approx(expected["loss"], abs=1e-6)
    np.testing.assert_allclose(logs["means"][-1], X[-8:].mean(axis=0), atol=1e-6)
    assert ours.traces == 1

    kd.fit(ours, X[::-1], batch_size=8, epochs=3, verbose=0, seed=5)
    assert ours.traces == 1

    before = ours.get_weights()[0]
    ours.compile(keras.optimizers.SGD(0.0))
    kd.fit(ours, X, **arguments)
    assert ours.traces == 2
    np.testing.assert_array_equal(ours.get_weights()[0], before)


@pytest.mark.parametrize("jit_compile", [False, "auto"])
def test_a_step_may_call_python(jit_compile):
    calls = []

    def through_python(x):
        same = tf.numpy_function(lambda values: calls.append(1) or values, [x], x.dtype)
        return tf.ensure_shape(same, x.shape)

    model = classifier(keras.layers.Lambda(through_python, output_shape=(5,)))
    kd.fit(model, X, Y, batch_size=8, verbose=0, jit_compile=jit_compile)
    assert len(calls) == 6


def test_each_epoch_and_seed_has_its_own_order_of_all_the_rows():
    rows = np.arange(23.0)[:, None]
    first, again, other = (orders(rows, batch_size=10, seed=seed) for seed in (1, 1, 2))
    assert first == again
    assert len({tuple(order) for order in first + other}) == 4
    assert all(sorted(order) == list(range(23)) for order in first + other)


def test_a_sorted_memory_map_is_mixed_in_every_block(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(20_000.0)[:, None])
    first, second = orders(np.load(tmp_path / "x.npy", mmap_mode="r"), batch_size=1000, seed=0)
    assert sorted(first) == sorted(second) == list(range(20_000))
    assert first != second
    assert np.abs(np.reshape(first, (20, -1)).mean(axis=1) - 10_000).max() < 2500


def test_dropout_follows_the_seed_and_changes_with_each_step():
    model = keras.Sequential([keras.Input((400,)), keras.layers.Dropout(0.25), dense(1)])
    model.compile(keras.optimizers.SGD(1.0), lambda _, output: output)

    def times_kept(seed):
        model.set_weights([np.zeros((400, 1)), np.zeros(1)])
        model.optimizer.iterations.assign(0)
        kd.fit(model, np.ones((2, 400)), np.ones(2), batch_size=1, verbose=0, seed=seed)
        return np.round(-0.75 * model.get_weights()[0].ravel(), 4).tolist()

    assert times_kept(0) == times_kept(0) != times_kept(1)
    shares = [times_kept(0).count(times) / 400 for times in (0, 1, 2)]
    assert shares == pytest.approx([1 / 16, 6 / 16, 9 / 16], abs=0.07)


@pytest.mark.parametrize(
    ("layer", "amount", "deviation"),
    [(keras.layers.GaussianNoise, 0.3, 0.3), (keras.layers.GaussianDropout, 0.2, 2 * 0.5)],
)
def test_gaussian_noise_has_its_size_and_follows_the_seed(layer, amount, deviation):
    model = keras.Sequential([keras.Input((4000,)), layer(amount), dense(1)])
    model.compile(keras.optimizers.SGD(1.0), lambda _, output: output)

    def inputs_seen(seed):
        model.set_weights([np.zeros((4000, 1)), np.zeros(1)])
        model.optimizer.iterations.assign(0)
        kd.fit(model, np.full((1, 4000), 2.0), np.ones(1), verbose=0, seed=seed)
        return -model.get_weights()[0].ravel()

    assert inputs_seen(0).tolist() == inputs_seen(0).tolist() != inputs_seen(1).tolist()
    assert inputs_seen(0).mean() == pytest.approx(2, abs=0.06)
    assert inputs_seen(0).std() == pytest.approx(deviation, rel=0.05)


@pytest.mark.parametrize("batch_size", [10, 22, 64])
def test_every_row_weighs_the_same_in_a_classifier(batch_size):
    model = keras.Sequential([keras.Input((23,)), keras.layers.Dense(2, "softmax", False, "zeros")])
    model.compile(keras.optimizers.SGD(1.0), "sparse_categorical_crossentropy")
    history = kd.fit(model, np.eye(23), np.zeros(23), batch_size=batch_size, verbose=0)
    np.testing.assert_allclose(model.get_weights()[0][:, 0], 0.5 / min(batch_size, 23), rtol=1e-5)
    assert history.history["loss"] == pytest.approx([np.log(2)])


def test_batch_callbacks_fire_once_a_block_and_can_stop_the_fit():
    model, seen = classifier(steps_per_execution=2, run_eagerly=True), []

    def note(batch, logs):
        seen.append(batch)
        model.stop_training = batch == 3

    stop = keras.callbacks.LambdaCallback(on_train_batch_end=note)
    kd.fit(model, X, Y, batch_size=8, epochs=5, verbose=0, callbacks=[stop])
    assert seen == [1, 3]
    assert int(model.optimizer.iterations) == 4


class Batches(keras.utils.PyDataset):
    def __len__(self):
        return 6

    def __getitem__(self, index):
        return X.reshape(6, 8, 5)[index]


DATASET = tf.data.Dataset.from_tensor_slices((X, Y)).batch(8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": Y[:40]}, "x has 48 and y has 40"),
        ({"sample_weight": WEIGHTS[:3]}, "sample_weight has 3"),
        ({"x": X[:0], "y": Y[:0]}, "empty"),
        ({"x": None}, "no data"),
        ({"x": [[1, 2], [3]]}, "one length"),
        ({"x": iter(X)}, "from_generator"),
        ({"x": Batches()}, "from_generator"),
        ({"x": DATASET}, "need arrays"),
        ({"x": DATASET, "y": None, "validation_split": 0.5}, "need arrays"),
        ({"x": DATASET.repeat(), "y": None}, "never ends"),
        ({"x": DATASET.take(0), "y": None}, "empty"),
        ({"steps_per_epoch": 3}, "has 2 batches"),
        ({"batch_size": 0}, "batch_size"),
        ({"epochs": 1.5}, "epochs"),
        ({"seed": -1}, "seed"),
        ({"jit_compile": "no"}, "jit_compile"),
        ({"validation_freq": 0}, "validation_freq"),
        ({"validation_split": 1.0}, "leaves no rows"),
        ({"validation_data": (X, Y[:5])}, "y has 5"),
        ({"class_weight": {0: 2}, "sample_weight": WEIGHTS}, "class_weight"),
        ({"callbacks": [keras.callbacks.BackupAndRestore("unused")]}, "checkpoint_dir"),
    ],
)
def test_what_cannot_be_honoured_is_refused_before_training(arguments, message):
    model = classifier()
    with pytest.raises(kd.InputError, match=message):
        kd.fit(model, **{"x": X, "y": Y, **arguments})
    assert int(model.optimizer.iterations) == 0


def test_a_model_that_is_frozen_or_not_compiled_is_refused():
    with pytest.raises(kd.InputError, match="compile"):
        kd.fit(keras.Sequential([dense(1)]), X, Y)
    model = classifier()
    model.trainable = False
    with pytest.raises(kd.InputError, match="no trainable weights"):
        kd.fit(model, X, Y)


def test_a_layer_and_scikit_learns_class_weight_are_refused_with_the_remedy():
    with pytest.raises(kd.InputError, match="RBMModel"):
        kd.fit(kd.BernoulliRBM(2), X)
    with pytest.raises(kd.InputError, match="must map class numbers"):
        kd.fit(classifier(), X, Y, class_weight="balanced")
