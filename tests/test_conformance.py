"""What every layer, unit type, coupling, objective and sampler must do. Each has an example."""

import inspect
import json
import re
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side
from own_pieces import Level, Shared
from small_rbms import randomised, small_rbm

import keras_dbn as kd
from keras_dbn.objectives import MaskedPrediction
from keras_dbn.samplers import ContrastiveDivergence, ParallelTempering, PersistentCD
from keras_dbn.unit_types import Gaussian, NoisyReLU

EXAMPLES = {
    "bernoulli": lambda: randomised(
        kd.BernoulliRBM(
            3,
            sampler=PersistentCD(2, num_chains=5),
            kernel_regularizer=keras.regularizers.L2(0.01),
            kernel_constraint=keras.constraints.MaxNorm(3),
            sparsity_target=0.2,
            sparsity_weight=0.5,
            seed=1,
        ),
        4,
    ),
    "gaussian-relu": lambda: randomised(kd.GaussianRBM(3, hidden=NoisyReLU(), seed=2), 2),
    "categorical-gaussian": lambda: randomised(
        kd.CategoricalRBM(2, [2, 3], hidden=Gaussian(learn_scale=True, min_scale=0.3), seed=3), 5
    ),
    "gaussian-categorical": lambda: small_rbm(
        "gaussian-uneven", sampler=ContrastiveDivergence(2, sample_positive=True), centered=False
    ),
    "mixed-bernoulli": lambda: small_rbm("mixed-bernoulli", sampler=ParallelTempering(1, 4, 3)),
    "categorical-mixed": lambda: small_rbm("even-mixed"),
    "mixed-with-gaps": lambda: small_rbm("mixed-bernoulli"),
    "score-matching": lambda: small_rbm("scaled-even", objective=kd.objectives.ScoreMatching(0.5)),
    "ordinal-ordinal": lambda: small_rbm("ordinal-ordinal"),
    "masked": lambda: small_rbm("graded-bernoulli", objective=MaskedPrediction(0.4, steps=2)),
    "pooled-image": lambda: randomised(kd.ConvRBM(2, 2, pool_size=2, seed=5), (4, 3, 1)),
    "relu-signal": lambda: randomised(
        kd.ConvRBM(2, 4, strides=2, pool_size=2, hidden=NoisyReLU(), seed=6), (9, 1)
    ),
    "own-coupling": lambda: randomised(kd.RBMLayer(3, coupling=Shared(), seed=4), 4),
    "own-objective": lambda: small_rbm("scaled-bernoulli", objective=Level(0.2)),
}


@pytest.fixture(params=EXAMPLES)
def make(request):
    return EXAMPLES[request.param]


def rows_for(rbm):
    """Returns rows in the RBM's domain, with gaps if its sampler takes them."""
    side = Side(rbm.visible)
    x = side.rows(10)
    if rbm.chains is None:
        x[::3, side.spans[0]] = np.nan
    return x.reshape(-1, *rbm.row_shape)


def reloaded(model, folder):
    model.save(folder / "model.keras")
    return keras.saving.load_model(folder / "model.keras")


def assert_same_weights(first, second, tolerance=0.0):
    for one, other in zip(first.variables, second.variables, strict=True):
        np.testing.assert_allclose(one.numpy(), other.numpy(), atol=tolerance, err_msg=one.path)


def public_classes(package):
    members = (getattr(package, name) for name in package.__all__)
    return {
        kind for kind in members if hasattr(kind, "get_config") and not inspect.isabstract(kind)
    }


def test_every_public_class_has_an_example():
    rbms, unit_types = [make() for make in EXAMPLES.values()], public_classes(kd.unit_types)
    # It takes pairs, so layers/test_conditional.py puts it through the same steps.
    assert {type(rbm) for rbm in rbms} | {kd.ConditionalRBM} == public_classes(kd.layers)
    assert {type(rbm.sampler) for rbm in rbms} == public_classes(kd.samplers)
    with_gaps = [rbm for rbm in rbms if rbm.chains is None]
    assert {type(rbm.coupling) for rbm in with_gaps} >= public_classes(kd.couplings)
    assert {type(rbm.objective) for rbm in with_gaps} >= public_classes(kd.objectives)
    assert {type(rbm.hidden.base()) for rbm in with_gaps} == unit_types
    assert {type(rbm.visible.base()) for rbm in with_gaps} == {k for k in unit_types if k.exact}


def test_down_is_the_adjoint_of_up(make):
    rbm = make()
    visible, hidden = (np.eye(side.width, dtype="float32") for side in (rbm.visible, rbm.hidden))
    up, down = (
        rbm.hidden_field(visible * rbm.visible.scale),
        rbm.visible_field(hidden * rbm.hidden.scale),
    )
    np.testing.assert_allclose(up, np.transpose(down), atol=1e-6)
    np.testing.assert_allclose(up, rbm.coupling.matrix(rbm), atol=1e-6)


def test_a_variable_that_is_missing_is_left_out_or_refused(make):
    model = kd.RBMModel(make())
    model.compile()
    rbm, x = model.rbm, rows_for(model.rbm).reshape(10, -1)
    absent, before = Side(rbm.visible).spans[0], rbm.visible.bias.numpy()
    x[:, absent] = np.nan
    if rbm.chains is not None:
        with pytest.raises(kd.InputError, match="missing values"):
            model.fit(x, verbose=0)
        return
    model.train_step(tf.constant(x))
    assert all(np.isfinite(weight.numpy()).all() for weight in rbm.weights)
    filled = rbm.impute(x).numpy()
    assert np.isfinite(filled).all()
    np.testing.assert_array_equal(filled[:, absent.stop :], x[:, absent.stop :])
    # Under a shared kernel, centring moves the bias to make up for the other units' step. Masked
    # prediction infers the gap, so its bias helps to predict the others.
    if rbm.kernel_is_matrix and not isinstance(rbm.objective, MaskedPrediction):
        np.testing.assert_array_equal(rbm.visible.bias.numpy()[absent], before[absent])
    assert (rbm.visible.bias.numpy() != before).any()


def test_the_config_names_every_argument_and_survives_json(make):
    rbm = make()
    config = json.loads(json.dumps(keras.saving.serialize_keras_object(rbm)))
    copy = keras.saving.deserialize_keras_object(config)
    assert type(copy) is type(rbm)
    assert copy.get_config() == rbm.get_config()
    replaced = {"units", "coupling"} if isinstance(rbm, kd.ConvRBM) else set()
    assert set(inspect.signature(kd.RBMLayer.__init__).parameters) - replaced <= {
        *("self", "kwargs"),
        *rbm.get_config(),
    }


def test_a_sequential_and_a_dbn_that_hold_the_layer_survive_a_file(make, tmp_path):
    rbm = make()
    x = rows_for(rbm)
    sequential = keras.Sequential([keras.Input(x.shape[1:]), rbm, keras.layers.Dense(2)])
    for model in (sequential, kd.DBN([rbm])):
        copy = reloaded(model, tmp_path)
        assert_same_weights(copy, model)
        np.testing.assert_array_equal(copy(x), model(x))


def test_training_goes_on_from_a_file_as_if_it_had_not_stopped(make, tmp_path):
    model = kd.RBMModel(make())
    model.compile()
    batch = tf.constant(rows_for(model.rbm))
    model.train_step(batch)
    copy = reloaded(model, tmp_path)
    for each in (model, copy):
        each.train_step(batch)
    assert (copy.rbm.coupling, copy.rbm.objective) == (model.rbm.coupling, model.rbm.objective)
    assert_same_weights(copy.rbm, model.rbm)
    assert_same_weights(copy.optimizer, model.optimizer)


def test_xla_trains_as_eager_execution_does(make):
    compiled, eager = kd.RBMModel(make()), kd.RBMModel(make())
    compiled.compile()
    eager.compile(run_eagerly=True)
    x, before = rows_for(eager.rbm), eager.rbm.kernel.numpy()
    first, second = (m.fit(x, batch_size=4, verbose=0).history for m in (compiled, eager))
    assert_same_weights(compiled.rbm, eager.rbm, 1e-4)
    assert (eager.rbm.kernel.numpy() != before).any()
    assert set(first) == set(second) >= {"loss", *eager.rbm.sampler.log_names}
    for name in first:
        assert first[name] == pytest.approx(second[name], rel=1e-3)


def test_transfer_keeps_the_activations_in_files_of_stock_layers(make, tmp_path):
    rbm = make()
    dbn, x = kd.DBN([rbm]), rows_for(rbm)
    classifier = reloaded(dbn.to_classifier(3, dropout=0.5), tmp_path)
    assert_stock(tmp_path / "model.keras")
    features = x
    for layer in classifier.layers[:-1]:
        features = layer(features)
    np.testing.assert_allclose(features, np.reshape(dbn(x), (len(x), -1)), atol=1e-5)

    autoencoder = reloaded(dbn.to_autoencoder(), tmp_path)
    assert_stock(tmp_path / "model.keras")
    np.testing.assert_allclose(autoencoder.get_layer("encoder")(x), dbn(x), atol=1e-5)
    np.testing.assert_allclose(autoencoder(x), dbn.reconstruct(x), atol=1e-5)


def assert_stock(path):
    with zipfile.ZipFile(path) as archive:
        config = archive.read("config.json").decode()
    assert "keras_dbn" not in config
    assert {name.split(".")[0] for name in re.findall(r'"module": "(.*?)"', config)} == {"keras"}
