"""Filters, reconstructions and samples, with every pixel kept sharp."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from keras_dbn.figures.style import DOTS_PER_INCH, Plate, blank_figure
from keras_dbn.pictures import side_by_side, tile
from keras_dbn.runs.results import Findings

_GRID_PIXELS = 900


def draw(findings: Findings) -> Iterator[Plate]:
    """Yields a grid for each kind of image: of 100 at most, and fewer if they are large."""
    if findings.filters is not None:
        yield Plate(
            "filters",
            "Filters",
            "The weights of the first layer's strongest hidden units, each on its own scale. "
            "Mid-grey is zero, lighter is positive and darker is negative.",
            _figure(tile(_fitted(findings.filters))),
        )
    if findings.inputs is not None and findings.reconstructions is not None:
        pairs = _fitted(findings.inputs, share=2), _fitted(findings.reconstructions, share=2)
        maker = "the autoencoder" if findings.task == "autoencode" else "the stack of RBMs"
        caption = f"In each pair, an image is on the left, and on the right as {maker} rebuilds it."
        yield Plate("reconstructions", "Reconstructions", caption, _figure(side_by_side(*pairs)))
    if findings.samples is not None:
        caption = "Images drawn from the model, as the means of the last step."
        yield Plate("samples", "Samples", caption, _figure(tile(_fitted(findings.samples))))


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
