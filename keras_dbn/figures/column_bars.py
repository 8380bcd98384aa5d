"""The columns that a model relies on most."""

import pandas as pd

from keras_dbn.figures.legends import drawable
from keras_dbn.figures.style import BLUE, INK, Chart, blank_figure

_MOST_COLUMNS = 20


def importance_chart(table: pd.DataFrame, error: str) -> Chart:
    """Returns bars for the first rows of `column`, `importance` and `spread`: rises in `error`."""
    shown = table.head(_MOST_COLUMNS)
    labels, places = drawable(shown["column"]), range(len(shown))
    figure = blank_figure(3.6, 0.22 * len(shown) + 0.7)
    axes = figure.add_subplot()
    whiskers = {"xerr": shown["spread"], "error_kw": {"ecolor": INK, "elinewidth": 0.8}}
    axes.barh(places, shown["importance"], color=BLUE, height=0.7, **whiskers)
    axes.set_yticks(places, labels.texts, fontfamily=labels.fonts)
    axes.set(xlabel=f"Rise in {error}", ylim=(len(shown) - 0.4, -0.6))
    axes.locator_params(axis="x", nbins=5)
    caption = (
        "How much worse the model does when a column is shuffled among the test rows. A whisker "
        "is the standard deviation over the shuffles."
    )
    if len(shown) < len(table):
        caption += f" These are the first {len(shown)} of {len(table):,} columns."
    return Chart("importance", "Importance of the columns", caption + labels.key, figure)
