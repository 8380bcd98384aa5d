"""Hides a fifth of the cells of ten tables, and fills them beside MissForest and `KNNImputer`.

RMSE is over the hidden numbers, in their columns' standard deviations; accuracy is over the hidden
categories. The rivals' fills are rounded in columns of whole numbers. Seconds are CPU seconds.

    python benchmarks/gaps.py FOLDER
    python benchmarks/gaps.py FOLDER --most_rows=300 --rivals knn
"""

import time
import warnings

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer
from ten_tables import parser_for, shuffled, whole_columns

from keras_dbn.sklearn import DBNImputer

ROUNDS = 4
_FIRST_CODE = 1000  # Far above any standard score, so that the forest can tell a category.


class Forest(BaseEstimator):
    """100 extra trees, which classify a column of categories and regress any other."""

    def fit(self, x: np.ndarray, y: np.ndarray) -> "Forest":
        kind = ExtraTreesClassifier if y.min() >= _FIRST_CODE else ExtraTreesRegressor
        self.trees_ = kind(100, random_state=0).fit(x, y)
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.trees_.predict(x)


def miss_forest(numbers: pd.DataFrame, texts: pd.DataFrame) -> pd.DataFrame:
    texts = texts.astype("category")
    codes = {name: each.cat.codes.where(each.notna()) + _FIRST_CODE for name, each in texts.items()}
    imputer = IterativeImputer(Forest(), max_iter=ROUNDS, random_state=0)
    filled = imputer.set_output(transform="pandas").fit_transform(numbers.assign(**codes))
    for name, each in texts.items():
        filled[name] = each.cat.categories[(filled[name] - _FIRST_CODE).round().astype(int)]
    return filled


def knn(numbers: pd.DataFrame, texts: pd.DataFrame) -> pd.DataFrame:
    groups = {
        name: pd.get_dummies(each, dtype=float).where(each.notna(), axis=0)
        for name, each in texts.items()
    }
    columns = pd.concat({"": numbers, **groups}, axis=1)
    filled = pd.DataFrame(KNNImputer().fit_transform(columns.to_numpy()), columns=columns.columns)
    return filled[""].assign(**{name: filled[name].idxmax(axis=1) for name in groups})


RIVALS = {"missforest": miss_forest, "knn": knn}


def filled_by(method: str, table: pd.DataFrame) -> pd.DataFrame:
    if method == "ours":
        return DBNImputer(random_state=0).set_output(transform="pandas").fit_transform(table)
    table = table.dropna(axis=1, how="all")
    numbers = table.select_dtypes("number")
    mean, spread = numbers.mean(), numbers.std().replace(0, 1)
    filled = RIVALS[method]((numbers - mean) / spread, table.drop(columns=numbers.columns))
    filled[numbers.columns] = filled[numbers.columns] * spread + mean
    return filled.round(dict.fromkeys(whole_columns(table), 0))


def with_gaps(truth: pd.DataFrame, seed: int) -> pd.DataFrame:
    return truth.mask(np.random.default_rng(seed).random(truth.shape) < 0.2)


def errors(truth: pd.DataFrame, given: pd.DataFrame, filled: pd.DataFrame) -> list[float]:
    """Returns the RMSE and the accuracy."""
    hidden, filled = given.isna() & truth.notna(), filled.reindex(columns=truth.columns)
    numbers = truth.select_dtypes("number").columns
    texts = truth.columns.difference(numbers)
    scores = (filled[numbers].astype(float) - truth[numbers]) / truth[numbers].std()
    are_right = (filled[texts] == truth[texts]).to_numpy()[hidden[texts].to_numpy(bool)]
    rmse = np.sqrt(np.nanmean(scores.where(hidden[numbers]) ** 2))
    return [rmse, are_right.mean() if are_right.size else np.nan]


def measured(method: str, truth: pd.DataFrame, seed: int) -> list[float]:
    given, started = with_gaps(truth, seed), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        filled = filled_by(method, given)
    return [*errors(truth, given, filled), time.process_time() - started]


def main() -> None:
    parser = parser_for(__doc__, most_rows=2000)
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=RIVALS)
    args = parser.parse_args()
    methods, found = ["ours", *args.rivals], []
    titles = [f"{what}: {who}" for what in ("RMSE", "Accuracy", "Seconds") for who in methods]
    print("| Table | " + " | ".join(titles) + " |\n" + "|---" * (len(titles) + 1) + "|")

    def show(name: str, figures: np.ndarray) -> None:
        cells = [f"{each:.3f}" for each in figures[:2].flat] + [f"{s:.0f}" for s in figures[2]]
        print(f"| {name} | " + " | ".join(cells).replace("nan", "") + " |", flush=True)

    for name in args.tables:
        truth = shuffled(args.folder, name, args.seed)[: args.most_rows]
        found.append(np.transpose([measured(method, truth, args.seed) for method in methods]))
        show(name, found[-1])
    show("Mean", np.nanmean(found, axis=0))


if __name__ == "__main__":
    main()
