import keras
import numpy as np
import pytest
import tensorflow as tf
from brute_force import Truth
from small_rbms import small_rbm

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.objectives import ScoreMatching
from keras_dbn.unit_types import Categorical, Gaussian

ROWS = np.float32([[0.5, -1], [2, 0.3], [np.nan, 1]])


def by_formula(truth, normal):
    """The slope of a Gaussian RBM's free energy is its reconstruction error over the variance."""
    noisy = ROWS + 0.4 * normal
    slope = (noisy - truth.visible_mean(truth.hidden_mean(noisy))) / truth.visible.scale**2
    return np.nansum((0.4 * slope - normal) ** 2, axis=1) / 2


@pytest.mark.parametrize("name", ["gaussian-bernoulli", "scaled-even"])
def test_the_loss_and_its_gradient_are_vincents(name):
    rbm, key = small_rbm(name, objective=ScoreMatching(0.4)), noise.key(3)
    normal = noise.normal_like(key, tf.constant(ROWS)).numpy()
    with tf.GradientTape() as tape:
        losses = rbm.objective.losses(rbm, key, tf.constant(ROWS), None)
    np.testing.assert_allclose(losses, by_formula(Truth(rbm), normal), rtol=1e-4)

    gradients = tape.gradient(losses, [weight.value for weight in rbm.trainable_weights])
    for weight, gradient in zip(rbm.trainable_weights, gradients, strict=True):
        step = 1e-5 * np.random.default_rng(0).normal(size=weight.shape)
        above, below = (
            by_formula(Truth(rbm, {id(weight): weight.numpy() + each}), normal).sum()
            for each in (step, -step)
        )
        assert np.sum(gradient * step) == pytest.approx((above - below) / 2, rel=2e-3)


def test_it_learns_the_data_blurred_by_the_noise():
    x = np.random.default_rng(0).normal(1, 0.4, (4000, 1)).astype("float32")
    rbm = kd.RBMLayer(
        1,
        visible=Gaussian(learn_scale=True, min_scale=0.1),
        hidden=Categorical([1]),
        objective=ScoreMatching(0.3),
        seed=0,
    )
    model = kd.RBMModel(rbm)
    model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.05, 800)))
    kd.fit(model, x, batch_size=100, epochs=20, verbose=0)
    assert float(rbm.reconstruct(x)[0, 0]) == pytest.approx(1, abs=0.05)
    assert float(rbm.visible.scale[0]) == pytest.approx(0.5, abs=0.03)


def test_other_units_and_no_noise_are_refused():
    with pytest.raises(kd.InputError, match="needs Gaussian visible units, not Bernoulli"):
        kd.BernoulliRBM(3, objective=ScoreMatching())
    with pytest.raises(kd.InputError, match="`noise` must be a number above 0"):
        ScoreMatching(0)
