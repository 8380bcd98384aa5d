"""Filters, reconstructions and samples, with every pixel kept sharp."""

import numpy as np
from matplotlib.figure import Figure

from keras_dbn.figures.style import DOTS_PER_INCH, Chart, blank_figure
from keras_dbn.pictures import side_by_side, tile

_GRID_PIXELS = 900


def filter_chart(images: np.ndarray) -> Chart:
    """Returns a grid of images in [0, 1]: of 100 at most, and fewer if they are large."""
    caption = (
        "The weights of the first layer's strongest hidden units, each on its own scale. "
        "Mid-grey is zero, lighter is positive and darker is negative."
    )
    return Chart("filters", "Filters", caption, _figure(tile(_fitted(images))))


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
