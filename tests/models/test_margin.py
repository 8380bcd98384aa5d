import keras
import numpy as np
import pytest

import keras_dbn as kd

X = np.array([[[0.5, 0.25]], [[0.0, np.nan]]], "float32")
Y = np.array([1, 0])


def linear_classifier(margin):
    """The log-odds of class 1 are 3 a + 4 b, so their gradient has the length 5."""
    dbn = kd.DBN([kd.RBMLayer(2, hidden=kd.unit_types.Gaussian(), kernel_initializer="identity")])
    dbn.build(X.shape)
    model = dbn.to_classifier(2, margin=margin, optimizer=keras.optimizers.SGD(0.1))
    model.get_layer("output").kernel.assign([[0, 3], [0, 4]])
    return model


@pytest.mark.parametrize("fit", [kd.fit, keras.Model.fit])
@pytest.mark.parametrize("labels", [Y, np.eye(2)[Y]], ids=["numbers", "one_hot"])
def test_training_pays_for_the_margin_and_evaluation_does_not(fit, labels):
    model = linear_classifier(0.2)
    # A gap cannot move, so the second row's gradient has the length 3.
    log_odds, lengths = np.array([2.5, 0]), np.array([5, 3])
    plain = model.evaluate(X, labels, verbose=0)[0]
    assert plain == pytest.approx(np.logaddexp(0, -log_odds).mean(), rel=1e-5)
    loss = fit(model, X, labels, verbose=0).history["loss"][0]
    assert loss == pytest.approx(np.logaddexp(0, 0.2 * lengths - log_odds).mean(), rel=1e-5)


def test_the_gradient_goes_through_the_slope():
    model = linear_classifier(0.5)  # The first row is then on the boundary.
    kd.fit(model, X[:1], Y[:1], verbose=0)
    step = 0.1 * 0.5 * (X[0, 0] - 0.5 * np.array([3, 4]) / 5)
    np.testing.assert_allclose(model.get_layer("output").kernel[:, 0], -step, rtol=1e-4)


@pytest.mark.parametrize("fit", [kd.fit, keras.Model.fit])
def test_a_reloaded_classifier_keeps_its_margin_and_takes_either_form_of_label(fit, tmp_path):
    model = linear_classifier(0.2)
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    assert loaded.margin == 0.2
    for labels in (Y, np.eye(2)[Y]):
        expected, found = (fit(each, X, labels, epochs=2, verbose=0) for each in (model, loaded))
        np.testing.assert_allclose(found.history["loss"], expected.history["loss"], rtol=1e-5)
        assert found.history["accuracy"] == expected.history["accuracy"]


@pytest.mark.parametrize(
    ("margin", "outputs"), [(-1, "softmax"), (np.nan, "softmax"), (1, "sigmoid")]
)
def test_a_senseless_margin_is_refused(margin, outputs):
    with pytest.raises(kd.InputError, match="`margin` must be at least 0 and needs softmax"):
        kd.DBN([kd.BernoulliRBM(2)]).to_classifier(2, margin=margin, output_activation=outputs)


def test_a_network_that_the_pipeline_trained_with_a_margin_is_stored_without_one(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 3))
    options = {"pretrain_epochs": 0, "finetune_epochs": 1, "patience": 0, "random_state": 0}
    fits = [kd.sklearn.DBNClassifier([4], margin=m, **options).fit(x, x[:, 0] > 0) for m in (0, 1)]
    assert not np.allclose(*(each.predict_proba(x) for each in fits))
    fits[1].fitted_.save(tmp_path)
    assert type(keras.saving.load_model(tmp_path / "model.keras")) is keras.Sequential
