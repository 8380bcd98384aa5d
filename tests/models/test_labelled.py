"""Tiny classification RBMs and up-down networks against sums over all their states."""

import itertools

import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side, assert_drawn_from
from scipy.special import expit, logsumexp, softmax
from small_rbms import SIDES, randomised, small_rbm

import keras_dbn as kd
from keras_dbn.samplers import ContrastiveDivergence, ParallelTempering, PersistentCD
from keras_dbn.unit_types import NoisyReLU

CLASSES = 3


def bits(width):
    return np.array(list(itertools.product([0.0, 1.0], repeat=width)))


def at_random(model):
    generator = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(generator.normal(0, 0.7, weight.shape))
    return model


def classifier(visible="bernoulli", **options):
    side, width = SIDES[visible]()
    model = kd.ClassificationRBM(3, CLASSES, visible=side, seed=0, **options)
    model.build((None, width))
    return at_random(model)


def up_down(sampler=None, classes=CLASSES):
    top = randomised(kd.RBMLayer(3, sampler=sampler, seed=1), 4)
    return at_random(kd.UpDown(kd.DBN([small_rbm("bernoulli-bernoulli"), top]), classes))


class Top:
    """The top RBM with its label. `replaced` maps weights' ids to other values."""

    def __init__(self, model, replaced=None):
        def read(weight):
            return np.asarray((replaced or {}).get(id(weight), weight.numpy()), float)

        self.visible, hidden = Side(model.top.visible, replaced), bits(model.top.units)
        self.down = hidden @ read(model.top.kernel).T
        self.harmony = read(model.label_units.kernel) @ hidden.T + hidden @ read(
            model.top.hidden.bias
        )
        self.harmony += read(model.label_units.bias)[:, None]

    def log_weights(self, rows):
        """By row, class and hidden state."""
        own = np.nan_to_num(rows) / self.visible.scale @ self.down.T
        return (own - self.visible.energy(rows)[:, None])[:, None] + self.harmony

    def posterior(self, rows):
        return softmax(logsumexp(self.log_weights(rows), axis=2), axis=1)

    def log_joint(self, rows):
        log_partition = logsumexp(self.log_weights(self.visible.states))
        return logsumexp(self.log_weights(rows), axis=2) - log_partition


def slopes(function, weights):
    """Differentiates `function(replaced)` numerically."""
    for weight in weights:
        slope = np.zeros(weight.shape)
        for index, sign in itertools.product(np.ndindex(*weight.shape), (1, -1)):
            moved = weight.numpy().astype(float)
            moved[index] += sign * 1e-4
            slope[index] += sign * function({id(weight): moved}) / 2e-4
        yield slope


def assert_steps(model, weights, x, y, expected, tolerance):
    """Takes one update at rate 1."""
    before, expected = [weight.numpy() for weight in weights], list(expected)
    model.compile(keras.optimizers.SGD(1.0))
    model.train_step((tf.constant(x, tf.float32), tf.constant(y)))
    for weight, old, step in zip(weights, before, expected, strict=True):
        assert np.abs(step).max() > 2 * tolerance
        np.testing.assert_allclose(weight.numpy() - old, step, atol=tolerance, err_msg=weight.path)


@pytest.mark.parametrize("visible", ["bernoulli", "mixed", "graded"])
def test_a_classification_rbms_probabilities_are_exact(visible):
    model = classifier(visible)
    top = Top(model)
    rows = top.visible.rows(8)
    rows[0, top.visible.spans[0]] = np.nan
    np.testing.assert_allclose(model.predict(rows, verbose=0), top.posterior(rows), atol=1e-5)
    np.testing.assert_allclose(model.to_classifier()(rows), top.posterior(rows), atol=1e-5)


@pytest.mark.parametrize("sampler", [ContrastiveDivergence(30), PersistentCD(30, 40_000)])
def test_its_update_is_the_gradient_of_the_hybrid_loss_with_unlabelled_rows(sampler):
    model = classifier(generative_weight=0.5, sampler=sampler)
    x, y = Top(model).visible.rows(4), np.array([0, 2, -1, -1])

    def objective(replaced):
        top = Top(model, replaced)
        joint, known = top.log_joint(x), ([0, 1], y[:2])
        generative = joint[known].sum() + logsumexp(joint[2:], axis=1).sum()
        return (np.log(top.posterior(x)[known]).sum() + 0.5 * generative) / len(x)

    weights = model.trainable_weights
    copies = np.tile(x, (10_000, 1)), np.tile(y, 10_000)
    assert_steps(model, weights, *copies, slopes(objective, weights), 0.01)


def chances(means, states):
    """By row of means, and then by binary state."""
    return np.prod(np.where(states, means[:, None], 1 - means[:, None]), axis=2)


def test_up_down_follows_the_papers_three_rules():
    model = up_down(ContrastiveDivergence(30))
    (up,), (down,), states = model.recognition, model.generative, bits(4)
    x, y = np.array([[1.0, 0, 1, 1], [0, 0, 1, 0]]), np.array([2, 0])
    recognised = expit(states @ up.kernel.numpy() + up.hidden.bias.numpy())
    generated = expit(states @ down.kernel.numpy().T + down.visible.bias.numpy())

    wake = chances(expit(x @ up.kernel.numpy() + up.hidden.bias.numpy()), states) / len(x)
    errors = wake[:, :, None] * (x[:, None] - generated)
    expected = [np.einsum("xhv,hj->vj", errors, states), errors.sum(axis=(0, 1))]

    # After so many sweeps, the top RBM's chains have forgotten the data.
    dreams = np.exp(Top(model).log_joint(states)).sum(axis=1)[:, None] * chances(generated, states)
    errors = dreams[:, :, None] * (states[:, None] - recognised)
    expected += [np.einsum("hvj,vi->ij", errors, states), errors.sum(axis=(0, 1))]

    top = [*model.top.trainable_weights, *model.label_units.trainable_weights]
    expected += slopes(lambda moved: np.sum(wake * Top(model, moved).log_joint(states).T[y]), top)
    weights = [down.kernel, down.visible.bias, up.kernel, up.hidden.bias, *top]
    assert_steps(model, weights, np.tile(x, (60_000, 1)), np.tile(y, 60_000), expected, 0.005)


@pytest.mark.parametrize("label", [None, 1])
def test_samples_follow_the_model_given_any_label(label):
    model, states = up_down(), bits(4)
    (down,) = model.generative
    joint = np.exp(Top(model).log_joint(states))
    below = joint.sum(axis=1) if label is None else joint[:, label] / joint[:, label].sum()
    generated = expit(states @ down.kernel.numpy().T + down.visible.bias.numpy())
    drawn = model.sample(20_000, label=label, steps=40, seed=0)
    assert_drawn_from(drawn, states, below @ chances(generated, states))


@pytest.mark.parametrize(
    "make",
    [
        lambda: classifier("mixed", input_dropout=0.2, sampler=ParallelTempering(1, 4, 3)),
        lambda: up_down(PersistentCD(1, 5)),
        lambda: up_down(classes=None),
    ],
)
def test_training_goes_on_from_a_file_as_if_it_had_not_stopped(make, tmp_path):
    model = make()
    x = Side([*model.recognition, model.top][0].visible).rows(6)
    y = np.array([0, 1, 2, np.nan, -1, 0])
    model.compile()
    history = model.fit(x, y, validation_data=(x, y), verbose=0, jit_compile=False).history
    assert np.isfinite(list(history.values())).all()
    model.save(tmp_path / "model.keras")
    copy = keras.saving.load_model(tmp_path / "model.keras")
    for each in (model, copy):
        each.train_step((tf.constant(x), tf.constant(y)))
    for ours, theirs in zip(model.get_weights(), copy.get_weights(), strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_up_down_starts_at_the_dbn_and_leaves_it_alone():
    dbn = kd.DBN([small_rbm("mixed-bernoulli"), randomised(kd.RBMLayer(3), 4)])
    x, before, model = Side(dbn.rbms[0].visible).rows(6), dbn.get_weights(), kd.UpDown(dbn)
    x[0, 1] = np.nan
    np.testing.assert_array_equal(model(x), dbn(x))
    model.compile()
    model.train_step(tf.constant(x))
    assert np.isfinite(model(x)).all()
    assert (model.recognition[0].kernel.numpy() != model.generative[0].kernel.numpy()).any()
    assert all(map(np.array_equal, before, dbn.get_weights()))


def fit(model, x, y):
    model.compile()
    model.fit(x, y, verbose=0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kd.ClassificationRBM(3, 1), "num_classes"),
        (lambda: kd.ClassificationRBM(3, 2, generative_weight=-1), "generative_weight"),
        (lambda: kd.ClassificationRBM(3, 2, hidden=NoisyReLU()), "NoisyReLU"),
        (lambda: fit(classifier(), np.eye(4), np.arange(4)), "one is 3"),
        (lambda: fit(classifier(sampler=PersistentCD()), np.eye(4) * np.nan, None), "missing"),
        (lambda: classifier().predict(np.eye(4) * 255), "Divide by 255"),
        (lambda: classifier().sample(2, label=3), "`label`"),
        (lambda: kd.UpDown(kd.DBN([kd.RBMLayer(3)])), "no weights"),
        (lambda: up_down(classes=None).to_classifier(), "num_classes"),
    ],
)
def test_what_cannot_work_is_refused(call, message):
    with pytest.raises(kd.InputError, match=message):
        call()
