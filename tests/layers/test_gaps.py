import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side, Truth, likelihood_gradient
from small_rbms import EVERY, EXACT, small_rbm

import keras_dbn as kd
from keras_dbn.samplers import ContrastiveDivergence, ParallelTempering, PersistentCD


def with_gaps(rbm, count=12):
    """Returns rows that lack the first variable, a third of them the last too, and its units."""
    side = Side(rbm.visible)
    x = side.rows(count)
    x[:, side.spans[0]] = np.nan
    x[::3, side.spans[-1]] = np.nan
    return x, side.spans[0]


@pytest.mark.parametrize("name", EXACT)
def test_a_missing_unit_is_left_out_of_the_energy(name):
    rbm = small_rbm(name)
    truth, (x, _) = Truth(rbm), with_gaps(rbm)
    np.testing.assert_allclose(rbm.free_energy(x), truth.free_energy(x), atol=1e-4)
    np.testing.assert_allclose(rbm(x), truth.hidden_mean(x), atol=1e-5)
    expected = truth.visible_mean(truth.hidden_mean(x))
    np.testing.assert_allclose(rbm.reconstruct(x), expected, atol=1e-5)


def test_noisy_relu_units_see_only_the_observed_units():
    rbm = small_rbm("scaled-relu")
    truth, (x, _) = Truth(rbm), with_gaps(rbm)
    hidden = np.maximum(truth.up(x) + truth.hidden.bias, 0)
    np.testing.assert_allclose(rbm(x), hidden, atol=1e-5)
    np.testing.assert_allclose(rbm.reconstruct(x), truth.visible_mean(hidden), atol=1e-5)
    expected = truth.visible.energy(x) - (hidden**2).sum(axis=1) / 2
    np.testing.assert_allclose(rbm.free_energy(x), expected, atol=1e-4)


@pytest.mark.parametrize("name", EVERY)
def test_impute_keeps_the_observed_values_and_settles_on_a_mean_field_fixed_point(name):
    rbm = small_rbm(name, spread=0.4)
    x, _ = with_gaps(rbm)
    filled, gaps = rbm.impute(x).numpy(), np.isnan(x)
    np.testing.assert_array_equal(filled[~gaps], x[~gaps])
    assert np.isfinite(filled).all()
    np.testing.assert_allclose(filled[gaps], rbm.reconstruct(filled).numpy()[gaps], atol=1e-3)


def test_impute_completes_a_stored_pattern():
    rbm = kd.BernoulliRBM(1)
    rbm.build((None, 4))
    rbm.kernel.assign([[10.0], [10], [-10], [-10]])
    rbm.visible.bias.assign([-5.0, -5, 5, 5])
    filled = rbm.impute([[1, np.nan, np.nan, np.nan], [np.nan, np.nan, 1, np.nan]])
    np.testing.assert_allclose(filled, [[1, 1, 0, 0], [0, 0, 1, 1]], atol=0.01)


@pytest.mark.parametrize("name", EVERY)
def test_cd_leaves_the_weights_of_a_missing_unit_alone(name):
    rbm = small_rbm(name, sampler=ContrastiveDivergence(2), sparsity_target=0.2)
    before, (x, absent) = Truth(rbm), with_gaps(rbm)
    model = kd.RBMModel(rbm)
    model.compile()
    logs = model.train_step(tf.constant(x))
    after = Truth(rbm)
    assert all(np.isfinite(value).all() for value in [*logs.values(), *rbm.get_weights()])
    np.testing.assert_array_equal(after.kernel[absent], before.kernel[absent])
    np.testing.assert_array_equal(after.visible.bias[absent], before.visible.bias[absent])
    np.testing.assert_array_equal(after.visible.scale[absent], before.visible.scale[absent])
    assert (after.kernel != before.kernel).any()


def test_a_long_chain_follows_the_likelihood_of_the_rbm_without_the_missing_unit():
    whole = small_rbm("bernoulli-bernoulli", sampler=ContrastiveDivergence(15))
    part = kd.BernoulliRBM(4)
    part.build((None, 3))
    part.kernel.assign(whole.kernel[1:])
    part.visible.bias.assign(whole.visible.bias[1:])
    part.hidden.bias.assign(whole.hidden.bias)
    x = np.float32([[np.nan, 1, 0, 1], [np.nan, 0, 0, 1]])
    with tf.GradientTape() as tape:
        loss = whole.contrastive_divergence_loss(np.tile(x, (10_000, 1)))
    expected = likelihood_gradient(part, part.kernel, x[:, 1:])
    np.testing.assert_allclose(-tape.gradient(loss, whole.kernel)[1:], expected, atol=0.015)


@pytest.mark.parametrize("name", EVERY)
def test_fine_tuning_leaves_the_weights_of_a_missing_unit_alone(name):
    rbm = small_rbm(name)
    x, absent = with_gaps(rbm)
    model = kd.DBN([rbm]).to_classifier(2, optimizer=keras.optimizers.SGD(0.1), seed=0)
    kernel = model.get_layer("hidden_1").kernel
    before = kernel.numpy()
    model.train_step((tf.constant(x), tf.range(len(x)) % 2))
    assert all(np.isfinite(weight).all() for weight in model.get_weights())
    np.testing.assert_array_equal(kernel.numpy()[absent], before[absent])
    assert (kernel.numpy() != before).any()


@pytest.mark.parametrize("sampler", [PersistentCD(), ParallelTempering()])
def test_persistent_chains_refuse_gaps(sampler):
    rbm = small_rbm("bernoulli-bernoulli", sampler=sampler)
    x, _ = with_gaps(rbm)
    model = kd.RBMModel(rbm)
    model.compile()
    with pytest.raises(kd.InputError, match="Use ContrastiveDivergence"):
        model.fit(x, verbose=0)
    with pytest.raises(kd.InputError, match="Use ContrastiveDivergence"):
        rbm.contrastive_divergence_loss(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Use ContrastiveDivergence"):
        tf.function(rbm.contrastive_divergence_loss)(tf.constant(x))


@pytest.mark.parametrize("name", ["uneven-bernoulli", "even-uneven", "mixed-bernoulli"])
def test_a_transferred_model_leaves_out_the_whole_of_a_partly_missing_group(name, tmp_path):
    rbm = small_rbm(name)
    x = Side(rbm.visible).rows(12)
    x[:, -1] = np.nan
    assert np.nansum(x[:, -3:]) > 0
    kd.DBN([rbm]).to_autoencoder().save(tmp_path / "model.keras")
    model = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(model.get_layer("encoder")(x), rbm(x), atol=1e-5)
