"""The log partition function and the log-likelihood."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from scipy.special import logsumexp, softmax

from keras_dbn import noise
from keras_dbn.compiled import compiled_once
from keras_dbn.errors import InputError, require_count
from keras_dbn.evaluation.annealing import Annealer
from keras_dbn.evaluation.mean_field_bound import has_mean_field, mean_field_score
from keras_dbn.layers import RBMLayer
from keras_dbn.layers.containers import as_array
from keras_dbn.unit_types import UnitType

MAX_STATES = 2**20  # The most states that one side may have to be enumerated.
_CHUNK = 4096
_BOUND_DRAWS = 20_000  # The least number of hidden samples behind a DBN's bound.


class Estimate(NamedTuple):
    """A quantity in nats. An exact one has no standard error, and `reverse` equals `value`."""

    value: float
    standard_error: float
    reverse: float


def log_partition(
    rbm: Any,
    *,
    steps: int = 10_000,
    num_chains: int = 100,
    max_states: int = MAX_STATES,
    seed: int | None = 0,
) -> Estimate:
    """Returns log Z of an RBM, an `RBMModel` or a `DBM`.

    It is exact if a side of Bernoulli or categorical units has at most `max_states` states, and
    otherwise comes from annealed importance sampling. `reverse` anneals back from where those
    chains ended, so unlike `log_likelihood`'s it cannot reveal a mode that they all missed.

    Args:
        rbm: The model.
        steps: The number of temperatures.
        num_chains: The number of annealing runs.
        max_states: The limit for enumeration; 0 switches it off.
        seed: Fixes the result.
    """
    *lower, top = _stack(rbm)
    if has_mean_field(rbm):
        top = rbm.energy.as_rbm()
    elif lower:
        raise InputError("A DBN has no single partition function. Pass its top RBM, dbn.rbms[-1].")
    return next(_log_partitions(top, [], steps, num_chains, max_states, noise.resolve_seed(seed)))


def log_likelihood(
    model: Any,
    x: Any,
    *,
    steps: int = 10_000,
    num_chains: int = 100,
    max_states: int = MAX_STATES,
    seed: int | None = 0,
) -> Estimate:
    """Returns the mean log-likelihood of the rows of `x`; for a DBN or DBM, a lower bound.

    `value` rests on forward annealing, which flatters the model if its chains miss a mode.
    `reverse` anneals back from rows of `x`, and errs on the low side. The other arguments are
    `log_partition`'s.
    """
    return log_likelihoods(model, [x], steps, seed, num_chains, max_states)[0]


def log_likelihoods(
    model: Any,
    parts: Sequence[Any],
    steps: int,
    seed: int | None,
    num_chains: int = 100,
    max_states: int = MAX_STATES,
) -> list[Estimate]:
    """Returns `log_likelihood` for each set of rows. They share the first's forward annealing."""
    rbms, seed = _stack(model), noise.resolve_seed(seed)
    means, variances, typical = zip(*(_mean_score(model, x, seed) for x in parts), strict=True)
    top = model.energy.as_rbm() if has_mean_field(model) else rbms[-1]
    normalisers = _log_partitions(top, typical, steps, num_chains, max_states, seed)
    return [
        Estimate(mean - forward, math.sqrt(variance + error**2), mean - reverse)
        for mean, variance, (forward, error, reverse) in zip(
            means, variances, normalisers, strict=True
        )
    ]


def why_no_likelihood(rbms: list[RBMLayer]) -> str | None:
    """Says why a stack of built RBMs has no likelihood, or returns None if it has one."""
    for below, above in zip(rbms, [*rbms[1:], None], strict=True):
        if not below.hidden.exact:
            return f"'{below.name}' has NoisyReLU units, which have no exact energy or likelihood."
        if below.overrides("free_energy"):
            return (
                f"{type(below).__name__} overrides `free_energy`, but the sums and the annealing "
                "follow only the fields and the unit types. Put the change in one of those."
            )
        if above and below.hidden.pooled_shape != below.hidden.shape:
            return f"The bound needs every hidden unit to be passed up, but '{below.name}' pools."
        if above and _states_of(below.hidden) != _states_of(above.visible):
            return (
                f"The bound needs matching unit types between layers, but '{below.name}' has "
                f"{type(below.hidden.base()).__name__} hidden units and '{above.name}' has "
                f"{type(above.visible.base()).__name__} visible units."
            )
    return None


def _states_of(side: UnitType) -> list[tuple]:
    parts = getattr(side, "parts", [side])
    return [(type(part.base()), part.variable_numbers(part.width).tolist()) for part in parts]


def _stack(model: Any) -> list[RBMLayer]:
    rbms = [model] if isinstance(model, RBMLayer) else list(getattr(model, "rbms", ()))
    if not rbms:
        raise InputError(f"Expected an RBM layer, an RBMModel, a DBN or a DBM, not {model!r}.")
    if not all(rbm.built for rbm in rbms):
        raise InputError("This model has no weights yet. Train or build it first.")
    if reason := why_no_likelihood(rbms):
        raise InputError(reason)
    return rbms


def _mean_score(model: Any, x: Any, seed: int) -> tuple[float, float, tf.Tensor]:
    """Returns the mean of `_score`, its variance over draws, and some of the top RBM's inputs."""
    rbms, is_dbm = _stack(model), has_mean_field(model)
    values, is_deep = as_array(x), len(rbms) > 1 and not is_dbm
    rbms[0].check(values, as_states=True)
    if not len(values):
        raise InputError("The likelihood needs at least one row, but x is empty.")
    if np.isnan(values).any():
        raise InputError("The likelihood needs complete rows, but x has missing values (NaN).")

    draws = max(2, math.ceil(_BOUND_DRAWS / len(values))) if is_deep else 1
    rows = np.tile(np.random.default_rng(seed).permutation(len(values)), draws)
    function = (
        functools.partial(mean_field_score, model) if is_dbm else functools.partial(_score, rbms)
    )
    score = compiled_once(rbms[-1], ("score", is_dbm and id(model), *map(id, rbms)), function)
    chunks = []
    for start in range(0, len(rows), _CHUNK):
        visible = rbms[0].as_rows(values[rows[start : start + _CHUNK]])
        chunk, top_visible = score(noise.fold(noise.key(seed + 1), start), visible)
        chunks.append(chunk)
        if start == 0:
            typical = top_visible
    scores = np.concatenate(chunks, dtype="float64").reshape(draws, -1)
    variance = scores.var(axis=0, ddof=1).mean() / scores.size if is_deep else 0.0
    return float(scores.mean()), variance, typical


def _score(rbms: list[RBMLayer], key: noise.Key, visible: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns each row's bound plus log Z, for one draw up the stack, and the top RBM's input."""
    total = 0.0
    for depth, rbm in enumerate(rbms[:-1]):
        field = rbm.hidden_field(visible)
        hidden = rbm.hidden.sample(noise.fold(key, depth), field)
        total += rbm.visible.log_probability(visible, rbm.visible_field(hidden))
        total -= rbm.hidden.log_probability(hidden, field)
        visible = hidden
    return total - rbms[-1].free_energy(visible), visible


def _log_partitions(
    rbm: RBMLayer, parts: Sequence[Any], steps: int, num_chains: int, max_states: int, seed: int
) -> Iterator[Estimate]:
    """Yields log Z, in reverse from each set of rows or, with none, from the chains' ends."""
    steps, num_chains = require_count("steps", steps), require_count("num_chains", num_chains, 2)
    side = min(rbm.visible, rbm.hidden, key=_count_states)
    if _count_states(side) <= require_count("max_states", max_states, minimum=0):
        exact = _enumerate(rbm, side)
        yield from [Estimate(exact, 0.0, exact)] * max(1, len(parts))
        return

    typical = parts[0] if parts else rbm.sample(num_chains, steps=steps // 10 + 1, seed=seed)
    annealer, key = Annealer(rbm, rbm.as_rows(typical), steps), noise.key(seed)
    forward, ends = annealer.forward(noise.fold(key, 0), num_chains)
    shares = softmax(forward)
    chosen = np.random.default_rng(seed).choice(num_chains, num_chains, p=shares)
    for rows in parts or [tf.gather(ends, chosen)]:
        starts = tf.gather(rows, np.arange(num_chains) % len(rows))
        yield Estimate(
            float(logsumexp(forward) - math.log(num_chains)),
            float(shares.std(ddof=1) * math.sqrt(num_chains)),
            float(annealer.reverse(noise.fold(key, 1), starts).mean()),
        )


def _count_states(side: UnitType) -> float:
    choices = side.choices(side.width)
    return math.inf if choices is None else math.prod(map(len, choices))


def _enumerate(rbm: RBMLayer, side: UnitType) -> float:
    """Sums over every state of `side`, with the other side summed out."""
    choices = side.choices(side.width) or []
    is_visible = side is rbm.visible
    other, send = (rbm.hidden, rbm.hidden_field) if is_visible else (rbm.visible, rbm.visible_field)
    score = compiled_once(
        rbm, ("enumerate", is_visible), lambda x: other.log_partition(send(x)) - side.energy(x)
    )
    count, chunks = int(_count_states(side)), []
    for start in range(0, count, _CHUNK):
        numbers = np.arange(start, min(start + _CHUNK, count))
        # The last column takes the states in which no unit is on, whose index is -1.
        states = np.zeros((len(numbers), side.width + 1), rbm.dtype)
        for units in choices:
            numbers, digit = np.divmod(numbers, len(units))
            states[np.arange(len(states)), np.take(units, digit)] = 1
        chunks.append(score(tf.constant(states[:, :-1])))
    return float(logsumexp(np.concatenate(chunks, dtype="float64")))
