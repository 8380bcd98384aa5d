"""However a subclass changes the energy, the update is that energy's exact gradient."""

import dataclasses
import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from own_pieces import Shared
from scipy.special import logsumexp, softmax
from small_rbms import randomised

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.evaluation.pseudo_likelihood import pseudo_log_likelihood
from keras_dbn.layers.batch import Batch

STATES = np.array(list(itertools.product([0.0, 1.0], repeat=4)))  # Of either side.
X = STATES[[1, 6, 6, 11, 15]]
MASK = np.triu(np.ones((4, 4)))
DRAWS = 20_000


@dataclasses.dataclass(frozen=True)
class Exact(kd.samplers.PersistentCD):
    """Draws each state in proportion to its probability, to within one draw."""

    def step(self, rbm, key, state, field, observed):
        states = tf.constant(STATES)
        mass = tf.cumsum(tf.nn.softmax(-rbm.free_energy(states)))
        visible = tf.gather(states, tf.searchsorted(mass, (np.arange(DRAWS) + 0.5) / DRAWS))
        return kd.samplers.Draw(visible, rbm.hidden_field(visible), state)


class MaskedLayer(kd.RBMLayer):
    def hidden_field(self, visible):
        return visible @ (self.kernel * MASK)

    def visible_field(self, hidden):
        return hidden @ tf.transpose(self.kernel * MASK)


class Crowded(kd.RBMLayer):
    """Adds a learned cost for each pair of visible units that are on."""

    def build(self, input_shape):
        super().build(input_shape)
        self.cost = self.add_weight((), "zeros", name="cost")

    def free_energy(self, inputs):
        on = tf.reduce_sum(self.as_rows(inputs), axis=1)
        return super().free_energy(inputs) + self.cost * on * (on - 1) / 2


class Squashed(kd.couplings.Dense):
    def up(self, visible, kernel, row_shape):
        return super().up(visible, tf.tanh(kernel), row_shape)

    def down(self, hidden, kernel, row_shape):
        return super().down(hidden, tf.tanh(kernel), row_shape)


class Steep(kd.unit_types.Bernoulli):
    def unit_energies(self, values):
        return -3 * values * self.bias

    def total_input(self, field):
        return field + 3 * self.bias


def log_weights(matrix, visible, hidden, extra=0):
    """Returns minus the energy of each pair of states."""
    return STATES @ matrix @ STATES.T + (STATES @ visible + extra)[:, None] + STATES @ hidden


def blocks(kernel):
    return np.kron(np.eye(2), kernel[0])


PAIRS = STATES.sum(axis=1) * (STATES.sum(axis=1) - 1) / 2
# How to make each RBM, and its energy on paper from its weights in the order of `weights_of`.
CASES = {
    "unchanged": (lambda **o: kd.RBMLayer(4, **o), log_weights),
    "fields": (lambda **o: MaskedLayer(4, **o), lambda k, v, h: log_weights(k * MASK, v, h)),
    "free_energy": (
        lambda **o: Crowded(4, **o),
        lambda k, v, h, cost: log_weights(k, v, h, -cost * PAIRS),
    ),
    "dense": (
        lambda **o: kd.RBMLayer(4, coupling=Squashed(), **o),
        lambda k, v, h: log_weights(np.tanh(k), v, h),
    ),
    "coupling": (
        lambda **o: kd.RBMLayer(2, coupling=Shared(), **o),
        lambda k, v, h: log_weights(blocks(k), v, h),
    ),
    "visible": (
        lambda **o: kd.RBMLayer(4, visible=Steep(), **o),
        lambda k, v, h: log_weights(k, 3 * v, h),
    ),
    "part": (
        lambda **o: kd.RBMLayer(4, hidden=kd.unit_types.Mixed([(Steep(), 4)]), **o),
        lambda k, v, h: log_weights(k, v, 3 * h),
    ),
}


def build(name, **options):
    return randomised(CASES[name][0](dtype="float64", seed=0, **options), 4)


def weights_of(rbm):
    extra = [rbm.cost] if isinstance(rbm, Crowded) else []
    return [rbm.kernel, rbm.visible.bias, rbm.hidden.bias, *extra]


def values_of(rbm):
    return [np.array(weight.numpy()) for weight in weights_of(rbm)]


def log_likelihood(table):
    return logsumexp(table, axis=1)[[1, 6, 6, 11, 15]].mean() - logsumexp(table)


def slopes(function, values, step=1e-5):
    """Differentiates `function(*values)` numerically."""
    found = [np.zeros_like(each) for each in values]
    for number, slope in enumerate(found):
        for index, sign in itertools.product(np.ndindex(slope.shape), (1, -1)):
            moved = [each.copy() for each in values]
            moved[number][index] += sign * step
            slope[index] += sign * function(*moved) / (2 * step)
    return found


def step_of(rbm, rate):
    before, model = values_of(rbm), kd.RBMModel(rbm)
    model.compile(keras.optimizers.SGD(rate))
    model.train_step(tf.constant(X))
    return [(new - old) / rate for new, old in zip(values_of(rbm), before, strict=True)]


@pytest.mark.parametrize("name", CASES)
def test_the_update_is_the_gradient_of_the_enumerated_likelihood(name):
    rbm, table = build(name, sampler=Exact(num_chains=DRAWS), centered=False), CASES[name][1]
    expected = slopes(lambda *values: log_likelihood(table(*values)), values_of(rbm))
    for found, slope in zip(step_of(rbm, 0.5), expected, strict=True):
        np.testing.assert_allclose(found, slope, atol=1e-3)


@pytest.mark.parametrize(("name", "matrix"), [("dense", np.tanh), ("coupling", blocks)])
def test_a_small_centred_step_is_a_plain_one_in_the_centred_model(name, matrix):
    rbm, rate = build(name, sampler=Exact(num_chains=DRAWS)), 2**-14
    visible_mean, hidden_mean = X.mean(axis=0), np.mean(rbm.call(X), axis=0)

    def shifted(sign, kernel, visible, hidden):
        down, up = matrix(kernel) @ hidden_mean, visible_mean @ matrix(kernel)
        return [kernel, visible + sign * down, hidden + sign * up]

    before = values_of(rbm)
    centred = shifted(1, *before)
    ascent = slopes(lambda *own: log_likelihood(CASES[name][1](*shifted(-1, *own))), centred)
    after = shifted(-1, *(old + rate * slope for old, slope in zip(centred, ascent, strict=True)))
    for found, new, old in zip(step_of(rbm, rate), after, before, strict=True):
        np.testing.assert_allclose(found, (new - old) / rate, atol=1e-3)


@pytest.mark.parametrize("name", ["fields", "dense", "coupling"])
def test_likelihoods_and_transfer_follow_changed_fields(name):
    rbm = build(name)
    table = CASES[name][1](*values_of(rbm))
    assert kd.log_likelihood(rbm, X).value == pytest.approx(log_likelihood(table))
    annealed = kd.log_partition(rbm, max_states=0, steps=300)
    assert annealed.value == pytest.approx(logsumexp(table), abs=0.05)

    encoder = kd.DBN([rbm]).to_autoencoder().get_layer("encoder")
    np.testing.assert_allclose(encoder(STATES), softmax(table, axis=1) @ STATES, atol=1e-5)

    # State 0 has all units off, and its neighbours have one on.
    marginal = logsumexp(table, axis=1)
    conditionals = marginal[0] - np.logaddexp(marginal[0], marginal[[1, 2, 4, 8]])
    batch = Batch.of(rbm, tf.zeros((200, 4), tf.float64), None)
    estimates = pseudo_log_likelihood(rbm, noise.key(0), batch).numpy() / 4
    np.testing.assert_allclose(np.unique(estimates.round(9)), np.sort(conditionals), atol=1e-6)


def test_a_changed_free_energy_has_no_likelihood_estimates():
    model = kd.RBMModel(build("free_energy"))
    with pytest.raises(kd.InputError, match="Crowded overrides `free_energy`"):
        kd.log_likelihood(model, X)
    model.compile()
    assert list(model.evaluate(X, verbose=0, return_dict=True)) == ["loss"]
