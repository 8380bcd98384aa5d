"""A warning of one jump so large that least squares learns little else."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from keras_dbn.forecasting.even_steps import Grid
from keras_dbn.forecasting.layout import Layout

_SHARE = 0.25  # Of the sum of the squared changes.
_USUAL_CHANGES = 8
_FEWEST_CHANGES = 20


def jump_warnings(grid: Grid, layout: Layout) -> Iterator[str]:
    """Each series counts in its own usual change, as it does for the smoother."""
    for target, column in zip(layout.targets, grid.targets.T, strict=True):
        values = pd.Series(column).dropna()
        names = pd.Series(grid.names)[values.index]
        squares = values.groupby(names).diff() ** 2
        squares = (squares / squares.groupby(names).transform("mean")).dropna()
        if len(squares) < _FEWEST_CHANGES:
            continue
        # A spike is two changes, of which the first tells where it is.
        largest = squares.nlargest(2)
        usual = squares.drop(largest.index).mean()
        least = max(_SHARE * squares.sum(), _USUAL_CHANGES**2 * usual)
        if len(steps := largest.index[largest > least]):
            step = np.min(steps)
            series = f" of {grid.names[step]!r}" * bool(layout.group)
            yield (
                f"{target!r}{series} jumps to {column[step]:g} at "
                f"{layout.clock.named(grid.positions[step])}, so far that the model may miss the "
                "season and give wide intervals. If that value is a fault, empty its cell. If the "
                "series changed for good, leave out the rows before it."
            )
