"""Scores the default settings on tables, beside what a user would otherwise pick.

Every model gets the same seeded splits, which keep copies of a row on one side, and its own
defaults. CatBoost gets the columns as they are. The linear model and the MLP get standardised
numbers, one-hot categories and mean-filled gaps.

    pip install catboost
    python benchmarks/tables.py FOLDER large small few_labels growth imbalance
"""

import argparse
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.special
import scipy.stats
from sklearn import datasets, metrics
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import keras_dbn as kd
from keras_dbn.sklearn import DBNClassifier, DBNRegressor

# The file, its target, whether that holds classes, and the columns to leave out.
LARGE = {
    "income": ("income.csv.gz", "income >50K", True, []),
    "employee": ("employee.csv.gz", "left", True, []),
    "telescope": ("telescope.csv.gz", "Class", True, []),
    "phoneme": ("phoneme.csv.gz", -1, True, []),
    "satellite": ("satellite.csv.gz", -1, True, []),
    "bike": ("bike.csv.gz", "cnt", False, ["instant", "dteday"]),
    "diamond": ("diamond.csv.gz", "Price", False, []),
    "concrete": ("concrete.csv.gz", -1, False, []),
    "house": ("house.csv.gz", "SalePrice", False, ["Id"]),
    "insurance": ("insurance.csv.gz", "charges", False, []),
}
SMALL = {
    "penguins": ("penguins.csv", "species", True, []),
    "sonar": ("sonar.csv", -1, True, []),
    "red wine": ("winequality-red.csv", "quality", False, []),
}
BUNDLED = {
    "iris": (datasets.load_iris, True),
    "wine": (datasets.load_wine, True),
    "breast cancer": (datasets.load_breast_cancer, True),
    "diabetes": (datasets.load_diabetes, False),
}


class Table(NamedTuple):
    x: pd.DataFrame
    y: np.ndarray
    has_classes: bool

    def rows(self, rows: np.ndarray) -> "Table":
        return Table(self.x.iloc[rows], self.y[rows], self.has_classes)

    def splits(self, seeds: list[int]) -> Iterator[tuple[int, "Table", "Table"]]:
        for seed in seeds:
            kept, held, _ = kd.data.split_rows(
                self.x, self.y, 0.25, how="random", stratify=self.has_classes, seed=seed
            )
            yield seed, self.rows(kept), self.rows(held)


def tables(folder: Path, files: dict) -> Iterator[tuple[str, Table]]:
    for name, (file, target, has_classes, unused) in files.items():
        examples = kd.data.load(folder / file, target=target)
        y = pd.factorize(examples.y)[0] if has_classes else examples.y / examples.y.std()
        yield name, Table(examples.x.drop(columns=unused), y, has_classes)


def generated(x: np.ndarray, y: np.ndarray, has_classes: bool) -> Table:
    return Table(pd.DataFrame(x).add_prefix("x"), y if has_classes else y / y.std(), has_classes)


def ours(table: Table, seed: int, **arguments: Any) -> Any:
    kind = DBNClassifier if table.has_classes else DBNRegressor
    return kind(random_state=seed, **arguments).fit(table.x, table.y)


def with_text_filled(x: pd.DataFrame) -> pd.DataFrame:
    return x.fillna(dict.fromkeys(x.select_dtypes(exclude="number"), "gap"))


def catboost(table: Table, seed: int) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if table.has_classes else CatBoostRegressor
    text = list(table.x.select_dtypes(exclude="number"))
    model = kind(random_seed=seed, verbose=0, allow_writing_files=False, cat_features=text)
    return model.fit(with_text_filled(table.x), table.y)


def scaled(model: Any, table: Table) -> Any:
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(columns, model).fit(table.x, table.y)


def loss(model: Any, test: Table) -> float:
    """Returns the log loss, or the RMSE over the target's spread."""
    x = test.x if hasattr(model, "fitted_") else with_text_filled(test.x)
    if test.has_classes:
        return metrics.log_loss(test.y, model.predict_proba(x), labels=model.classes_)
    return metrics.root_mean_squared_error(test.y, model.predict(x))


def timed(fit: Any, *arguments: Any) -> tuple[Any, float]:
    started = time.perf_counter()
    return fit(*arguments), time.perf_counter() - started


def print_row(*cells: Any) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|")


def large(folder: Path, seeds: list[int]) -> None:
    def measured(name: str, table: Table) -> np.ndarray:
        found = []
        for seed, train, test in table.splits(seeds):
            (model, seconds), (rival, theirs) = (
                timed(fit, train, seed) for fit in (ours, catboost)
            )
            answers = model.fitted_.outputs(test.x)
            inside = (answers.get("lower", 0) <= test.y) & (test.y <= answers.get("upper", 0))
            found.append([loss(model, test), loss(rival, test), seconds, theirs, inside.mean()])
        mine, other, seconds, theirs, inside = means = np.mean(found, axis=0)
        covered = "" if table.has_classes else f"{inside:.1%}"
        print_row(name, mine, other, mine / other, f"{seconds:.1f}", f"{theirs:.1f}", covered)
        return means

    print_head("Table", "Ours", "CatBoost", "Ratio", "Our seconds", "CatBoost's", "In the interval")
    mine, other, seconds, theirs, _ = np.transpose([measured(*t) for t in tables(folder, LARGE)])
    ratio = scipy.stats.gmean(mine / other)
    print_row("All ten", "", "", ratio, f"{seconds.sum():.1f}", f"{theirs.sum():.1f}", "")
    smooth = datasets.make_friedman1(4000, noise=0.5, random_state=0)
    measured("Friedman 1, generated", generated(*smooth, has_classes=False))


def small(folder: Path, seeds: list[int]) -> None:
    found = dict(tables(folder, SMALL))
    for name, (load, has_classes) in BUNDLED.items():
        found[name] = generated(*load(return_X_y=True), has_classes)
    random = np.random.default_rng(0)
    for name in ("breast cancer", "diabetes"):
        x, y, has_classes = found[name].rows(random.permutation(len(found[name].y))[:400])
        found[f"{name}, 25% gaps"] = Table(x.mask(random.random(x.shape) < 0.25), y, has_classes)
    print_head("Table", "Ours", "Linear", "MLP", "Ours minus the better")
    margins = []
    for name, table in found.items():
        scores = []
        for seed, train, test in table.splits(seeds):
            if table.has_classes:
                rivals = [LogisticRegression(max_iter=1000), MLPClassifier(random_state=seed)]
            else:
                train, test = (each._replace(y=each.y - train.y.mean()) for each in (train, test))
                rivals = [Ridge(), MLPRegressor(random_state=seed)]
            models = [ours(train, seed), *(scaled(rival, train) for rival in rivals)]
            scores.append([model.score(test.x, test.y) for model in models])
        mine, *others = np.mean(scores, axis=0)
        margins.append(mine - max(others))
        print_row(name + " (R2)" * (not table.has_classes), mine, *others, f"{margins[-1]:+.3f}")
    print_row("Mean", "", "", "", f"{np.mean(margins):+.3f}")


def few_labels(folder: Path, seeds: list[int]) -> None:
    """Both of our models see all the training rows' inputs, and CatBoost the labelled rows."""
    print_head("Table", "CatBoost's loss", "Ratio with pretraining", "Without")
    ratios = []
    for name, table in tables(folder, LARGE):
        losses = []
        for seed, train, test in table.splits(seeds):
            known = np.random.default_rng(seed).permutation(len(train.y))[:200]
            y = np.where(np.isin(np.arange(len(train.y)), known), train.y, np.nan)
            both = [ours(train._replace(y=y), seed, pretrain_epochs=each) for each in (None, 0)]
            losses.append([loss(m, test) for m in (catboost(train.rows(known), seed), *both)])
        theirs, *mine = np.mean(losses, axis=0)
        ratios.append(mine / theirs)
        print_row(name, theirs, *ratios[-1])
    print_row("All ten", "", *scipy.stats.gmean(ratios))


def peak_megabytes() -> float:
    """Reads Linux's figure, since `getrusage` inherits the parent process's peak."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def one_size(rows: int) -> None:
    table = generated(
        *datasets.make_classification(rows, 20, n_informative=10, random_state=0), True
    )
    before = peak_megabytes()
    _, seconds = timed(ours, table, 0)
    added = peak_megabytes() - before
    print_row(f"{rows:,}", f"{seconds:.1f}", f"{added:,.0f}")


def growth(folder: Path, seeds: list[int]) -> None:
    print_head("Rows of 20 numbers", "Seconds", "Added peak memory, MB")
    for rows in (20_000, 60_000, 200_000):
        sys.stdout.flush()
        subprocess.run([sys.executable, __file__, str(folder), f"--rows={rows}"], check=True)


def imbalance(folder: Path, seeds: list[int]) -> None:
    """The calibration error is how far the mean probability is from the share, by tenths."""
    random = np.random.default_rng(0)
    x = random.normal(size=(60_000, 10))
    risk = scipy.special.expit(1.5 * x[:, 0] + x[:, 1] * x[:, 2] - 6.2)
    table = generated(x, (random.random(len(x)) < risk).astype(int), has_classes=True)
    train, test = table.rows(np.arange(15_000)), table.rows(np.arange(15_000, len(x)))
    print_head("`class_weight`", "Mean probability", "Positives", "Calibration error", "Recall")
    for weight in (None, "balanced"):
        said = ours(train, seeds[0], class_weight=weight).predict_proba(test.x)[:, 1]
        bins = pd.Series(said - test.y).groupby(pd.qcut(said, 10, duplicates="drop"))
        shares = (f"{each:.2%}" for each in (said.mean(), test.y.mean(), bins.mean().abs().mean()))
        print_row(weight, *shares, metrics.recall_score(test.y, said > 0.5))


def main() -> None:
    parts = {each.__name__: each for each in (large, small, few_labels, growth, imbalance)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", help=f"Some of {', '.join(parts)}; all by default.")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rows", type=int, help="Only time one generated table of this size.")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    if args.rows:
        return one_size(args.rows)
    for name in args.parts or parts:
        parts[name](args.folder, args.seeds)


if __name__ == "__main__":
    main()
