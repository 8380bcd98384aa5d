"""RBMs small enough to enumerate, with every unit type on each side that takes it."""

import numpy as np

import keras_dbn as kd
from keras_dbn.unit_types import Bernoulli, Categorical, Gaussian, Mixed, NoisyReLU, Ordinal

SIDES = {
    "bernoulli": lambda: (Bernoulli(), 4),
    "gaussian": lambda: (Gaussian(), 2),
    "scaled": lambda: (Gaussian(learn_scale=True), 2),
    "even": lambda: (Categorical([3, 3]), 6),
    "uneven": lambda: (Categorical([2, 3]), 5),
    "ordinal": lambda: (Ordinal([4, 2, 3], offsets=[0.8, 0.5, 0.1, 0.3, 0.6, 0.0]), 6),
    "graded": lambda: (Mixed([(Gaussian(learn_scale=True), 1), (Ordinal([3, 3]), 4)]), 5),
    "relu": lambda: (NoisyReLU(), 3),
    "mixed": lambda: (
        Mixed([(Bernoulli(), 1), (Gaussian(learn_scale=True), 1), (Categorical([2, 3]), 5)]),
        7,
    ),
}
# Each name is "visible-hidden".
EXACT = [
    *("bernoulli-bernoulli", "gaussian-bernoulli", "scaled-even", "uneven-bernoulli"),
    *("mixed-bernoulli", "bernoulli-scaled", "even-uneven", "bernoulli-mixed"),
    *("ordinal-bernoulli", "bernoulli-ordinal"),
]
EVERY = [*EXACT, "scaled-relu", "graded-ordinal"]


def small_rbm(name, spread=0.7, seed=0, **options):
    """Returns a built RBM in which no weight has its initial value."""
    (visible, width), (hidden, units) = (SIDES[side]() for side in name.split("-"))
    rbm = kd.RBMLayer(units, visible=visible, hidden=hidden, seed=seed, **options)
    return randomised(rbm, width, spread, seed)


def randomised(rbm, width, spread=0.7, seed=0):
    rbm.build((None, *np.ravel(width).tolist()))
    rng = np.random.default_rng(seed)
    for weight in rbm.trainable_weights:
        if weight.name == "log_excess_scale":
            weight.assign(rng.uniform(-0.9, -0.4, weight.shape))
        else:
            weight.assign(rng.normal(0, spread if weight is rbm.kernel else 0.5, weight.shape))
    return rbm
