import keras
import numpy as np
import pytest
import tensorflow as tf

import keras_dbn as kd
from keras_dbn.unit_types import Categorical, Gaussian, NoisyReLU

FAST = {"batch_size": 30, "verbose": 0}


@pytest.fixture(scope="module")
def dbn(digits):
    dbn = kd.DBN([kd.BernoulliRBM(48, seed=0), kd.BernoulliRBM(32, seed=1)])
    kd.DBNPretrainer(dbn).fit(digits[0], epochs=20, **FAST)
    return dbn


def with_random_weights(rbms, shape):
    dbn = kd.DBN(rbms)
    dbn.build(shape)
    generator = np.random.default_rng(0)
    for weight in dbn.trainable_weights:
        weight.assign(generator.normal(scale=0.5, size=weight.shape))
    return dbn


STACKS = {
    "Bernoulli": lambda: [kd.BernoulliRBM(5), kd.BernoulliRBM(4)],
    "learned scales": lambda: [
        kd.GaussianRBM(5),
        kd.BernoulliRBM(4, hidden=Gaussian(learn_scale=True)),
    ],
    "NoisyReLU": lambda: [kd.BernoulliRBM(5, hidden=NoisyReLU()), kd.GaussianRBM(4)],
    "Categorical": lambda: [
        kd.BernoulliRBM(5, hidden=Categorical([2, 3])),
        kd.CategoricalRBM(4, [2, 3]),
    ],
}


@pytest.mark.parametrize("rbms", STACKS.values(), ids=STACKS)
def test_new_models_start_with_the_dbns_activations(rbms):
    x = np.random.default_rng(0).random((7, 2, 3), "float32")
    x[0, 0] = np.nan
    dbn = with_random_weights(rbms(), x.shape)
    for model in (
        dbn.to_classifier(3, dropout=0.5, input_dropout=0.5, input_noise=0.5),
        dbn.to_regressor(),
    ):
        features = keras.Model(model.inputs[0], model.get_layer("output").input)
        np.testing.assert_allclose(features(x), dbn(x), atol=1e-5)
    autoencoder = dbn.to_autoencoder()
    np.testing.assert_allclose(autoencoder.get_layer("encoder")(x), dbn(x), atol=1e-5)
    np.testing.assert_allclose(autoencoder(x), dbn.reconstruct(x), atol=1e-5)


def test_two_trials_start_equal_and_change_neither_each_other_nor_the_dbn(dbn, digits):
    def values(model):
        return [weight.tolist() for weight in model.get_weights()]

    first, second = dbn.to_classifier(10, seed=0), dbn.to_classifier(10, seed=0)
    start, stack = values(first), values(dbn)
    assert isinstance(first, keras.Sequential)
    assert first.optimizer.momentum == 0.9
    first.fit(*digits, **FAST)
    assert values(first)[0] != start[0]
    assert (values(second), values(dbn)) == (start, stack)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": keras.losses.SparseCategoricalCrossentropy(name="mine")},
        {"loss": keras.losses.categorical_crossentropy},
        {"loss": "binary_crossentropy", "output_activation": "sigmoid"},
    ],
    ids=["default", "renamed", "function", "sigmoid"],
)
def test_any_loss_takes_any_label_form_and_logs_the_true_accuracy(dbn, digits, options):
    x, y = digits
    model = dbn.to_classifier(10, optimizer=keras.optimizers.Adam(0.03), seed=0, **options)
    kd.fit(model, x, np.eye(10)[y], epochs=10, **FAST)
    accuracy = np.mean(np.argmax(model(x), axis=1) == y)
    assert accuracy > 0.85
    losses = []
    for labels in (y, y[:, None], np.eye(10)[y]):
        model.reset_metrics()
        logs = model.test_step((tf.constant(x), tf.constant(labels)))
        assert float(logs["accuracy"]) == pytest.approx(accuracy)
        losses.append(float(logs["loss"]))
    assert losses == pytest.approx([losses[0]] * 3)


def test_a_later_compile_with_ones_own_loss_and_metric_sees_the_labels_as_given(dbn, digits):
    x, y = digits[0][:30], np.eye(10)[digits[1][:30]]
    model = dbn.to_classifier(10)
    model.compile("sgd", lambda y, p: keras.ops.sum(y * p, axis=1), metrics=["mae"])
    expected = [np.sum(y * model(x), axis=1).mean(), np.abs(y - model(x)).mean()]
    assert model.evaluate(x, y, verbose=0) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1, 3, 7], "from 0 to 2.*one is 3"),
        ([0, 1, np.nan], "one is nan"),
        (["a", "b", "c"], "one is 'a'"),
        (np.eye(4)[:3], r"shape \(4,\)"),
        (None, "needs targets"),
    ],
)
def test_labels_that_are_not_class_numbers_are_refused(dbn, digits, labels, message):
    with pytest.raises(kd.InputError, match=message):
        kd.fit(dbn.to_classifier(3), digits[0][:3], labels, verbose=0)


def test_a_regressor_learns_each_target_in_its_own_units_despite_gaps(dbn, digits):
    x = digits[0].copy()
    y = np.stack([x[:, 20:22].mean(axis=1) * 450_000 + 50_000, x[:, 42:44].mean(axis=1) / 100], 1)
    model = dbn.to_regressor(2, target_mean=y.mean(axis=0), target_scale=y.std(axis=0), seed=0)
    given = y.copy()
    given[::5, 0] = x[::7, :8] = np.nan
    history = kd.fit(model, x, given, epochs=60, **FAST).history
    assert (1 - np.square(model(x) - y).mean(axis=0) / y.var(axis=0)).min() > 0.9
    assert history["loss"][-1] < 0.1


def test_an_autoencoder_improves_on_its_stack_despite_gaps(dbn, digits):
    x = digits[0].copy()
    x[::4, 24:32] = np.nan
    model = dbn.to_autoencoder()
    kd.fit(model, x, x, epochs=20, **FAST)
    errors = [np.nanmean(np.square(each(x) - x)) for each in (model, dbn.reconstruct)]
    assert errors[0] < 0.9 * errors[1]


def test_a_saved_dbn_gives_the_same_answers_in_the_inputs_shape(tmp_path):
    x = np.random.default_rng(0).random((7, 2, 3), "float32")
    x[0, 0] = np.nan
    dbn = with_random_weights(STACKS["learned scales"](), x.shape)
    dbn.save(tmp_path / "dbn.keras")
    loaded = keras.saving.load_model(tmp_path / "dbn.keras")
    np.testing.assert_allclose(loaded.predict(x, verbose=0), dbn(x), atol=1e-6)
    filled = loaded.impute(x).numpy()
    assert np.isfinite(filled).all()
    np.testing.assert_array_equal(filled[1:], x[1:])
    assert loaded.sample(3, steps=2).shape == (3, 2, 3)


def test_exports_give_the_models_answers(dbn, digits, tmp_path):
    x = digits[0][:5]
    single, autoencoder = kd.RBMModel(dbn.rbms[0]), dbn.to_autoencoder()
    regressor = dbn.to_regressor(target_mean=1000, target_scale=50)
    expected = [
        (dbn, {"features": dbn(x), "reconstruction": dbn.reconstruct(x)}),
        (single, {"features": single(x), "reconstruction": single.reconstruct(x)}),
        (autoencoder, {"features": dbn(x), "reconstruction": autoencoder(x)}),
        (regressor, {"features": dbn(x), "value": regressor(x)}),
    ]
    for model, outputs in expected:
        loaded = tf.saved_model.load(str(kd.export_saved_model(model, tmp_path)))
        served = loaded.signatures["serving_default"](inputs=tf.constant(x))
        assert served.keys() == outputs.keys()
        for name, values in outputs.items():
            np.testing.assert_allclose(served[name], values, rtol=1e-4, atol=1e-6, err_msg=name)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda dbn: kd.DBN([]), "one or more"),
        (lambda dbn: kd.DBN([kd.BernoulliRBM(2)] * 2), "twice"),
        (lambda dbn: kd.DBN([kd.BernoulliRBM(7), dbn.rbms[1]]), "48 inputs.*7 units"),
        (
            lambda dbn: kd.DBN([kd.BernoulliRBM(2, hidden=NoisyReLU()), kd.BernoulliRBM(2)]),
            "Give it Gaussian",
        ),
        (lambda dbn: kd.DBN([kd.BernoulliRBM(2)]).to_classifier(2), "no weights yet"),
        (lambda dbn: dbn.fit(np.eye(64)), "DBNPretrainer"),
        (lambda dbn: dbn.to_classifier(1), "at least 2"),
        (lambda dbn: dbn.to_regressor(target_scale=0), "target_scale"),
        (lambda dbn: dbn.to_regressor(target_mean=np.nan), "must be finite"),
        (lambda dbn: dbn.to_regressor(3, target_mean=[1, 2]), "one for each"),
        (lambda dbn: dbn.to_regressor(target_mean=-1e12, target_scale=10), "float32"),
    ],
)
def test_a_mistake_is_named(dbn, mistake, message):
    with pytest.raises(kd.InputError, match=message):
        mistake(dbn)


@pytest.mark.parametrize(("last", "message"), [(3, "one is 3"), ("c", "one is b'")])
def test_a_data_sets_labels_are_checked_as_an_arrays_are(last, message):
    model = with_random_weights(STACKS["Bernoulli"](), (None, 6)).to_classifier(3)
    rows = tf.data.Dataset.from_tensor_slices((np.zeros((3, 6)), np.array([0, 1, last])))
    with pytest.raises(kd.InputError, match=message):
        kd.fit(model, rows.batch(2), verbose=0)


def test_a_dropout_that_leaves_nothing_is_refused():
    with pytest.raises(kd.InputError, match="`input_dropout` must be at least 0 and below 1"):
        with_random_weights(STACKS["Bernoulli"](), (None, 6)).to_classifier(3, input_dropout=1)


def test_predict_takes_large_batches_unless_told_otherwise():
    dbn, x, batches = with_random_weights(STACKS["Bernoulli"](), (None, 6)), np.ones((2000, 6)), []
    counter = keras.callbacks.LambdaCallback(
        on_predict_batch_end=lambda *_, **__: batches.append(1)
    )
    features = dbn.predict(x, verbose=0, callbacks=[counter])
    assert len(batches) == 2
    np.testing.assert_allclose(dbn.predict(x, 500, 0, callbacks=[counter]), features, atol=1e-6)
    assert len(batches) == 6
    assert len(dbn.predict(x, steps=1, verbose=0)) == 2000  # Keras shares the rows between steps.
    wide = kd.DBN([kd.BernoulliRBM(2)])
    wide.predict(np.zeros((32, 50_000)), verbose=0, callbacks=[counter])
    assert len(batches) == 7
