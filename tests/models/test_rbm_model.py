import keras
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import keras_dbn as kd
from keras_dbn.compiled import store_of
from keras_dbn.training import Rows

SAMPLERS = {"CD": kd.samplers.ContrastiveDivergence(), "PCD": kd.samplers.PersistentCD()}


def compiled(rbm, *args, **kwargs):
    model = kd.RBMModel(rbm)
    model.compile(*args, **kwargs)
    return model


def squared_error(model, x):
    return float(np.nanmean(np.square(model.reconstruct(x) - x)))


def functions(model):
    return [entry for name, entry in store_of(model).items() if name != "compiled_for"]


def weights_of(model):
    return [weight.tolist() for weight in model.get_weights()]


@pytest.fixture(scope="module")
def trained(digits):
    model = compiled(kd.BernoulliRBM(32, seed=0))
    model.fit(digits[0], epochs=10, verbose=0)
    return model


def test_the_gaussian_example_runs_as_written(digits):
    standardised = (digits[0] - digits[0].mean(axis=0)) / digits[0].std()
    x, x_val = standardised[:500], standardised[500:]

    keras.utils.set_random_seed(0)
    rbm = kd.GaussianRBM(256, sampler=kd.samplers.PersistentCD(steps=5))
    model = kd.RBMModel(rbm)
    model.compile(optimizer=keras.optimizers.Adam(1e-3))
    model.fit(x, epochs=20, validation_data=x_val)

    history = model.history.history
    assert set(history) == {"loss", "val_loss"}
    assert history["val_loss"][-1] == pytest.approx(squared_error(model, x_val), rel=1e-4)
    assert history["val_loss"][-1] < 0.7 * x_val.var(axis=0).mean()


def test_stock_fit_takes_the_same_steps(digits):
    ours, theirs = (compiled(kd.BernoulliRBM(8, seed=0)) for _ in range(2))
    arguments = {"epochs": 2, "shuffle": False, "verbose": 0}
    history = ours.fit(digits[0][:64], **arguments).history
    expected = keras.Model.fit(theirs, digits[0][:64], **arguments).history
    np.testing.assert_allclose(ours.rbm.kernel, theirs.rbm.kernel, atol=1e-6)
    for name in ("loss", "pseudo_log_likelihood"):
        assert history[name] == pytest.approx(expected[name], rel=1e-5)


def test_an_rbm_trains_inside_a_users_sequential(digits):
    x, y = digits
    rbm = kd.BernoulliRBM(32, seed=0)
    model = keras.Sequential([keras.Input((64,)), rbm, keras.layers.Dense(10, "softmax")])
    model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy", metrics=["acc"])
    before = rbm.kernel.numpy()
    assert model.fit(x, y, epochs=8, verbose=0).history["acc"][-1] > 0.9
    assert np.abs(rbm.kernel.numpy() - before).max() > 0.1


def test_predict_and_evaluate_take_arrays_frames_and_sparse_matrices(trained, digits):
    x = digits[0][:32]
    features = 1 / (1 + np.exp(-x @ trained.rbm.kernel.numpy() - trained.rbm.hidden.bias.numpy()))
    for given in (x, pd.DataFrame(x, index=np.arange(32)[::-1] * 2), scipy.sparse.csr_matrix(x)):
        np.testing.assert_allclose(trained.predict(given, verbose=0), features, atol=1e-5)
        loss, _ = trained.evaluate(given, verbose=0)
        assert loss == pytest.approx(squared_error(trained, x), rel=1e-4)
    loss, _ = trained.evaluate(x, sample_weight=np.arange(32) < 5, verbose=0)
    assert loss == pytest.approx(squared_error(trained, x[:5]), rel=1e-4)


@pytest.mark.parametrize("batch_size", [7, 256])
def test_training_validation_and_evaluate_report_one_figure(trained, digits, batch_size):
    x = np.tile(digits[0], (10 if batch_size == 7 else 1, 1))
    x[::3, 20:30] = np.nan
    model = compiled(trained.rbm, keras.optimizers.SGD(0.0))
    logs = model.fit(x, batch_size=batch_size, validation_data=x, verbose=0).history
    evaluated = model.evaluate(x[:600], batch_size=batch_size, return_dict=True, verbose=0)
    expected = squared_error(model, x)
    assert [logs["val_loss"][0], evaluated["loss"]] == pytest.approx([expected] * 2, rel=1e-4)
    assert logs["loss"][0] == pytest.approx(expected, rel=0.05 if len(x) > 512 else 1e-4)
    assert logs["pseudo_log_likelihood"][0] == pytest.approx(
        evaluated["pseudo_log_likelihood"], rel=0.3
    )


def probe(sampler, **options):
    """Returns a model whose samples are all zeros, so a step adds the batch's mean to a bias."""
    bias = keras.initializers.Constant(-30)
    zero = {"kernel_initializer": "zeros", "bias_initializer": bias, "centered": False}
    rbm = kd.BernoulliRBM(2, sampler=sampler, **zero)
    return compiled(rbm, keras.optimizers.SGD(1.0), **options)


@pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)
@pytest.mark.parametrize("batch_size", [10, 22, 64])
def test_every_row_weighs_the_same(sampler, batch_size):
    model = probe(sampler, run_eagerly=batch_size != 10)
    kd.fit(model, np.eye(23), batch_size=batch_size, verbose=0)
    np.testing.assert_allclose(model.rbm.visible.bias + 30, 1 / min(batch_size, 23), atol=1e-5)
    assert model(np.eye(23)).shape == (23, 2)


def test_sample_weights_scale_each_rows_part_and_labels_are_ignored():
    model, weights = probe(SAMPLERS["CD"], run_eagerly=True), np.arange(23.0)[:, None]
    kd.fit(model, np.eye(23), pd.Series(["word"] * 23), 10, sample_weight=weights, verbose=0)
    np.testing.assert_allclose(model.rbm.visible.bias + 30, weights[:, 0] / 10, atol=1e-5)


def test_the_seed_fixes_the_weights_and_a_second_fit_goes_on_without_compiling(trained, digits):
    x = digits[0]
    model = compiled(kd.BernoulliRBM(32, seed=0))
    model.fit(x, epochs=4, verbose=0)
    model.fit(pd.DataFrame(x, index=np.arange(600)[::-1] * 2), epochs=6, verbose=0)
    np.testing.assert_array_equal(model.rbm.kernel, trained.rbm.kernel)
    assert [each.experimental_get_tracing_count() for each in functions(model)] == [1]


def test_a_saved_model_goes_on_training_as_the_original_does(digits, tmp_path):
    model = compiled(kd.BernoulliRBM(8, sampler=kd.samplers.ParallelTempering()), "adam")
    logs = model.fit(digits[0], validation_split=0.1, verbose=0).history
    assert 0 < logs["swap_rate"][0] <= 1
    assert "val_swap_rate" not in logs
    model.save(tmp_path / "rbm.keras")
    loaded = keras.saving.load_model(tmp_path / "rbm.keras")
    for each in (model, loaded):
        each.fit(digits[0][:540], verbose=0)
    assert weights_of(loaded) == weights_of(model)


@pytest.mark.parametrize(("options", "xla"), [({}, True), ({"jit_compile": False}, False)])
def test_xla_is_used_unless_it_is_refused_even_after_loading(options, xla, tmp_path):
    model = compiled(kd.BernoulliRBM(2), **options)
    model.build((None, 4))
    model.optimizer.build(model.trainable_weights)
    model.save(tmp_path / "rbm.keras")
    model = keras.saving.load_model(tmp_path / "rbm.keras")
    model.fit(np.eye(4), verbose=0)
    assert [bool(each.function_spec.jit_compile) for each in functions(model)] == [xla]


def test_mixed_bfloat16_keeps_float32_weights_and_the_quality(trained, digits):
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        dbn = kd.DBN([kd.BernoulliRBM(32, seed=0)])
        trainer = kd.DBNPretrainer(dbn)
        trainer.fit(digits[0], epochs=10, verbose=0)
        classifier = dbn.to_classifier(10, dropout=0.1)
        history = kd.fit(classifier, *digits, epochs=10, batch_size=30, verbose=0).history
    finally:
        keras.config.set_dtype_policy("float32")
    assert dbn.rbms[0].compute_dtype == classifier.get_layer("hidden_1").compute_dtype == "bfloat16"
    floats = [*dbn.trainable_weights, *classifier.weights, *trainer.models[0].optimizer.momentums]
    assert {weight.dtype for weight in floats} == {"float32"}
    assert squared_error(dbn, digits[0]) == pytest.approx(squared_error(trained, digits[0]), 0.1)
    assert history["accuracy"][-1] > 0.85


ROWS = np.eye(4)
GAPS = np.where(ROWS > 0, np.nan, ROWS)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"x": ROWS * 160 - 40}, "ranges from -40 to 120.*GaussianRBM"),
        ({"x": np.where(ROWS > 0, np.inf, 0)}, "infinity"),
        ({"x": ROWS[:0]}, "empty"),
        ({"x": ROWS[:, :0]}, "shape"),
        ({"x": ROWS[0]}, "reshape"),
        ({"x": [ROWS, ROWS]}, "one array"),
        ({"x": pd.DataFrame({"colour": ["red", "blue"]})}, "numbers"),
        ({"x": np.array([["red"], ["blue"]])}, "numbers"),
        ({"x": GAPS}, "ContrastiveDivergence"),
        ({"x": Rows(GAPS).then(lambda x, key: x, has_gaps=True)}, "ContrastiveDivergence"),
        ({"sample_weight": np.ones(3)}, "sample_weight has 3"),
        ({"validation_data": ROWS * 255}, "0 to 255"),
        ({"validation_data": ROWS[:, :3]}, "rows of 4 values"),
        ({"validation_data": ROWS[:0]}, "empty"),
    ],
)
def test_bad_data_is_refused_before_training(arguments, message):
    model = compiled(kd.BernoulliRBM(2, sampler=SAMPLERS["PCD"]))
    with pytest.raises(kd.InputError, match=message):
        model.fit(**{"x": ROWS, "verbose": 0, **arguments})
    assert int(model.optimizer.iterations) == 0


def test_predict_and_evaluate_refuse_rows_outside_the_domain(trained, digits):
    for method in (trained.predict, trained.evaluate):
        with pytest.raises(kd.InputError, match="0 to 16"):
            method(digits[0] * 16)


def test_compile_refuses_a_loss():
    with pytest.raises(kd.InputError, match="drop `loss`"):
        compiled(kd.BernoulliRBM(2), loss="mse")
