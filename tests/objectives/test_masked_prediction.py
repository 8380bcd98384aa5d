from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from brute_force import Side, Truth
from scipy.special import logsumexp
from small_rbms import small_rbm

import keras_dbn as kd
from keras_dbn import noise
from keras_dbn.objectives import MaskedPrediction


def log_loss(truth, rows, hidden, steps):
    """Sums -log p over the variables, by row and number, that are `hidden` and are no real gaps."""
    side = truth.visible
    widths = [values.shape[1] for values in side.variables]
    given = filled = np.where(np.repeat(hidden, widths, axis=1), np.nan, rows)
    for _ in range(steps):
        field = truth.down(truth.hidden_mean(filled))
        filled = np.where(np.isnan(given), side.mean(field), given)

    def log_weights(values, row, span):
        whole = np.full((len(values), len(side.bias)), np.nan)
        whole[:, span] = values
        return np.nan_to_num(whole) / side.scale @ field[row] - side.energy(whole)

    total = 0
    for row, number in np.argwhere(hidden):
        span = side.spans[number]
        if not np.isnan(rows[row, span]).any():
            total += logsumexp(log_weights(side.variables[number], row, span))
            total -= log_weights(rows[row, span][None], row, span)[0]
    return total


@pytest.mark.parametrize(
    ("name", "steps"),
    [
        ("bernoulli-scaled", 1),
        ("gaussian-bernoulli", 2),
        ("scaled-uneven", 3),
        ("uneven-bernoulli", 3),
        ("ordinal-bernoulli", 3),
        ("mixed-ordinal", 2),
    ],
)
def test_the_gradient_is_that_of_minus_the_log_probability_of_the_hidden_variables(name, steps):
    rbm = small_rbm(name, objective=MaskedPrediction(0.5, steps), dtype="float64")
    side, rng = Side(rbm.visible), np.random.default_rng(0)
    rows, draws = side.rows(8).astype("float64"), rng.uniform(size=(8, len(side.spans)))
    rows[::2, side.spans[-1]] = np.nan
    assert set(draws[::2, -1] < 0.5) == {True, False}
    with mock.patch.object(noise, "uniform", return_value=draws), tf.GradientTape() as tape:
        loss = tf.reduce_sum(rbm.objective.losses(rbm, noise.key(0), tf.constant(rows), None))

    weights = rbm.trainable_weights
    for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
        direction = rng.normal(size=weight.shape)
        after, before = (
            log_loss(Truth(rbm, {id(weight): weight.numpy() + move}), rows, draws < 0.5, steps)
            for move in (1e-5 * direction, -1e-5 * direction)
        )
        expected = pytest.approx((after - before) / 2e-5, rel=1e-5)
        assert np.sum(gradient * direction) == expected, weight.path


def test_whole_variables_are_hidden_independently_at_the_rate():
    rbm = small_rbm("ordinal-bernoulli", objective=MaskedPrediction(0.3, steps=1))
    rows = rbm.reconstruct(Side(rbm.visible).rows(4000))  # Means, of which none is zero.
    with mock.patch.object(type(rbm), "hidden_field", side_effect=rbm.hidden_field) as up:
        rbm.objective.losses(rbm, noise.key(0), rows, None)
    hidden = np.float32(up.call_args.args[0] == 0)
    variables = np.array([0, 0, 0, 1, 2, 2])
    expected = np.where(variables[:, None] == variables, 0.3, 0.3**2)
    np.testing.assert_allclose(hidden.T @ hidden / 4000, expected, atol=0.025)
    np.testing.assert_array_equal(hidden, hidden[:, [0, 0, 0, 3, 4, 4]])


def test_training_on_rows_with_gaps_fills_new_gaps_better_than_the_mean():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(600, 1)) * [1, -1, 1, -1, 1, -1] + 0.3 * rng.normal(size=(600, 6))
    gaps = rng.uniform(size=x.shape) < 0.2
    holed = np.where(gaps, np.nan, x)
    model = kd.RBMModel(kd.GaussianRBM(16, objective=MaskedPrediction(), seed=0))
    model.compile()
    model.fit(holed[:400], epochs=30, batch_size=20, verbose=0)
    errors = [
        np.mean(np.square(filled - x[400:])[gaps[400:]])
        for filled in (model.impute(holed[400:], steps=3), np.nanmean(holed[:400], axis=0))
    ]
    assert errors[0] < errors[1] / 4


@pytest.mark.parametrize(("name", "value"), [("rate", 0), ("rate", 1), ("steps", 0)])
def test_wrong_arguments_are_refused(name, value):
    with pytest.raises(kd.InputError, match=f"`{name}`"):
        MaskedPrediction(**{name: value})
