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
_CALL_CELLS = 2**21

Trial = tuple[set, np.ndarray]  # The columns to shuffle, and the order of rows that they take.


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

    def errors(trials: list[Trial]) -> np.ndarray:
        # Several trials at a time, since each call to the model has a cost for every column.
        size, found = max(1, _CALL_CELLS // x.size), list[float]()
        for batch in (trials[at : at + size] for at in range(0, len(trials), size)):
            answers = fitted.answers(_shuffled(x, batch), keep=[task.answer])[task.answer]
            found += [task.error(fitted.targets, part, y) for part in np.split(answers, len(batch))]
        return np.array(found)

    kept, most = names, max(_FEWEST_COLUMNS, affordable // len(rows))
    while len(kept) > most:
        blocks = [kept[at::_BLOCKS] for at in range(min(_BLOCKS, len(kept)))]
        order = random.permutation(len(rows))
        ranks = np.argsort(-errors([({*block}, order) for block in blocks]), kind="stable")
        kept = [name for at in ranks for name in blocks[at]][: max(most, math.ceil(len(kept) / 3))]
    # All columns get the same shuffles, so that chance favours none of them.
    orders = [random.permutation(len(rows)) for _ in range(_SHUFFLES)]
    trials: list[Trial] = [({name}, order) for name in kept for order in orders]
    rises = errors(trials).reshape(-1, _SHUFFLES) - errors([(set(), orders[0])])
    table = pd.DataFrame(
        {"column": kept, "importance": rises.mean(axis=1), "spread": rises.std(axis=1, ddof=1)}
    )
    note = (
        f"Importance is given for {len(kept):,} of {len(names):,} columns: those that mattered "
        "most when blocks of columns were shuffled."
    )
    table = table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)
    return table, [note] * (len(kept) < len(names))


def _shuffled(x: Any, trials: list[Trial]) -> Any:
    """Returns a copy of the rows for each trial, one below another."""
    own = np.arange(len(x))
    copies = take(x, np.tile(own, len(trials)))
    for name in {name for columns, _ in trials for name in columns}:
        rows = np.concatenate([order if name in columns else own for columns, order in trials])
        if isinstance(x, pd.DataFrame):
            copies[name] = x[name].array[rows]
        else:
            copies[:, name] = x[rows, name]
    return copies
