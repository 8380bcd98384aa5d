import copy

import keras
import numpy as np
import pytest
from brute_force import Truth, assert_drawn_from
from scipy.special import softmax
from small_rbms import small_rbm

import keras_dbn as kd
from keras_dbn.unit_types import NoisyReLU


@pytest.fixture(scope="module")
def two_modes():
    """An RBM over 2x3 images that are all off or all on, with no way between the two."""
    rbm = kd.BernoulliRBM(6)
    rbm.build((None, 2, 3))
    rbm.kernel.assign(np.full((6, 6), 8.0))
    for side in (rbm.visible, rbm.hidden):
        side.bias.assign(np.full(6, -24.0))
    return rbm


def test_samples_have_the_exact_distribution_and_depend_on_the_seed_and_the_weights():
    rbm = small_rbm("mixed-bernoulli")
    truth, samples = Truth(rbm), rbm.sample(5000, steps=60, seed=0).numpy()
    assert_drawn_from(samples, truth.visible.states, truth.probabilities())
    np.testing.assert_array_equal(rbm.sample(5000, steps=60, seed=0), samples)
    assert np.any(rbm.sample(5000, steps=60, seed=1) != samples)
    assert np.any(rbm.sample(5000, steps=1) != rbm.sample(5000, steps=1))
    assert rbm.noise_state.numpy()[1] == 0

    rbm.kernel.assign(-rbm.kernel)
    truth = Truth(rbm)
    assert_drawn_from(
        rbm.sample(5000, steps=60, seed=0), truth.visible.states, truth.probabilities()
    )


def test_means_are_the_visible_conditionals_of_hidden_states():
    rbm = small_rbm("bernoulli-bernoulli")
    truth, means = Truth(rbm), rbm.sample(5000, steps=40, seed=0, means=True).numpy()
    possible = truth.visible_mean(truth.hidden.states)
    assert np.abs(means[:, None] - possible).max(axis=2).min(axis=1).max() < 1e-5
    np.testing.assert_allclose(
        means.mean(0), truth.probabilities() @ truth.visible.states, atol=0.02
    )


def test_a_dbn_samples_its_top_rbm_and_then_downward():
    rbms = [small_rbm("uneven-bernoulli", spread=1.5), small_rbm("bernoulli-even", seed=1)]
    bottom, top = map(Truth, rbms)
    down = softmax(bottom.visible.log_weights(bottom.down(top.visible.states)), axis=1)
    samples = kd.DBN(rbms).sample(5000, steps=60, seed=0)
    assert_drawn_from(samples, bottom.visible.states, top.probabilities() @ down)


def test_cooled_chains_find_both_modes_and_have_the_inputs_shape(two_modes):
    samples = two_modes.sample(400, steps=100, seed=0).numpy()
    assert samples.shape == (400, 2, 3)
    assert set(samples.sum(axis=(1, 2))) == {0, 6}
    assert samples.mean() == pytest.approx(0.5, abs=0.1)


def test_each_chain_starts_at_its_initial_row(two_modes):
    initial = np.ones((3, 2, 3)) * np.reshape([1, 0, 1], (3, 1, 1))
    np.testing.assert_array_equal(two_modes.sample(3, steps=5, initial=initial, seed=0), initial)
    assert two_modes.sample(3, steps=5, initial=initial[:1], seed=0).numpy().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "`n`"),
        ({"steps": 0}, "`steps`"),
        ({"initial": np.ones((2, 6))}, "1 or 3 rows"),
        ({"initial": np.full((3, 6), 255)}, "Divide by 255"),
    ],
)
def test_wrong_arguments_are_refused(two_modes, arguments, message):
    with pytest.raises(kd.InputError, match=message):
        two_modes.sample(**{"n": 3, **arguments})


@pytest.mark.parametrize("initial", [None, np.ones((1, 4))])
def test_a_model_without_weights_is_refused(initial):
    with pytest.raises(kd.InputError, match="no weights"):
        kd.BernoulliRBM(2).sample(1, initial=initial)


def test_chains_that_grow_without_limit_are_reported():
    rbm = kd.GaussianRBM(3, hidden=NoisyReLU(), kernel_initializer="ones", bias_initializer="ones")
    rbm.build((None, 3))
    with pytest.raises(kd.InputError, match="grew without limit"):
        rbm.sample(20, seed=0)


def test_a_chain_that_leaves_a_stable_state_starts_again():
    # One active unit draws back towards 0, and two together drive each other up.
    rbm = kd.GaussianRBM(2, hidden=NoisyReLU())
    rbm.build((None, 1))
    rbm.kernel.assign([[0.8, 0.8]])
    rbm.hidden.bias.assign([0.0, -5.0])
    rows = np.asarray(rbm.sample(200, steps=2000, seed=0))
    assert np.abs(rows).max() < 40 and np.median(np.abs(rows)) < 3


def three_calls(*seeds):
    """Returns what a new RBM, or a stack of them, gives. The weights do not depend on the seeds."""
    rbms = [kd.BernoulliRBM(8, kernel_initializer="zeros", seed=seed) for seed in seeds]
    model = kd.DBN(rbms) if len(rbms) > 1 else rbms[0]
    model.build((None, 6))
    return [model.sample(20, steps=2).numpy().tobytes() for _ in range(3)]


@pytest.mark.parametrize("others", [(), (None,), (5,)])
def test_the_models_seed_fixes_a_sequence_of_new_samples(others):
    sequence = three_calls(*others, 0)
    assert three_calls(*others, 0) == sequence
    assert len({*sequence, *three_calls(*others, 1)}) == 6


def test_a_seed_lower_in_the_stack_serves_too():
    assert three_calls(0, None) == three_calls(0, None)


def test_a_model_without_a_seed_follows_the_global_one():
    keras.utils.set_random_seed(0)
    sequence = three_calls(None)
    assert three_calls(None) != sequence
    keras.utils.set_random_seed(0)
    assert three_calls(None) == sequence


def test_a_call_with_its_own_seed_stands_outside_the_sequence_which_a_copy_starts_anew():
    model = kd.RBMModel(kd.BernoulliRBM(8, seed=0))
    model.build((None, 6))
    fixed, first = model.sample(20, steps=2, seed=3), model.sample(20, steps=2)
    np.testing.assert_array_equal(model.sample(20, steps=2, seed=3), fixed)
    np.testing.assert_array_equal(copy.deepcopy(model).sample(20, steps=2), first)
