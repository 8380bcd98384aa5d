import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side, Truth, likelihood_gradient
from small_rbms import EXACT, small_rbm

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.layers import learning
from keras_dbn.layers.batch import Batch
from keras_dbn.samplers import ContrastiveDivergence, ParallelTempering, PersistentCD

RATE = 0.1


def ascent(rbm, x):
    with tf.GradientTape() as tape:
        loss = rbm.contrastive_divergence_loss(x)
    return [-gradient.numpy() for gradient in tape.gradient(loss, rbm.trainable_weights)]


def next_draw(rbm, x):
    batch = Batch.of(rbm, tf.constant(x), None)
    return learning.draw_negative(rbm, batch, *learning.replica_state(rbm))


def train_step(rbm, x, weights=None):
    model = kd.RBMModel(rbm)
    model.compile(keras.optimizers.SGD(RATE))
    model.train_step((tf.constant(x), None, weights))


def step_on_paper(rbm, x, decay=0.0, weights=None):
    """Returns the kernel and biases after a plain step in the explicitly centred model.

    Its energy has `(v - visible_offset) @ kernel @ (h - hidden_offset)`, in scaled units, and its
    own biases. Offsets of zero give the ordinary model.
    """
    truth, draw = Truth(rbm), next_draw(rbm, x)
    visible_scale, hidden_scale = truth.visible.scale, truth.hidden.scale
    weights = np.ones(len(x)) if weights is None else weights
    negative, means = draw.visible.numpy(), truth.hidden_mean(x)
    positive = means if draw.positive_hidden is None else draw.positive_hidden.numpy()
    if rbm.sparsity_target:
        positive = positive + rbm.sparsity_weight * (rbm.sparsity_target - means.mean(axis=0))
    visible_offset = rbm.centered * np.average(x, 0, weights) / visible_scale
    hidden_offset = rbm.centered * np.average(means, 0, weights) / hidden_scale

    kernel = truth.kernel * (1 - RATE * decay)
    visible_bias = truth.visible.bias + visible_scale * (truth.kernel @ hidden_offset)
    hidden_bias = truth.hidden.bias + hidden_scale * (visible_offset @ truth.kernel)
    chain_weights = weights if draw.state is None else np.full(len(negative), weights.mean())
    phases = (x, positive, weights), (negative, truth.hidden_mean(negative), -chain_weights)
    for visible, hidden, signed in phases:
        shares = RATE * signed / len(signed)
        visible = visible / visible_scale - visible_offset
        hidden = hidden / hidden_scale - hidden_offset
        kernel += (visible.T * shares) @ hidden
        visible_bias += shares @ visible / visible_scale
        hidden_bias += shares @ hidden / hidden_scale
    return (
        kernel,
        visible_bias - visible_scale * (kernel @ hidden_offset),
        hidden_bias - hidden_scale * (visible_offset @ kernel),
    )


def assert_steps_as_on_paper(rbm, decay=0.0, weights=None):
    x = Side(rbm.visible).rows(6)
    expected = step_on_paper(rbm, x, decay, weights)
    train_step(rbm, x, weights)
    stored = (rbm.kernel, rbm.visible.bias, rbm.hidden.bias)
    for weight, values in zip(stored, expected, strict=True):
        np.testing.assert_allclose(weight.numpy(), values, atol=1e-5, err_msg=weight.path)


@pytest.mark.parametrize(
    ("name", "sampler"),
    [
        *((name, ContrastiveDivergence(20)) for name in EXACT),
        ("scaled-bernoulli", ContrastiveDivergence(20, sample_positive=True)),
        ("bernoulli-scaled", ContrastiveDivergence(20, sample_positive=True)),
        ("mixed-bernoulli", PersistentCD(20, num_chains=20_000)),
        ("scaled-bernoulli", ParallelTempering(15, num_chains=20_000, num_temperatures=2)),
    ],
)
def test_the_long_chain_update_is_the_exact_likelihood_gradient(name, sampler):
    rbm = small_rbm(name, spread=0.5, sampler=sampler)
    x = Side(rbm.visible).rows(5)
    updates = ascent(rbm, np.tile(x, (4000, 1)))
    for weight, update in zip(rbm.trainable_weights, updates, strict=True):
        expected = likelihood_gradient(rbm, weight, x)
        np.testing.assert_allclose(update, expected, atol=0.04, err_msg=weight.path)


@pytest.mark.parametrize("name", ["scaled-even", "mixed-bernoulli", "uneven-mixed", "scaled-relu"])
def test_the_loss_and_its_gradient_are_those_of_the_gap_in_free_energy(name):
    rbm = small_rbm(name)
    x = Side(rbm.visible).rows(6)
    negative = next_draw(rbm, x).visible
    with tf.GradientTape(persistent=True) as tape:
        gap = tf.reduce_mean(rbm.free_energy(x) - rbm.free_energy(negative))
        loss = rbm.contrastive_divergence_loss(x)
    assert loss.numpy() == pytest.approx(gap.numpy(), abs=1e-4)
    for weight in rbm.trainable_weights:
        expected = tape.gradient(gap, weight)
        np.testing.assert_allclose(tape.gradient(loss, weight), expected, atol=1e-4)


@pytest.mark.parametrize("name", EXACT)
def test_a_centred_step_is_a_plain_step_in_the_explicitly_centred_model(name):
    assert_steps_as_on_paper(small_rbm(name, centered=True))


@pytest.mark.parametrize("centered", [False, True])
@pytest.mark.parametrize("name", ["mixed-bernoulli", "bernoulli-scaled"])
class TestOneStep:
    def test_weight_decay_shrinks_the_kernel(self, name, centered):
        rbm = small_rbm(name, centered=centered, kernel_regularizer=keras.regularizers.L2(0.25))
        assert_steps_as_on_paper(rbm, decay=0.5)

    def test_sparsity_adds_the_distance_from_the_target_to_the_activity(self, name, centered):
        assert_steps_as_on_paper(small_rbm(name, centered=centered, sparsity_target=0.1))

    def test_sample_positive_takes_the_hidden_sample_into_the_statistics(self, name, centered):
        sampler = ContrastiveDivergence(sample_positive=True)
        assert_steps_as_on_paper(small_rbm(name, centered=centered, sampler=sampler))

    @pytest.mark.parametrize("sampler", [ContrastiveDivergence(), PersistentCD(num_chains=9)])
    def test_rows_count_by_their_weights(self, name, centered, sampler):
        rbm = small_rbm(name, centered=centered, sampler=sampler)
        assert_steps_as_on_paper(rbm, weights=np.float32([2, 0, 1, 0.5, 3, 1]))


def test_training_brings_the_activity_to_the_sparsity_target():
    rng = np.random.default_rng(0)
    x = (rng.random((8, 16)) < 0.3)[rng.integers(8, size=400)]
    model = kd.RBMModel(kd.BernoulliRBM(24, sparsity_target=0.1, sparsity_weight=2, seed=0))
    model.compile(keras.optimizers.SGD(0.05, momentum=0.9))
    model.fit(x.astype("float32"), epochs=15, batch_size=20, verbose=0)
    assert np.mean(model(x)) == pytest.approx(0.1, abs=0.03)


def test_constraints_hold_after_a_step():
    rbm = small_rbm("bernoulli-bernoulli", kernel_constraint="non_neg", bias_constraint="non_neg")
    train_step(rbm, np.eye(4, dtype="float32"))
    assert all(weight.numpy().min() >= 0 for weight in rbm.trainable_weights)


def test_a_frozen_side_keeps_its_bias():
    rbm = small_rbm("bernoulli-bernoulli")
    rbm.visible.trainable, before = False, Truth(rbm)
    train_step(rbm, np.eye(4, dtype="float32"))
    np.testing.assert_array_equal(rbm.visible.bias.numpy(), before.visible.bias)
    assert (rbm.kernel.numpy() != before.kernel).any()


def test_each_update_stores_its_chains_and_draws_new_noise():
    rbm, x = small_rbm("bernoulli-bernoulli", sampler=PersistentCD()), np.eye(4, dtype="float32")
    draw, key = next_draw(rbm, x), learning.replica_state(rbm)[0]
    rbm.contrastive_divergence_loss(x)
    np.testing.assert_array_equal(rbm.chains.numpy(), draw.state)
    assert learning.replica_state(rbm)[0] != key


def test_the_sampler_shares_no_key_with_the_loop_under_the_same_seed():
    key, _ = learning.replica_state(small_rbm("bernoulli-bernoulli", seed=5))
    assert key.numpy() not in noise.fold(noise.key(5), tf.range(1000)).numpy()
