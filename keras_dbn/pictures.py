"""Grids of images, filters and reconstructions, as arrays of pixels."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

ImageShape = tuple[int, int, int]

_SMALLEST_FLAT_IMAGE = 64
_PIXELS_PER_GUTTER = 28


def image_shape_of(shape: Sequence[int]) -> ImageShape | None:
    """Returns (height, width, channels) if a row of this shape can be shown as an image.

    A flat row counts if its length is a perfect square of at least 64.
    """
    match tuple(shape):
        case (length,) if length >= _SMALLEST_FLAT_IMAGE and math.isqrt(length) ** 2 == length:
            return math.isqrt(length), math.isqrt(length), 1
        case (height, width) if min(height, width) > 1:
            return height, width, 1
        case (height, width, 1 | 3 | 4 as channels):
            return height, width, channels
    return None


def tile(images: ArrayLike, columns: int | None = None) -> np.ndarray:
    """Lays (n, height, width, channels) images row by row on a uint8 grid with white gutters.

    Values are clipped to [0, 1], and NaN is mid-grey. By default the grid is about square.
    """
    pixels = np.rint(255 * np.nan_to_num(images, nan=0.5).clip(0.0, 1.0)).astype(np.uint8)
    count, height, width, channels = pixels.shape
    columns = min(count, columns or math.ceil(math.sqrt(count * height / width)))
    rows = math.ceil(count / columns)
    gutter = max(1, min(height, width) // _PIXELS_PER_GUTTER)
    padding = [(0, rows * columns - count), (0, gutter), (0, gutter), (0, 0)]
    cells = np.pad(pixels, padding, constant_values=255)
    grid = cells.reshape(rows, columns, *cells.shape[1:]).swapaxes(1, 2)
    return grid.reshape(rows * (height + gutter), -1, channels)[:-gutter, :-gutter]


def side_by_side(inputs: ArrayLike, reconstructions: ArrayLike) -> np.ndarray:
    """Returns a grid like `tile`'s, with each input on the left of its reconstruction."""
    return tile(np.concatenate([inputs, reconstructions], axis=2))


def filter_images(kernel: ArrayLike, image_shape: ImageShape, count: int = 100) -> np.ndarray:
    """Returns the `count` longest columns of a (visible, hidden) kernel as images, longest first.

    Each is scaled by its own largest weight to lie in [0, 1], with zero at 0.5.
    """
    filters = np.asarray(kernel, np.float32).T
    strongest = filters[np.argsort(-np.linalg.norm(filters, axis=1), kind="stable")[:count]]
    peaks = np.abs(strongest).max(axis=1, keepdims=True)
    scaled = 0.5 + 0.5 * strongest / np.where(peaks > 0, peaks, 1)
    return scaled.reshape(len(strongest), *image_shape)


def shared_filter_images(kernel: ArrayLike) -> np.ndarray:
    """Returns a convolution's filters as `filter_images` does; a signal's, a channel to a line.

    Unless there are three channels, which are colours, they lie side by side.
    """
    weights = np.asarray(kernel, np.float32)
    if weights.ndim == 3:
        weights = weights.swapaxes(0, 1)[:, :, None]
    elif weights.shape[2] != 3:
        weights = weights.swapaxes(1, 2).reshape(len(weights), -1, 1, weights.shape[-1])
    height, width, channels, filters = weights.shape
    return filter_images(weights.reshape(-1, filters), (height, width, channels))


def unit_range(first: np.ndarray, *others: np.ndarray, shape: tuple[int, ...]) -> list[np.ndarray]:
    """Returns batches of rows as images, scaled alike so that the first spans at most [0, 1]."""
    first = np.nan_to_num(first)
    low, high = min(0, first.min()), max(1, first.max())
    scaled = (
        np.clip((np.nan_to_num(rows) - low) / (high - low), 0, 1) for rows in (first, *others)
    )
    return [rows.reshape(-1, *shape) for rows in scaled]
