"""A regressor that answers in its targets' units, by means that a stock file keeps."""

from typing import Any

import keras
import numpy as np

from keras_dbn.errors import InputError


@keras.saving.register_keras_serializable(package="keras_dbn")
class ScaledLoss(keras.losses.Loss):
    """A loss of the targets over their scale, for which no weight can stand in."""

    def __init__(self, loss: Any, scale: list[float], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.loss, self.scale = keras.losses.get(loss), scale

    def call(self, y_true: Any, y_pred: Any) -> Any:
        by_row = self.loss.call if isinstance(self.loss, keras.losses.Loss) else self.loss
        return by_row(y_true / self.scale, y_pred / self.scale)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {
            "loss": keras.losses.serialize(self.loss),
            "scale": self.scale,
        }


def in_own_units(
    head: keras.Layer, mean: Any, scale: Any, loss: Any
) -> tuple[keras.Layer, Any, float]:
    """Returns a head, a loss and its weight, which learn each target as if standardised."""
    mean, scale = np.ravel(mean), np.ravel(scale)
    is_sound = np.isfinite([*mean, *scale]).all() and (scale > 0).all()
    if not is_sound or {len(mean), len(scale)} - {1, head.units}:
        raise InputError(
            "`target_mean` must be finite, and `target_scale` finite and above 0, with one number "
            f"for all outputs or one for each. They are {mean} and {scale}."
        )
    require_precision(mean, scale)
    if not mean.any() and (scale == 1).all():
        return head, loss, 1.0
    function = keras.losses.get(keras.tree.flatten(loss)[0])
    if (power := _power_of(function, head.units)) is not None:
        costs = scale.astype(float) ** power
    elif (loss == "huber" or type(function) is keras.losses.Huber) and not np.ptp(scale):
        delta = function.get_config()["delta"] if loss != "huber" else 1.0
        loss, costs = keras.losses.Huber(delta * float(scale[0])), scale.astype(float) ** 2
    else:
        loss, costs = ScaledLoss(function, scale.tolist()), np.ones(1)
    layers = [head, keras.layers.Rescaling(scale.tolist(), mean.tolist(), dtype="float32")]
    if np.ptp(costs):
        layers.insert(1, _scaled_gradients(costs.mean() / costs))
    # As one layer, so that the last layer's input is still the features.
    return keras.Sequential(layers, name="output"), loss, float(1 / costs.mean())


def require_precision(targets: np.ndarray, scale: Any) -> None:
    """Refuses targets around which float32 has fewer than ten values to a `scale`."""
    if np.any(np.spacing(np.abs(targets).astype("float32")) > scale / 10):
        raise InputError(
            f"Targets near {targets} are too large for float32 outputs at a `target_scale` of "
            f"{scale}. Subtract their mean first, give their standard deviation as "
            "`target_scale`, or use DBNRegressor, which does both."
        )


def _power_of(loss: Any, outputs: int) -> float | None:
    """Returns the power of the targets' scale by which a loss grows: 2 for a squared error.

    None is for a loss that changes its shape with the scale, as Huber's does.
    """
    sizes = [keras.ops.full((1, outputs), size, "float32") for size in (0.01, 0.1, 1, 10, 100)]
    costs = np.array([np.mean(loss(y, 2 * y)) - np.mean(loss(y, y)) for y in sizes], float)
    if (np.abs(costs) < 1e-6).all():  # The cosine's does not see an error's size.
        return 0.0
    powers = np.diff(np.log10(costs)).round(2) if (costs > 0).all() else np.arange(2)
    return None if np.ptp(powers) else float(powers[0])


def _scaled_gradients(factors: np.ndarray) -> keras.Layer:
    """Returns an identity that multiplies each output's gradient: a stock loss has one weight."""
    values = keras.Input((len(factors),), dtype="float32")
    constant = keras.ops.stop_gradient(values)
    return keras.Model(values, constant + (values - constant) * factors.astype("float32"))
