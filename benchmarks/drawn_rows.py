"""Draws rows from a model of each of ten tables, beside the adversarial random forest of `arfpy`.

Both learn from one half of a table, and draw as many rows as the other half has.

- Told apart: the cross-validated ROC area of boosted trees that tell them from that other half.
- Impossible: cells outside a column's bounds, fractions among whole numbers, and new categories.
- Nearer training: the share whose nearest real row is in the first half. Ties count half.
- Usefulness: the accuracy or R2, on the other half, of boosted trees that learn the last column
  from drawn rows, over that of trees that learn from the first half.

    pip install arfpy
    python benchmarks/drawn_rows.py FOLDER
"""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import StratifiedKFold, cross_val_score
from ten_tables import CLASSIFIED, parser_for, shuffled, whole_columns

from keras_dbn import pipeline
from keras_dbn.pipeline.drawing_machine import train_drawing
from keras_dbn.pipeline.drawn_check import share_nearer_training
from keras_dbn.pipeline.fitted import FittedModel
from keras_dbn.tasks.drawing import DRAWING
from keras_dbn_settings import Settings


def ours(train: pd.DataFrame, count: int) -> pd.DataFrame:
    """Trains, of an unsupervised run's machines, only the one that draws."""
    problem = pipeline.prepare(train, None, Settings(task="unsupervised"))
    machines = {DRAWING: train_drawing(problem, pipeline.Context())}
    model = FittedModel(problem.task, problem.encoder, None, None, machines=machines)
    return model.sample(count, seed=0)


def arf(train: pd.DataFrame, count: int) -> pd.DataFrame:
    """Its numbers are rounded to the decimals of their columns."""
    from arfpy.arf import arf as Forest

    np.in1d = np.isin  # arfpy needs this name, which NumPy has dropped.
    np.random.seed(0)
    train = train.add_prefix("_")  # arfpy has columns of its own, such as `cnt`.
    numbers = train.select_dtypes("number")
    texts = train.drop(columns=numbers.columns).astype("category")
    forest = Forest(pd.concat([numbers, texts], axis=1), verbose=False)
    forest.forde()
    # `forge` reads this by position and by name, which pandas no longer allows.
    forest.factor_cols = pd.concat([forest.factor_cols, forest.factor_cols.reset_index(drop=True)])
    decimals = {
        name: next((n for n in range(12) if column.round(n).equals(column)), 12)
        for name, column in numbers.items()
    }
    drawn = forest.forge(count).astype(dict.fromkeys(numbers, float)).round(decimals)
    return drawn.rename(columns=lambda name: name[1:])


METHODS = {"ours": ours, "arf": arf}


def halves(table: pd.DataFrame, most_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Copies are dropped, since they would lie on both sides. `arfpy` takes no gaps."""
    table = table.fillna(table.mode().iloc[0]).drop_duplicates()
    count = min(most_rows, len(table) // 2)
    return table[:count].reset_index(drop=True), table[count : 2 * count]


def measured(method: str, name: str, train: pd.DataFrame, held: pd.DataFrame) -> list[float]:
    started = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        drawn = METHODS[method](train, len(held)).reindex(columns=train.columns)
    seconds = time.process_time() - started

    numbers, whole = train.select_dtypes("number").columns, whole_columns(train)
    texts = train.columns.difference(numbers)
    impossible = (drawn[numbers] < train[numbers].min()) | (drawn[numbers] > train[numbers].max())
    impossible[whole] |= drawn[whole] % 1 > 0
    new = sum((~drawn[each].dropna().isin(train[each])).sum() for each in texts)

    rows = pd.concat([train, held, drawn]).astype(dict.fromkeys(texts, "category"))
    train, held, drawn = (rows[at : at + len(held)] for at in range(0, len(rows), len(held)))
    is_drawn, folds = np.repeat([0, 1], len(held)), StratifiedKFold(3)
    judge = HistGradientBoostingClassifier(random_state=0)
    told = cross_val_score(judge, rows[len(held) :], is_drawn, cv=folds, scoring="roc_auc").mean()

    scaled = (rows[numbers] - train[numbers].mean()) / train[numbers].std()
    groups = [pd.get_dummies(rows[each], dtype=float) for each in texts]
    nearer = share_nearer_training(*np.split(np.hstack([scaled, *groups]), 3))

    def score(taught: pd.DataFrame) -> float:
        kind = (
            HistGradientBoostingClassifier if name in CLASSIFIED else HistGradientBoostingRegressor
        )
        taught = taught.dropna(subset=taught.columns[-1])
        model = kind(random_state=0).fit(taught.iloc[:, :-1], taught.iloc[:, -1].to_numpy())
        return model.score(held.iloc[:, :-1], held.iloc[:, -1].to_numpy())

    return [told, impossible.sum(axis=None) + new, nearer, score(drawn) / score(train), seconds]


def main() -> None:
    parser = parser_for(__doc__, most_rows=2000)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    args = parser.parse_args()
    forms = {"Told apart": ".3f", "Impossible": ".0f", "Nearer training": ".3f"}
    forms |= {"Usefulness": ".3f", "CPU seconds": ".0f"}
    titles = [f"{what}: {who}" for what in forms for who in args.methods]
    print("| Table | " + " | ".join(titles) + " |\n" + "|---" * (len(titles) + 1) + "|")

    def show(name: str, figures: np.ndarray) -> None:
        by_measure = zip(forms.values(), figures, strict=True)
        cells = [format(each, form) for form, row in by_measure for each in row]
        print(f"| {name} | " + " | ".join(cells) + " |", flush=True)

    found = []
    for name in args.tables:
        parts = halves(shuffled(args.folder, name, args.seed), args.most_rows)
        found.append(np.transpose([measured(method, name, *parts) for method in args.methods]))
        show(name, found[-1])
    show("Mean", np.mean(found, axis=0))


if __name__ == "__main__":
    main()
