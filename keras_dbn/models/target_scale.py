"""A regressor that answers in its targets' units, by means that a stock file keeps."""

from typing import Any

import keras
import numpy as np

from keras_dbn.errors import InputError


def in_own_units(head: keras.Layer, mean: Any, scale: Any, loss: Any) -> tuple[keras.Layer, float]:
    """Returns a head and a loss weight with which each target is learned as if standardised."""
    mean, scale = np.ravel(mean), np.ravel(scale)
    is_sound = np.isfinite([*mean, *scale]).all() and (scale > 0).all()
    if not is_sound or {len(mean), len(scale)} - {1, head.units}:
        raise InputError(
            "`target_mean` must be finite, and `target_scale` finite and above 0, with one number "
            f"for all outputs or one for each. They are {mean} and {scale}."
        )
    require_precision(mean, scale)
    if not mean.any() and (scale == 1).all():
        return head, 1.0
    costs = _error_costs(keras.losses.get(keras.tree.flatten(loss)[0]), scale, head.units)
    layers = [head, keras.layers.Rescaling(scale.tolist(), mean.tolist(), dtype="float32")]
    if np.ptp(costs):
        layers.insert(1, _scaled_gradients(costs.mean() / costs))
    # As one layer, so that the last layer's input is still the features.
    return keras.Sequential(layers, name="output"), float(1 / costs.mean())


def require_precision(targets: np.ndarray, scale: Any) -> None:
    """Refuses targets around which float32 has fewer than ten values to a `scale`."""
    if np.any(np.spacing(np.abs(targets).astype("float32")) > scale / 10):
        raise InputError(
            f"Targets near {targets} are too large for float32 outputs at a `target_scale` of "
            f"{scale}. Subtract their mean first, give their standard deviation as "
            "`target_scale`, or use DBNRegressor, which does both."
        )


def _error_costs(loss: Any, scales: np.ndarray, outputs: int) -> np.ndarray:
    """Returns what an error of each scale costs, where an error of 1 costs 1.

    That is the scale's square for a squared error, and the scale for an absolute one.
    """

    def cost(scale: float) -> Any:
        y = keras.ops.full((1, outputs), scale, "float32")
        return np.mean(loss(y, 2 * y)) - np.mean(loss(y, y))

    unit, costs = cost(1.0), np.array([cost(scale) for scale in scales], float)
    # Some losses, such as the cosine's, have no scale.
    return costs / unit if unit > 1e-6 and (costs > 0).all() else np.ones(1)


def _scaled_gradients(factors: np.ndarray) -> keras.Layer:
    """Returns an identity that multiplies each output's gradient: a stock loss has one weight."""
    values = keras.Input((len(factors),), dtype="float32")
    constant = keras.ops.stop_gradient(values)
    return keras.Model(values, constant + (values - constant) * factors.astype("float32"))
