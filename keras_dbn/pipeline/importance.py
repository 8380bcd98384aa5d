"""How much a model relies on each of the user's columns: its error when that one is shuffled."""

import math
from typing import Any

import numpy as np
import pandas as pd

from keras_dbn.columns import is_labelled
from keras_dbn.data import Examples
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.pipeline.own_columns import own_columns
from keras_dbn.pipeline.visible import take
from keras_dbn.tasks import Supervised

_SHUFFLES = 5
# The model reads every column for each one that is shuffled, so the work grows with their square.
_MOST_CELLS = 30_000_000
_FEWEST_ROWS, _MOST_ROWS = 100, 5000
_FEWEST_COLUMNS = 20
_BLOCKS = 32


def importances(
    fitted: FittedModel, held_out: Examples, seed: int
) -> tuple[pd.DataFrame | None, list[str]]:
    """Returns `column`, `importance` and `spread`, largest first, and a note on any left out.

    The table is None without targets, or without columns.
    """
    task, names = fitted.task, own_columns(fitted.encoder, held_out.x)
    if not (isinstance(task, Supervised) and names) or held_out.y is None:
        return None, []
    affordable = _MOST_CELLS // (_SHUFFLES * len(names))
    count = np.clip(affordable // len(names), _FEWEST_ROWS, _MOST_ROWS)
    random = np.random.default_rng(seed)
    rows = np.sort(random.permutation(np.flatnonzero(is_labelled(held_out.y)))[:count])
    x, y = take(held_out.x, rows), fitted.targets.encode(held_out.y[rows])

    def errors(columns: list, orders: list[np.ndarray]) -> np.ndarray:
        answers = fitted.answers(_shuffled(x, columns, orders), keep=[task.answer])[task.answer]
        parts = np.split(answers, len(orders))
        return np.array([task.error(fitted.targets, part, y) for part in parts])

    # All columns get the same shuffles, so that chance favours none of them.
    orders = [random.permutation(len(rows)) for _ in range(_SHUFFLES)]
    kept, most = names, max(_FEWEST_COLUMNS, affordable // len(rows))
    while len(kept) > most:
        blocks = [kept[at::_BLOCKS] for at in range(min(_BLOCKS, len(kept)))]
        # A shuffle of its own, or the columns that it favours would be measured too high.
        order = [random.permutation(len(rows))]
        blocks.sort(key=lambda block: -errors(block, order)[0])
        kept = [name for block in blocks for name in block][: max(most, math.ceil(len(kept) / 3))]
    rises = np.array([errors([name], orders) for name in kept]) - errors([], orders)
    table = pd.DataFrame(
        {"column": kept, "importance": rises.mean(axis=1), "spread": rises.std(axis=1, ddof=1)}
    )
    note = (
        f"Importance is given for {len(kept):,} of {len(names):,} columns: those that mattered "
        "most when blocks of columns were shuffled."
    )
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return table, [note] * (len(kept) < len(names))


def _shuffled(x: Any, columns: list, orders: list[np.ndarray]) -> Any:
    """Returns a copy of the rows for each order, in which these columns alone follow it."""
    own, order = np.tile(np.arange(len(x)), len(orders)), np.concatenate(orders)
    copies = take(x, own)
    if isinstance(x, pd.DataFrame):
        for name in columns:
            copies[name] = x[name].array[order]
    else:
        copies[:, columns] = x[:, columns][order]
    return copies
