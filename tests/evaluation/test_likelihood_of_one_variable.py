import numpy as np
import pytest
import tensorflow as tf
from brute_force import Truth
from scipy.special import logsumexp
from small_rbms import small_rbm

from keras_dbn import noise
from keras_dbn.evaluation.pseudo_likelihood import has_pseudo_likelihood, pseudo_log_likelihood
from keras_dbn.layers.batch import Batch


def conditionals(truth, row):
    """Returns log p(variable | the others) for each variable, and 0 for a missing one."""
    terms = []
    for span, states in zip(truth.visible.spans, truth.visible.variables, strict=True):
        rivals = np.tile(row, (len(states), 1))
        rivals[:, span] = states
        term = -truth.free_energy(row[None])[0] - logsumexp(-truth.free_energy(rivals))
        terms.append(0 if np.isnan(row[span]).any() else term)
    return np.array(terms)


@pytest.mark.parametrize("gap", [False, True])
@pytest.mark.parametrize("name", ["bernoulli-bernoulli", "uneven-scaled", "even-mixed"])
def test_the_pseudo_likelihood_scores_one_variable_chosen_uniformly(name, gap):
    rbm = small_rbm(name)
    truth = Truth(rbm)
    row = truth.visible.rows(1)[0]
    if gap:
        row[truth.visible.spans[0]] = np.nan
    terms = conditionals(truth, row)
    batch = Batch.of(rbm, tf.tile([row], [5000, 1]), None)
    estimates = pseudo_log_likelihood(rbm, noise.key(0), batch).numpy()
    matches = np.abs(estimates[:, None] / len(terms) - terms) < 1e-4
    assert matches.any(axis=1).all()
    np.testing.assert_allclose(matches.mean(axis=0), 1 / len(terms), atol=0.03)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("uneven-scaled", True), ("mixed-bernoulli", False), ("bernoulli-relu", False)],
)
def test_only_discrete_visible_units_with_an_exact_energy_have_a_pseudo_likelihood(name, expected):
    assert has_pseudo_likelihood(small_rbm(name)) is expected
