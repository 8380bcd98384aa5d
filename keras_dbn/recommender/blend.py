"""The weights of the user rows', the item rows' and the biases' distances from the mean rating."""

import numpy as np
import scipy.sparse

from keras_dbn.recommender.plans import LONG_ROW, usual_length

# They add up to more than 1, because each prediction is shrunk towards the mean.
USUAL_WEIGHTS = np.array([0.26, 0.72, 0.15])
_SPREAD = 0.5  # Of the Gaussian prior around each usual weight.
_MOST_HELD = 10_000


def held_for_blend(by_item: scipy.sparse.csr_array) -> np.ndarray:
    """Returns the positions of the ratings to fit the weights on. Short item rows need none.

    The usual weights lean on the item rows, whose RBM can trail the biases once they are long.
    """
    count = min(_MOST_HELD, by_item.nnz // 20) if usual_length(by_item) > LONG_ROW else 0
    return np.random.default_rng(0).choice(by_item.nnz, count, replace=False)


def fitted_weights(distances: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Returns the ridge regression of `target` on the columns, shrunk to the usual weights."""
    errors = target - distances @ USUAL_WEIGHTS
    prior = np.mean(errors**2) / _SPREAD**2 * np.eye(len(USUAL_WEIGHTS))
    return USUAL_WEIGHTS + np.linalg.lstsq(distances.T @ distances + prior, errors @ distances)[0]
