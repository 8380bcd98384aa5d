"""A tiny deep Boltzmann machine against sums over all its states."""

import itertools
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side, assert_drawn_from
from scipy.special import logsumexp, softmax
from small_rbms import randomised, small_rbm

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.unit_types import NoisyReLU


def tiny(visible="bernoulli", upper=(3,), centered=True, **options):
    """The first hidden layer has four units."""
    rbms = [small_rbm(f"{visible}-bernoulli", centered=centered)]
    for seed, units in enumerate(upper, 1):
        rbms.append(randomised(kd.RBMLayer(units, seed=seed), rbms[-1].units, seed=seed))
    return kd.DBM(rbms, **{"mean_field_steps": 40} | options)


class Truth:
    """Lists every hidden state. `replaced` maps weights' ids to other values."""

    def __init__(self, dbm, replaced=None):
        def read(weight):
            return np.asarray((replaced or {}).get(id(weight), weight.numpy()), float)

        self.visible = Side(dbm.rbms[0].visible, replaced)
        widths = [rbm.units for rbm in dbm.rbms]
        self.hidden = np.array(list(itertools.product([0.0, 1.0], repeat=sum(widths))))
        layers = np.split(self.hidden, np.cumsum(widths)[:-1], axis=1)
        self.down = layers[0] @ read(dbm.rbms[0].kernel).T
        self.harmony = layers[0] @ read(dbm.rbms[0].hidden.bias)
        for rbm, (below, above) in zip(dbm.rbms[1:], itertools.pairwise(layers), strict=True):
            self.harmony += below @ read(rbm.visible.bias) + above @ read(rbm.hidden.bias)
            self.harmony += (below @ read(rbm.kernel) * above).sum(axis=1)

    def log_weights(self, rows):
        """By row, and then by hidden state."""
        coupled = rows / self.visible.scale @ self.down.T
        return coupled + self.harmony - self.visible.energy(rows)[:, None]

    def log_partition(self):
        return logsumexp(self.log_weights(self.visible.states)) + self.visible.log_cell

    def probabilities(self):
        return softmax(logsumexp(self.log_weights(self.visible.states), axis=1))

    def bound(self, rows, means):
        """Returns the mean bound under independent hidden units that have these means."""
        on, means = self.hidden[None], np.asarray(means, float)[:, None]
        log_q = np.log(on * means + (1 - on) * (1 - means)).sum(axis=2)
        terms = np.exp(log_q) * (self.log_weights(rows) - log_q)
        return terms.sum(axis=1).mean() - self.log_partition()


def hidden_means(dbm, rows):
    return np.hstack(dbm.mean_field(rows)[1:])


def step_of(dbm, rows):
    """Returns how one update at rate 1 changes each weight."""
    before = {id(weight): weight.numpy() for weight in dbm.trainable_weights}
    dbm.compile(keras.optimizers.SGD(1.0))
    dbm.train_step(tf.constant(rows))
    return {id(weight): weight.numpy() - before[id(weight)] for weight in dbm.trainable_weights}


@pytest.mark.parametrize(("visible", "upper"), [("bernoulli", (3, 2, 2)), ("mixed", (3,))])
def test_the_bound_is_that_of_the_best_independent_units(visible, upper):
    dbm = tiny(visible, upper)
    truth = Truth(dbm)
    rows = truth.visible.rows(6)
    means = hidden_means(dbm, rows)
    bound = kd.log_likelihood(dbm, rows).value
    assert kd.log_partition(dbm).value == pytest.approx(truth.log_partition(), abs=1e-4)
    assert bound == pytest.approx(truth.bound(rows, means), abs=1e-4)
    assert bound < logsumexp(truth.log_weights(rows), axis=1).mean() - truth.log_partition()
    for unit, factor in itertools.product(np.eye(means.shape[1]), (0.02, -0.02)):
        assert truth.bound(rows, means + factor * unit * means * (1 - means)) < truth.bound(
            rows, means
        )


def test_annealing_finds_the_same_bound():
    dbm = tiny()
    rows = Truth(dbm).visible.rows(20)
    annealed = kd.log_likelihood(dbm, rows, steps=300, max_states=0)
    assert annealed.standard_error > 0
    exact = kd.log_likelihood(dbm, rows).value
    assert (annealed.value, annealed.reverse) == pytest.approx((exact, exact), abs=0.06)


def test_the_update_is_the_gradient_of_the_bound():
    dbm = tiny("scaled", centered=False, num_chains=40_000, gibbs_steps=40)
    rows = Truth(dbm).visible.rows(5)
    means, exact = hidden_means(dbm, rows), {}
    for weight in dbm.trainable_weights:
        exact[id(weight)] = np.zeros(weight.shape)
        for index, sign in itertools.product(np.ndindex(*weight.shape), (1, -1)):
            moved = weight.numpy().astype(float)
            moved[index] += sign * 1e-4
            exact[id(weight)][index] += sign * Truth(dbm, {id(weight): moved}).bound(rows, means)
    exact[id(dbm.rbms[1].visible.bias)] *= 0  # The first RBM's hidden bias stands for both.
    for name, step in step_of(dbm, rows).items():
        np.testing.assert_allclose(step, exact[name] / 2e-4, atol=0.03)


def test_a_centred_update_is_a_plain_one_with_the_centres_taken_off():
    plain, centred = tiny(centered=False), tiny()
    rows = Truth(plain).visible.rows(5)
    first, second = step_of(plain, rows), step_of(centred, rows)
    centres = [centre.numpy()[0] for centre in centred.centres]
    slopes = [first[id(side.bias)] for side in plain.energy.sides]
    biases = [slope.copy() for slope in slopes]
    for depth, rbm in enumerate(plain.rbms):
        kernel = first[id(rbm.kernel)] - np.outer(centres[depth], slopes[depth + 1])
        kernel -= np.outer(slopes[depth], centres[depth + 1])
        np.testing.assert_allclose(second[id(centred.rbms[depth].kernel)], kernel, atol=1e-5)
        biases[depth] -= kernel @ centres[depth + 1]
        biases[depth + 1] -= centres[depth] @ kernel
    for side, expected in zip(centred.energy.sides, biases, strict=True):
        np.testing.assert_allclose(second[id(side.bias)], expected, atol=1e-5)


def test_samples_and_drawn_gaps_follow_the_joint_distribution():
    dbm = tiny()
    truth = Truth(dbm)
    states, shares = truth.visible.states, truth.probabilities()
    assert_drawn_from(dbm.sample(5000, steps=60, seed=0), states, shares)
    rows = np.tile(np.float32([1, 0, np.nan, np.nan]), (5000, 1))
    shares = shares * (states[:, :2] == [1, 0]).all(axis=1)
    drawn = dbm.draw_gaps(noise.key(0), tf.constant(rows), 30)
    assert_drawn_from(drawn, states, shares / shares.sum())


def test_a_filled_gap_is_a_fixed_point_of_the_mean_field():
    dbm = tiny("mixed")
    rows = Truth(dbm).visible.rows(4)
    rows[0, 1] = rows[1, 2:4] = np.nan
    filled, gaps = dbm.impute(rows, steps=60).numpy(), np.isnan(rows)
    np.testing.assert_array_equal(filled[~gaps], rows[~gaps])
    np.testing.assert_allclose(filled[gaps], dbm.reconstruct(filled).numpy()[gaps], atol=1e-4)
    np.testing.assert_allclose(dbm(rows)[2:], dbm(rows[2:]), atol=1e-6)


def test_a_classifier_of_stock_layers_starts_at_the_mean_field(tmp_path):
    dbm = tiny("scaled", mean_field_steps=4)
    rows = Truth(dbm).visible.rows(6)
    dbm.to_classifier(3, dropout=0.5).save(tmp_path / "model.keras")
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        assert b"keras_dbn" not in archive.read("config.json")
    classifier, values = keras.saving.load_model(tmp_path / "model.keras"), rows
    for layer in classifier.layers[:-1]:
        values = layer(values)
    dbm.mean_field_steps += 1
    np.testing.assert_allclose(values, dbm(rows), atol=1e-5)
    assert classifier.get_layer("hidden_1").kernel.shape == (2 + 3, 4)
    assert len(classifier.trainable_weights) == 6


def test_joint_training_raises_the_bound_and_goes_on_from_a_file(tmp_path):
    x = np.repeat(np.eye(4, dtype="float32"), 2, axis=1)[np.arange(200) % 4]
    dbm = kd.DBM([kd.RBMLayer(6, seed=0), kd.RBMLayer(4, seed=1)], gibbs_steps=2)
    dbm.join(x)
    dbm.compile(keras.optimizers.Adam(0.03))
    before = kd.log_likelihood(dbm, x).value
    dbm.fit(x, batch_size=20, epochs=30, verbose=0)
    assert kd.log_likelihood(dbm, x).value > before + 1
    dbm.save(tmp_path / "dbm.keras")
    copy = keras.saving.load_model(tmp_path / "dbm.keras")
    for each in (dbm, copy):
        each.train_step(tf.constant(x[:20]))
    for ours, theirs in zip(dbm.get_weights(), copy.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_joining_keeps_the_first_layers_mean_input():
    dbm = tiny()
    rows = Truth(dbm).visible.rows(50)
    kernel = dbm.rbms[1].kernel.numpy()
    dbm.join(rows)
    np.testing.assert_allclose(dbm.rbms[1].kernel, kernel / 2)
    np.testing.assert_allclose(dbm.energy.from_above(dbm.centres, 1), 0, atol=1e-6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kd.DBM([kd.RBMLayer(3)]), "two or more"),
        (lambda: kd.DBM([kd.RBMLayer(3), kd.RBMLayer(2, hidden=NoisyReLU())]), "NoisyReLU"),
        (lambda: tiny(mean_field_steps=0), "mean_field_steps"),
        (lambda: tiny().compile(loss="mse"), "drop `loss`"),
        (lambda: tiny().fit(np.full((3, 4), 255)), "Divide by 255"),
        (lambda: kd.DBM([kd.RBMLayer(3), kd.RBMLayer(2)]).to_classifier(2), "no weights"),
    ],
)
def test_what_cannot_work_is_refused(call, message):
    with pytest.raises(kd.InputError, match=message):
        call()
