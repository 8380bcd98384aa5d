import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Truth
from small_rbms import EXACT, small_rbm

import keras_dbn as kd
from keras_dbn.samplers import ParallelTempering
from keras_dbn.unit_types import Bernoulli, Gaussian, Mixed, NoisyReLU


@pytest.mark.parametrize("name", EXACT)
def test_free_energy_and_conditionals_match_brute_force(name):
    rbm = small_rbm(name)
    truth = Truth(rbm)
    x, hidden = truth.visible.rows(8), truth.hidden.rows(8)
    np.testing.assert_allclose(rbm.free_energy(x), truth.free_energy(x), atol=1e-4)
    np.testing.assert_allclose(rbm(x), truth.hidden_mean(x), atol=1e-5)
    np.testing.assert_allclose(rbm.decode(hidden), truth.visible_mean(hidden), atol=1e-5)
    expected = truth.visible_mean(truth.hidden_mean(x))
    np.testing.assert_allclose(rbm.reconstruct(x), expected, atol=1e-5)


def test_rows_of_any_shape_are_flattened_and_come_back_in_that_shape():
    rbm, x = kd.BernoulliRBM(3, seed=0), np.random.default_rng(0).random((5, 2, 4))
    np.testing.assert_array_equal(rbm(x), rbm(x.reshape(5, 8)))
    assert rbm.reconstruct(x).shape == rbm.impute(x, steps=1).shape == (5, 2, 4)
    assert rbm(x[:0]).shape == (0, 3)


@pytest.mark.parametrize("convert", [np.ndarray.tolist, np.bool_, np.uint8, tf.constant])
def test_inputs_may_have_any_numeric_form(convert):
    rbm, x = small_rbm("uneven-bernoulli"), np.float32([[1, 0, 0, 0, 1], [0, 1, 1, 0, 0]])
    np.testing.assert_array_equal(rbm.free_energy(convert(x)), rbm.free_energy(x))


def test_adapt_builds_the_layer_and_fits_the_visible_bias_to_the_means():
    rbm = kd.BernoulliRBM(3)
    rbm.adapt(np.tile([[1, 0], [1, 0], [1, 1], [0, 0]], (100, 1)))
    np.testing.assert_allclose(rbm.decode(tf.zeros((1, 3))), [[0.75, 0.25]], atol=0.001)


def test_the_seed_fixes_the_initial_weights():
    kernels = []
    for seed in (1, 1, 2):
        rbm = kd.BernoulliRBM(3, seed=seed)
        rbm.build((None, 4))
        kernels.append(rbm.kernel.numpy())
    assert (kernels[0] == kernels[1]).all() and (kernels[0] != kernels[2]).all()


@pytest.mark.parametrize("name", ["mixed-bernoulli", "uneven-scaled"])
@pytest.mark.parametrize(("policy", "tolerance"), [("mixed_bfloat16", 0.05), ("float64", 1e-5)])
def test_other_dtype_policies_give_the_same_answers_and_train(name, policy, tolerance):
    rbm = small_rbm(name, dtype=policy, sparsity_target=0.2)
    truth = Truth(rbm)
    x = truth.visible.rows(8)
    np.testing.assert_allclose(rbm(x), truth.hidden_mean(x), atol=tolerance)
    model = kd.RBMModel(rbm)
    model.compile()
    tf.function(model.train_step)(tf.constant(x))
    assert 0 < np.abs(rbm.kernel.numpy() - truth.kernel).max() < 0.5


@pytest.mark.parametrize("method", ["__call__", "free_energy", "reconstruct", "impute", "adapt"])
def test_bernoulli_units_refuse_other_ranges_naming_the_range_and_the_remedy(method):
    with pytest.raises(kd.InputError, match=r"from -40 to 120\. Rescale .* GaussianRBM"):
        getattr(kd.BernoulliRBM(3), method)(np.array([[-40.0, 3], [7, 120]]))


def test_fit_refuses_other_ranges_before_any_update():
    model = kd.RBMModel(kd.BernoulliRBM(3))
    model.compile()
    with pytest.raises(kd.InputError, match="from -40 to 120"):
        model.fit(np.linspace(-40, 120, 200).reshape(100, 2), verbose=0)
    assert model.optimizer.iterations.numpy() == 0


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[0, np.inf]], "infinity"),
        ([[np.nan, -np.inf]], "infinity"),
        ([[0, 1, 2]], "rows of 2 values"),
        ([0, 1], "rows of 2 values"),
        ([["a", "b"]], "needs numbers"),
        ([[1j, 0]], "needs numbers"),
    ],
)
def test_unusable_inputs_are_refused(x, message):
    with pytest.raises(kd.InputError, match=message):
        small_rbm("gaussian-bernoulli").free_energy(x)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"units": 0}, "units"),
        ({"visible": "gaussian"}, "instance of UnitType"),
        ({"hidden": Bernoulli}, "instance of UnitType"),
        ({"sampler": "pcd"}, "instance of Sampler"),
        ({"visible": NoisyReLU()}, "for hidden layers"),
        ({"visible": Gaussian(), "hidden": Gaussian()}, "both sides"),
        ({"visible": Mixed([(Gaussian(), 1)]), "hidden": Gaussian()}, "both sides"),
        ({"hidden": NoisyReLU(), "sampler": ParallelTempering()}, "exact energy"),
        ({"sparsity_target": 1}, "sparsity_target"),
        ({"sparsity_weight": -1}, "sparsity_weight"),
        ({"dtype": "float16"}, "mixed_bfloat16"),
        ({"seed": -1}, "seed"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(kd.InputError, match=message):
        kd.RBMLayer(**{"units": 2, **arguments})


def test_presets_choose_their_units_unless_given_others():
    assert kd.GaussianRBM(2, visible=None).visible.learn_scale
    assert not kd.GaussianRBM(2, visible=Gaussian()).visible.learn_scale
    assert kd.CategoricalRBM(2, [2, 3], visible=None).visible.sizes.tolist() == [2, 3]
    with pytest.raises(kd.InputError, match="sizes"):
        kd.CategoricalRBM(2)


@pytest.mark.filterwarnings("error:Gradients do not exist")
def test_a_layer_in_a_sequential_is_trained_by_backpropagation():
    rbm = kd.BernoulliRBM(4, seed=0)
    output = keras.layers.Dense(1, kernel_initializer="ones")
    model = keras.Sequential([keras.Input((2,)), rbm, output])
    model.compile("sgd", "mse")
    before = rbm.kernel.numpy()
    model.train_on_batch(np.float32([[1, np.nan]]), np.float32([0]))
    assert (rbm.kernel.numpy()[0] < before[0]).all()
    np.testing.assert_array_equal(rbm.kernel.numpy()[1], before[1])
