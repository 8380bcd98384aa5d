from unittest import mock

import numpy as np
import pytest
from brute_force import Truth
from scipy.special import log_softmax, logsumexp
from small_rbms import EXACT, randomised, small_rbm

import keras_dbn as kd
from keras_dbn.evaluation.annealing import Annealer
from keras_dbn.evaluation.likelihood import log_likelihoods

ANNEALED = {"steps": 2000, "num_chains": 100, "max_states": 0}


def assert_close(estimate, exact):
    assert estimate.value == pytest.approx(exact, abs=0.1)
    assert estimate.reverse == pytest.approx(exact, abs=0.1)
    assert abs(estimate.value - exact) < 5 * estimate.standard_error < 0.25


def enumerated_bound(rbms, x):
    """Sums the bound over every state of every hidden layer, from the top down."""
    *lower, top = map(Truth, rbms)
    inputs = [x, *(truth.hidden.states for truth in lower)]
    bound = -top.free_energy(inputs[-1]) - top.log_partition()
    for truth, rows in reversed(list(zip(lower, inputs, strict=False))):
        log_up = log_softmax(truth.hidden.log_weights(truth.up(rows)), axis=1)
        fields = truth.down(truth.hidden.states)
        log_down = rows / truth.visible.scale @ fields.T - truth.visible.energy(rows)[:, None]
        log_down -= logsumexp(truth.visible.log_weights(fields), axis=1)
        bound = np.sum(np.exp(log_up) * (bound + log_down - log_up + truth.hidden.log_cell), axis=1)
    return bound.mean()


@pytest.mark.parametrize("name", EXACT)
def test_enumeration_is_exact(name):
    rbm = small_rbm(name, spread=1.2)
    value, error, reverse = kd.log_partition(rbm)
    assert value == pytest.approx(Truth(rbm).log_partition(), abs=1e-4)
    assert (error, reverse) == (0, value)


def test_the_likelihood_is_the_mean_over_all_rows_however_many_states_and_rows_there_are():
    rbm = randomised(kd.CategoricalRBM(13, [3] * 9), 27)
    truth = Truth(rbm)
    x, hidden = truth.visible.rows(50), truth.hidden.states
    by_group = (truth.down(hidden) + truth.visible.bias).reshape(-1, 9, 3)
    normaliser = logsumexp(logsumexp(by_group, axis=2).sum(1) - truth.hidden.energy(hidden))
    estimate = kd.log_likelihood(kd.RBMModel(rbm), np.repeat(x, 100, axis=0))
    assert estimate.value == pytest.approx(-truth.free_energy(x).mean() - normaliser, abs=1e-4)


@pytest.mark.parametrize("name", EXACT)
def test_ais_and_reverse_ais_find_the_exact_likelihood(name):
    rbm = small_rbm(name, spread=1.5)
    truth = Truth(rbm)
    x = truth.sample(100)
    assert_close(kd.log_likelihood(rbm, x, **ANNEALED), truth.log_likelihood(x))


def test_several_sets_of_rows_share_the_forward_annealing_of_the_first():
    rbm = small_rbm("bernoulli-bernoulli", spread=1.5)
    truth = Truth(rbm)
    parts = [truth.sample(100), truth.visible.rows(60)]
    with mock.patch.object(Annealer, "forward", autospec=True, side_effect=Annealer.forward) as run:
        estimates = log_likelihoods(rbm, parts, seed=0, **ANNEALED)
    assert run.call_count == 1
    assert estimates[0] == kd.log_likelihood(rbm, parts[0], **ANNEALED)
    assert_close(estimates[1], truth.log_likelihood(parts[1]))


def test_ais_finds_the_partition_function_of_a_wider_model_and_repeats_under_a_seed():
    rbm = randomised(kd.BernoulliRBM(10), 40, spread=1)
    truth = Truth(rbm)
    by_unit = np.logaddexp(0, truth.down(truth.hidden.states) + truth.visible.bias)
    exact = logsumexp(by_unit.sum(axis=1) - truth.hidden.energy(truth.hidden.states))
    estimate = kd.log_partition(rbm, **ANNEALED)
    assert_close(estimate, exact)
    short = {**ANNEALED, "steps": 20}
    rough = kd.log_partition(rbm, **short)
    assert kd.log_partition(rbm, **short) == rough != kd.log_partition(rbm, **short, seed=1)
    assert rough.standard_error > 3 * estimate.standard_error


def test_reverse_ais_exposes_a_mode_that_the_forward_chains_miss():
    rbm = kd.BernoulliRBM(4)
    rbm.build((None, 12))
    rbm.kernel.assign(np.full((12, 4), 3.0))
    rbm.visible.bias.assign(np.full(12, -6.0))
    rbm.hidden.bias.assign(np.full(4, -16.5))
    x = np.repeat([[0.0] * 12, [1.0] * 12], [95, 5], axis=0)
    estimate = kd.log_likelihood(rbm, x, **{**ANNEALED, "steps": 10})
    assert estimate.value > Truth(rbm).log_likelihood(x) + 1
    assert estimate.value > estimate.reverse + 0.1


@pytest.mark.parametrize(
    "names",
    [
        ("mixed-bernoulli", "bernoulli-uneven", "uneven-bernoulli"),
        ("bernoulli-scaled", "gaussian-bernoulli"),
    ],
)
def test_the_bound_of_a_dbn_matches_the_enumerated_bound(names):
    rbms = [small_rbm(name, spread=1, seed=seed) for seed, name in enumerate(names)]
    x = Truth(rbms[0]).sample(100)
    assert_close(kd.log_likelihood(kd.DBN(rbms), x, **ANNEALED), enumerated_bound(rbms, x))


@pytest.mark.parametrize(
    ("names", "x", "message"),
    [
        (["bernoulli-bernoulli"], [[0, 0.5, 1, 1]], "only to binary data"),
        (["uneven-bernoulli"], [[0.5, 0.5, 1, 0, 0]], "only to one-hot data"),
        (["bernoulli-bernoulli"], [[0, np.nan, 1, 1]], "missing values"),
        (["gaussian-bernoulli"], [[0, np.nan]], "missing values"),
        (["gaussian-bernoulli"], np.zeros((0, 2)), "empty"),
        (["gaussian-relu"], [[0, 1]], "NoisyReLU"),
    ],
)
def test_what_has_no_likelihood_is_refused(names, x, message):
    with pytest.raises(kd.InputError, match=message):
        kd.log_likelihood(kd.DBN([small_rbm(name) for name in names]), x)


def test_the_bound_needs_matching_unit_types():
    dbn = kd.DBN([kd.BernoulliRBM(3), kd.GaussianRBM(2)])
    dbn.build((None, 4))
    with pytest.raises(kd.InputError, match="matching unit types"):
        kd.log_likelihood(dbn, np.eye(4))


def test_the_partition_function_needs_one_built_rbm_and_sound_settings():
    rbms = [small_rbm("bernoulli-bernoulli") for _ in range(2)]
    for model, message in (kd.DBN(rbms), "top RBM"), (kd.RBMLayer(2), "no weights"), (1, "not 1"):
        with pytest.raises(kd.InputError, match=message):
            kd.log_partition(model)
    for name, value in ("steps", 0), ("num_chains", 1), ("max_states", None):
        with pytest.raises(kd.InputError, match=name):
            kd.log_partition(rbms[0], **{name: value})
