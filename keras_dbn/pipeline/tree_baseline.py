"""The baseline `trees`: scikit-learn's histogram boosting on the user's own columns."""

from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from keras_dbn.pipeline.own_columns import own_columns
from keras_dbn.pipeline.problem import Problem
from keras_dbn.pipeline.visible import take
from keras_dbn.tasks import Supervised

# Boosting takes time in step with outputs x columns x rows. Each tree has costs of its own
# besides, which are worth about so many more columns and rows.
_MOST_WORK = 50_000_000
_TREE_COLUMNS = 20
_TREE_ROWS = 10_000
_MOST_CATEGORIES = 254  # scikit-learn takes 255, and the rarer ones share the last.
_CHUNK_CELLS = 2**22


def tree_outputs(problem: Problem, x: Any) -> tuple[np.ndarray | None, list[str]]:
    """Fits to the labelled rows. Returns outputs like a network's for the rows `x`, and a note.

    The outputs are None where trees do not apply, or would take too long.
    """
    task, names = problem.task, own_columns(problem.encoder, problem.x)
    if not (isinstance(task, Supervised) and names):
        return None, []
    known = np.union1d(problem.labelled, problem.validation)
    outputs = task.trees_per_round(problem.targets)
    affordable = _MOST_WORK // (outputs * (len(names) + _TREE_COLUMNS)) - _TREE_ROWS
    if affordable < min(len(known), _TREE_ROWS):
        size = f"{len(names):,} columns" + f" and {outputs:,} outputs" * (outputs > 1)
        return None, [f"Boosted trees are not among the baselines: {size} would take too long."]
    rows = np.sort(np.random.default_rng(problem.settings.seed).permutation(known)[:affordable])
    table = _table(problem.x, rows, names)
    texts = (name for name, dtype in table.dtypes.items() if dtype.kind == "O")
    categories = {name: table[name].value_counts().index[:_MOST_CATEGORIES] for name in texts}
    numbers = _as_numbers(table, categories)
    # scikit-learn cannot bin a column that is all gaps.
    used = numbers.columns[numbers.notna().any()]
    if used.empty:
        return None, []
    options = {
        "categorical_features": used.isin(categories),
        "random_state": problem.settings.seed,
    }
    chunks = np.array_split(np.arange(x.shape[0]), 1 + x.shape[0] * len(names) // _CHUNK_CELLS)
    # OpenMP's threads spin while they wait, which on a busy machine takes many times as long.
    with threadpool_limits(1):
        predict = task.trees(problem.targets, numbers[used].to_numpy(), problem.y[rows], **options)
        parts = (_as_numbers(_table(x, chunk, names), categories) for chunk in chunks)
        answers = np.concatenate([predict(part[used].to_numpy()) for part in parts])
    note = f"To save time, the boosted trees learned from {len(rows):,} of {len(known):,} rows."
    return answers, [note] * (len(rows) < len(known))


def _table(x: Any, rows: np.ndarray, names: list) -> pd.DataFrame:
    part = take(x, rows)
    return part[names] if isinstance(part, pd.DataFrame) else pd.DataFrame(part)


def _as_numbers(table: pd.DataFrame, categories: dict[Any, pd.Index]) -> pd.DataFrame:
    """Numbers the categories, and adds the parts of each date that a user would. Gaps stay."""
    columns: dict[Any, Any] = {}
    for name, column in table.items():
        if name in categories:
            codes = categories[name].get_indexer(column)
            columns[name] = np.where(column.isna(), np.nan, codes % (_MOST_CATEGORIES + 1))
        elif column.dtype.kind == "M":
            columns[name] = (column - pd.Timestamp(0)).dt.total_seconds()
            for part in ("month", "weekday", "hour"):
                columns[name, part] = getattr(column.dt, part)
        else:
            columns[name] = column
    return pd.DataFrame(columns, dtype=float)
