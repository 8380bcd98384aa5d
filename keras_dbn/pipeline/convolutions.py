"""Whether a stack begins with convolutional layers, and their sizes."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

from keras_dbn.couplings import Convolution
from keras_dbn.encoding import Encoder
from keras_dbn.errors import InputError
from keras_dbn.pipeline.visible import row_shape
from keras_dbn.tasks import StackTask, Supervised
from keras_dbn.unit_types import Bernoulli, Gaussian
from keras_dbn_settings import BY_LAYER, DISTORTIONS, Network, Settings

_SIZES = ("kernel_size", "strides", "pool_size")
_LEAST_SIDE = 16
_TOP_SIDE = 8
_LEAST_WINDOW = 64
_DENSE_UNITS = 128


def with_filters(task: StackTask, settings: Settings, encoder: Encoder) -> Settings:
    """Fills in the convolutional layers, if there are to be any. Otherwise `filters` stays."""
    grid = grid_of(encoder)
    sizes_given = [name for name in _SIZES if getattr(settings, name)]
    for name in DISTORTIONS:
        if getattr(settings, name) and not grid:
            raise InputError(f"`{name}` is for images and signals, but these rows are flat.")
    if not _are_wanted(settings, isinstance(task, Supervised) and _suits(settings, encoder)):
        if sizes_given:
            raise InputError(f"`{sizes_given[0]}` is for convolutional layers. Give `filters` too.")
        return settings
    if not grid:
        raise InputError(
            "`filters` needs images or signals whose values all have one kind of unit, but the "
            f"rows have the shape {row_shape(encoder)}. Reshape an array to (rows, height, width, "
            "channels) or (rows, length, channels), or cut a recording with `window`."
        )
    listed = [len(each) for name in _SIZES if len(each := getattr(settings, name) or ()) > 1]
    depth = len(settings.filters) if settings.filters else next(iter(listed), None)
    layers = list((_image_layers if len(grid) == 2 else _signal_layers)(min(grid), depth))
    usual = {name: [layer[name] for layer in layers] for name in layers[0]}
    settings = settings.with_defaults(**usual)
    if isinstance(task, Supervised):
        settings = settings.with_defaults(hidden_units=_DENSE_UNITS)
    by_layer: dict[str, Any] = {name: each_layer(settings, name, len(layers)) for name in _SIZES}
    return dataclasses.replace(settings, **by_layer)


def may_have_filters(settings: Settings, shape: tuple[int, ...], has_targets: bool) -> bool:
    """Says what can be said of that before rows of this shape are encoded."""
    return _are_wanted(settings, has_targets and len(shape) == 3 and min(shape[:2]) >= _LEAST_SIDE)


def _are_wanted(settings: Settings, by_default: bool) -> bool:
    if settings.filters is not None:
        return bool(settings.convolutions)
    has_list = any(len(getattr(settings, name) or ()) > 1 for name in BY_LAYER)
    # Filters with binary units, which tempering needs too, fine-tune far worse than dense layers.
    is_binary = "bernoulli" in (settings.hidden_types or ()) or settings.sampler == "pt"
    if settings.hidden_units or has_list or is_binary or settings.network != "dbn":
        return False
    return by_default or any(getattr(settings, name) for name in _SIZES)


def each_layer(settings: Network, name: str, layers: int) -> tuple | None:
    """Returns a setting's value for each layer, where one may stand for all."""
    values = getattr(settings, name)
    if values is not None and len(values) not in (1, layers):
        kind = "convolutional layers" if name in _SIZES else "layers"
        raise InputError(f"`{name}` has {len(values)} values, but the network has {layers} {kind}.")
    return values and values * (layers // len(values))


def arguments(settings: Network, encoder: Encoder) -> list[dict[str, Any]]:
    """Returns `ConvRBM`'s own arguments for each convolutional layer."""
    grid = grid_of(encoder) if settings.convolutions else ()
    return [
        {
            "filters": filters,
            "kernel_size": (settings.kernel_size[index],) * len(grid),
            "strides": settings.strides[index],
            "pool_size": settings.pool_size[index],
            "padding": "same" if len(grid) == 2 else "valid",
            "pooling": "mean" if len(grid) == 1 and settings.pool_size[index] >= grid[0] else "max",
        }
        for index, filters in enumerate(settings.convolutions)
    ]


def sizes_of(settings: Network, encoder: Encoder) -> tuple[int, list[int], int]:
    """Returns the filters' weights, each map's units, and the width that dense layers get."""
    shape, weights, maps = row_shape(encoder), 0, []
    for layer in arguments(settings, encoder):
        coupling = Convolution(layer["kernel_size"], layer["strides"], layer["padding"])
        _, grid = coupling.grids(shape)
        weights += math.prod(coupling.kernel_shape(shape, layer["filters"]))
        maps.append(math.prod(grid) * layer["filters"])
        shape = (*(math.ceil(size / layer["pool_size"]) for size in grid), layer["filters"])
    return weights, maps, math.prod(shape)


def grid_of(encoder: Encoder) -> tuple[int, ...]:
    """Returns the positions that a filter could slide over; none if the rows are flat."""
    shape = row_shape(encoder)
    if len(shape) not in (2, 3) or type(encoder.unit_type()) not in (Bernoulli, Gaussian):
        return ()
    return shape if len(shape) == 2 and _is_image(encoder) else shape[:-1]


def _is_image(encoder: Encoder) -> bool:
    return getattr(encoder, "are_pixels", False) or len(row_shape(encoder)) == 3


def _suits(settings: Settings, encoder: Encoder) -> bool:
    least = min(grid_of(encoder), default=0)
    if settings.window:
        return least >= _LEAST_WINDOW
    return _is_image(encoder) and least >= _LEAST_SIDE


def _image_layers(side: int, depth: int | None) -> Iterator[dict[str, int]]:
    """Yields `depth` layers, or as many as make the map small."""
    strides = 2 if side >= 64 else 1
    for number in range(depth or max(2, math.ceil(math.log2(side / strides / _TOP_SIDE)))):
        yield {
            "filters": min(64, 16 * 2**number),
            "kernel_size": 3 if number else 5,
            "strides": 1 if number else strides,
            "pool_size": 2,
        }


def _signal_layers(length: int, depth: int | None) -> Iterator[dict[str, int]]:
    """Yields two layers, or `depth`. A window starts anywhere, so the last one pools all of it."""
    strides, depth = max(1, length // 256), depth or 2
    for number in range(depth):
        yield {
            "filters": 64 if number else 32,
            "kernel_size": min(length, 5 if number else 8 * strides),
            "strides": 1 if number else strides,
            "pool_size": 4 if number + 1 < depth else length,
        }
