import keras
import numpy as np
import pytest
from sklearn.datasets import load_digits

import keras_dbn as kd

DIGITS = load_digits().data[:300] / 16
GENERATOR = np.random.default_rng(0)


def fit(rbm, x, optimizer=None, eager=False, **arguments):
    model = kd.RBMModel(rbm)
    model.compile(optimizer, run_eagerly=eager)
    return model.fit(x, verbose=0, **arguments)


def test_overflow_names_the_layer_and_the_cause_and_saves_nothing(tmp_path):
    x = GENERATOR.normal(size=(300, 4)) + np.array([1e9, 0, 0, 0])
    trainer = kd.DBNPretrainer(kd.DBN([kd.GaussianRBM(8, name="first")]), keras.optimizers.SGD(1.0))
    saver = keras.callbacks.ModelCheckpoint(tmp_path / "model.keras")
    message = r"Layer 1 \('first'\) diverged.*1e\+09: standardise them.*learning_rate"
    with pytest.raises(kd.TrainingFailed, match=message):
        trainer.fit(x, callbacks=[saver], checkpoint_dir=tmp_path, verbose=0)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_zero_kernel_with_means_collapses_into_copies_even_when_resumed(tmp_path):
    rbms = [kd.BernoulliRBM(8, kernel_initializer="zeros", centered=False, seed=0)]
    trainer = kd.DBNPretrainer(kd.DBN(rbms), keras.optimizers.SGD(0.1))
    for _ in range(2):
        with pytest.raises(
            kd.TrainingFailed, match=r"Layer 1.*8 features are all copies.*positive"
        ):
            trainer.fit(DIGITS, epochs=5, checkpoint_dir=tmp_path, verbose=0)


def test_a_zero_kernel_with_sampled_hidden_states_learns():
    sampler = kd.samplers.ContrastiveDivergence(sample_positive=True)
    rbm = kd.BernoulliRBM(16, kernel_initializer="zeros", sampler=sampler, centered=False, seed=0)
    history = fit(rbm, DIGITS, keras.optimizers.SGD(0.5), epochs=30)
    assert history.history["loss"][-1] < 0.6 * DIGITS.var(axis=0).mean()


def test_saturated_features_are_a_collapse():
    rbm = kd.BernoulliRBM(4, bias_initializer=keras.initializers.Constant(-20), name="mine")
    with pytest.raises(kd.TrainingFailed, match=r"'mine' collapsed.*no longer depend on the input"):
        fit(rbm, DIGITS[:32], eager=True)


HEALTHY = {
    "one row": (4, DIGITS[:1]),
    "two rows": (4, DIGITS[:2]),
    "equal rows": (4, np.ones((20, 5))),
    "one column": (2, DIGITS[:20, 20:21]),
    "one unit": (1, DIGITS[:20]),
    "noise": (4, GENERATOR.random((20, 30))),
    "tiny values": (4, DIGITS[:20] / 1000),
    "wide and sparse": (4, np.eye(20, 20_000)),
    "mostly gaps": (4, np.where(GENERATOR.random((20, 64)) < 0.9, np.nan, DIGITS[:20])),
}


@pytest.mark.parametrize(("units", "x"), HEALTHY.values(), ids=HEALTHY)
def test_small_and_barely_trained_models_raise_no_alarm(units, x):
    history = fit(kd.BernoulliRBM(units, seed=0), x, eager=True, epochs=2)
    assert np.isfinite(history.history["loss"]).all()


def test_weights_that_fade_on_noise_give_only_a_warning(caplog):
    x = np.random.default_rng(0).random((500, 20)) < 0.5
    dbn = kd.DBN([kd.BernoulliRBM(10, seed=0), kd.BernoulliRBM(5, seed=0, name="top")])
    kd.DBNPretrainer(dbn).fit(x, epochs=40, verbose=0)
    assert "Layer 2 ('top') found nothing to learn" in caplog.text


def test_weights_that_fade_on_real_data_are_a_collapse():
    rbm = kd.BernoulliRBM(8, kernel_regularizer=keras.regularizers.L2(1.0), seed=0)
    with pytest.raises(kd.TrainingFailed, match=r"faded to zero. Lower the weight decay"):
        fit(rbm, DIGITS, epochs=30)


def test_a_zero_kernel_that_has_not_moved_is_called_copies():
    with pytest.raises(kd.TrainingFailed, match="random kernel_initializer"):
        fit(kd.BernoulliRBM(8, kernel_initializer="zeros"), DIGITS[:32], eager=True)


def test_a_wide_gaussian_layer_stays_finite_at_its_default_rate():
    x = GENERATOR.normal(size=(300, 20))
    history = fit(kd.GaussianRBM(1000, seed=0), x, epochs=5, batch_size=10)
    assert history.history["loss"][-1] < 1.1


def test_a_stock_model_can_be_watched_under_the_callers_names():
    model = keras.Sequential([keras.Input((64,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(1e9), "mse")
    stop = kd.callbacks.StopOnFailure(name="Fine-tuning", rate_setting="--rate")
    with pytest.raises(kd.TrainingFailed, match=r"Fine-tuning diverged.*epoch 1. Lower --rate."):
        kd.fit(model, DIGITS[:128], DIGITS[:128, 20], epochs=3, callbacks=[stop], verbose=0)
