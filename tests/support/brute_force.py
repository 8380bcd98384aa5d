"""An RBM's distribution from its energy alone, in NumPy: every state is listed and summed over."""

import itertools

import numpy as np
from scipy.special import logsumexp, softmax

from keras_dbn.unit_types import Categorical, Gaussian, Mixed, Ordinal

# A sum over this grid integrates a Gaussian of scale 0.5 or more to rounding error.
_STEP = 0.4
_GRID = np.arange(-14, 14, _STEP)[:, None]


def _read(weight, replaced):
    return np.asarray(replaced.get(id(weight), weight.numpy()), "float64")


class Side:
    """The states and the energy of one side. `replaced` maps weights' ids to other values."""

    def __init__(self, side, replaced=None):
        replaced = replaced or {}
        self.bias, self.variables, scales, real = _read(side.bias, replaced), [], [], []
        for part in side.parts if isinstance(side, Mixed) else [side]:
            scale = np.ones(part.width)
            if isinstance(part, Categorical):
                self.variables += [np.eye(size) for size in part.sizes]
            elif isinstance(part, Ordinal):
                offsets = np.split(part.offsets, np.cumsum(part.sizes - 1)[:-1])
                self.variables += [np.tri(len(own) + 1, len(own), -1) - own for own in offsets]
            elif isinstance(part, Gaussian):
                self.variables += [_GRID] * part.width
                if part.learn_scale:
                    scale = part.min_scale + np.exp(_read(part.log_excess_scale, replaced))
            else:
                self.variables += [np.array([[0.0], [1.0]])] * part.width
            scales.append(scale)
            real += [isinstance(part, Gaussian)] * part.width
        self.scale, self.real = np.concatenate(scales), np.array(real)
        self.log_cell = self.real.sum() * np.log(_STEP)
        stops = itertools.accumulate(values.shape[1] for values in self.variables)
        self.spans = [slice(*ends) for ends in itertools.pairwise([0, *stops])]

    @property
    def states(self):
        picks = np.indices([len(values) for values in self.variables])
        return np.hstack([v[pick.ravel()] for v, pick in zip(self.variables, picks, strict=True)])

    def energy(self, rows):
        """A NaN has no term."""
        squares = ((rows - self.bias) / self.scale) ** 2 / 2
        return np.nansum(np.where(self.real, squares, -rows * self.bias), axis=-1)

    def log_weights(self, fields):
        """Returns the log of the unnormalised mass of each state, in each field."""
        states = self.states
        return fields @ (states / self.scale).T - self.energy(states) + self.log_cell

    def mean(self, fields):
        return softmax(self.log_weights(fields), axis=1) @ self.states

    def rows(self, count, seed=0):
        """Returns states at random, the real values standard normal."""
        rng = np.random.default_rng(seed)
        rows = self.states[rng.integers(len(self.states), size=count)]
        return np.where(self.real, rng.normal(size=rows.shape), rows).astype("float32")


class Truth:
    def __init__(self, rbm, replaced=None):
        self.visible, self.hidden = Side(rbm.visible, replaced), Side(rbm.hidden, replaced)
        self.kernel = _read(rbm.kernel, replaced or {})

    def up(self, rows):
        return np.nan_to_num(rows) / self.visible.scale @ self.kernel

    def down(self, hidden):
        return hidden / self.hidden.scale @ self.kernel.T

    def hidden_mean(self, rows):
        return self.hidden.mean(self.up(rows))

    def visible_mean(self, hidden):
        return self.visible.mean(self.down(hidden))

    def free_energy(self, rows):
        return self.visible.energy(rows) - logsumexp(self.hidden.log_weights(self.up(rows)), axis=1)

    def log_partition(self):
        return logsumexp(-self.free_energy(self.visible.states)) + self.visible.log_cell

    def log_likelihood(self, rows):
        return -self.free_energy(rows).mean() - self.log_partition()

    def probabilities(self):
        """Returns the mass of each of `visible.states`."""
        return softmax(-self.free_energy(self.visible.states))

    def sample(self, count, seed=0):
        rng = np.random.default_rng(seed)
        return rng.choice(self.visible.states, count, p=self.probabilities()).astype("float32")


def likelihood_gradient(rbm, weight, rows, step=1e-4):
    """Differentiates the exact mean log-likelihood numerically."""
    gradient = np.zeros(weight.shape)
    for index in np.ndindex(*weight.shape):
        for sign in (1, -1):
            moved = weight.numpy().astype("float64")
            moved[index] += sign * step
            gradient[index] += sign * Truth(rbm, {id(weight): moved}).log_likelihood(rows)
    return gradient / (2 * step)


def assert_drawn_from(samples, states, probabilities):
    """Compares means and products of pairs, each to within five standard errors."""

    def moments(rows):
        rows = np.c_[np.ones(len(rows)), rows]
        return (rows[:, :, None] * rows[:, None]).reshape(len(rows), -1)

    exact = probabilities @ moments(states)
    spread = np.sqrt(probabilities @ (moments(states) - exact) ** 2)
    errors = np.abs(moments(np.asarray(samples)).mean(axis=0) - exact)
    np.testing.assert_array_less(errors, 5 * spread / np.sqrt(len(samples)) + 3 / len(samples))
