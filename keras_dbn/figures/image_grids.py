"""Filters, reconstructions and samples, with every pixel kept sharp."""

import math

import numpy as np
from matplotlib.figure import Figure

from keras_dbn.figures.style import DOTS_PER_INCH, Chart, blank_figure
from keras_dbn.pictures import shared_filter_images, side_by_side, tile

_GRID_PIXELS = 900
_MOST_CURVES = 32
_MOST_CHANNELS = 6


def filter_chart(images: np.ndarray) -> Chart:
    """Returns a grid of images in [0, 1]: of 100 at most, and fewer if they are large."""
    caption = (
        "The weights of the first layer's strongest hidden units, each on its own scale. "
        "Mid-grey is zero, lighter is positive and darker is negative."
    )
    return Chart("filters", "Filters", caption, _figure(tile(_fitted(images))))


def convolution_chart(kernel: np.ndarray) -> Chart:
    """Returns a convolution's filters: as images, or as curves if they slide along a signal."""
    if kernel.ndim == 4:
        return filter_chart(shared_filter_images(kernel))
    filters = kernel[:, :_MOST_CHANNELS, :_MOST_CURVES]
    figure = blank_figure(7.5, 0.3 + 1.1 * (rows := math.ceil(filters.shape[-1] / 4)))
    for number, weights in enumerate(np.moveaxis(filters, -1, 0), 1):
        axes = figure.add_subplot(rows, 4, number)
        axes.axhline(0, color="0.8", linewidth=0.8)
        axes.plot(weights, linewidth=1)
        axes.set_axis_off()
    caption = (
        f"The first layer's filters, {len(kernel)} samples long, each on its own scale and with a "
        "curve for each channel. The grey line is zero."
    )
    return Chart("filters", "Filters", caption, figure)


def reconstruction_chart(inputs: np.ndarray, rebuilt: np.ndarray, maker: str) -> Chart:
    """Returns a grid of pairs of images. `maker` is a phrase such as "the autoencoder"."""
    grid = side_by_side(_fitted(inputs, share=2), _fitted(rebuilt, share=2))
    caption = f"In each pair, an image is on the left, and on the right as {maker} rebuilds it."
    return Chart("reconstructions", "Reconstructions", caption, _figure(grid))


def sample_chart(images: np.ndarray) -> Chart:
    """Returns a grid like `filter_chart`'s."""
    caption = "Images drawn from the model, as the means of the last step."
    return Chart("samples", "Samples", caption, _figure(tile(_fitted(images))))


def _fitted(images: np.ndarray, share: int = 1) -> np.ndarray:
    """Returns the images that fill one `share` of a grid, enlarged by a whole factor."""
    side = max(images.shape[1:3])
    across = int(np.clip(_GRID_PIXELS // side, 2, 10))
    shown = images[: across**2 // share]
    factor = max(1, int(_GRID_PIXELS / side / max(4, np.sqrt(share * len(shown)))))
    return shown.repeat(factor, axis=1).repeat(factor, axis=2)


def _figure(grid: np.ndarray) -> Figure:
    height, width, channels = grid.shape
    figure = blank_figure(width / DOTS_PER_INCH, height / DOTS_PER_INCH)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(grid.repeat(3, axis=2) if channels == 1 else grid, interpolation="nearest")
    axes.set_axis_off()
    return figure
