import numpy as np
import pytest

import keras_dbn as kd


def trained(rbm, x, **options):
    model = kd.RBMModel(rbm)
    model.compile()
    return model.fit(x.astype("float32"), verbose=0, **options).history["loss"]


def related_columns(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], (rows, 2)) @ rng.normal(size=(2, columns))
    x += rng.normal(0, 0.4, x.shape)
    return (x - x.mean(axis=0)) / x.std(axis=0)


def test_a_wide_layer_learns_at_its_default_rate():
    rbm = kd.GaussianRBM(1000, seed=0)
    losses = trained(rbm, related_columns(300, 20), batch_size=10, epochs=20)
    assert all(np.isfinite(weight).all() for weight in rbm.get_weights())
    assert losses[-1] < 0.5


def test_scales_stay_above_the_floor_and_a_constant_column_does_no_harm():
    rng = np.random.default_rng(0)
    x = np.c_[rng.normal(size=(500, 3)) * [0, 0.001, 1], related_columns(500, 6)]
    rbm = kd.GaussianRBM(8, seed=0)
    trained(rbm, x, batch_size=20, epochs=60)
    scale = rbm.visible.scale.numpy()
    assert scale.min() >= 0.7
    assert scale[:2] == pytest.approx(0.7, abs=0.02)
    errors = np.mean((rbm.reconstruct(x) - x) ** 2, axis=0)
    assert errors[:2].max() < 0.01
    assert errors[3:].mean() < 0.4


def test_unscaled_columns_leave_the_weights_finite_and_the_scales_above_the_floor():
    x = np.random.default_rng(0).normal(size=(200, 4)) * [0, 0.001, 1, 1000]
    rbm = kd.GaussianRBM(8, seed=0)
    trained(rbm, x, batch_size=20, epochs=60)
    scale = rbm.visible.scale.numpy()
    assert np.isfinite(rbm.free_energy(x)).all()
    assert scale.min() >= 0.7
    assert scale[3] > 100
