"""Scores the default settings on small tables, beside a linear model and scikit-learn's MLP.

Each score is the mean accuracy or R2 over seeded 80/20 splits, the same ones for every model. The
rivals get standardised numbers, one-hot categories and mean-filled gaps, and their own defaults.

    python benchmarks/tables.py FOLDER   # with penguins.csv, sonar.csv and winequality-red.csv
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import keras_dbn as kd
from keras_dbn import pipeline
from keras_dbn_settings import Settings

FILES = {
    "penguins": ("penguins.csv", "species", "classify"),
    "sonar": ("sonar.csv", -1, "classify"),
    "red wine": ("winequality-red.csv", "quality", "regress"),
}
BUNDLED = {
    "iris": (datasets.load_iris, "classify"),
    "wine": (datasets.load_wine, "classify"),
    "breast cancer": (datasets.load_breast_cancer, "classify"),
    "diabetes": (datasets.load_diabetes, "regress"),
}


def tables(folder: Path) -> dict[str, tuple[pd.DataFrame, np.ndarray, str]]:
    found = {}
    for name, (file, target, task) in FILES.items():
        examples = kd.data.load(folder / file, target=target)
        found[name] = (examples.x, examples.y, task)
    for name, (load, task) in BUNDLED.items():
        x, y = load(return_X_y=True, as_frame=True)
        found[name] = (x, y.to_numpy(), task)
    return found


def rival_answers(model: object, x: pd.DataFrame, y: np.ndarray, new: pd.DataFrame) -> np.ndarray:
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
        return make_pipeline(columns, model).fit(x, y).predict(new)


def scores(x: pd.DataFrame, y: np.ndarray, task: str, seed: int) -> list[float]:
    """Returns our score, the linear model's and the MLP's on one split."""
    classify = task == "classify"
    kept, held, _ = kd.data.split_rows(x, y, 0.2, stratify=classify, seed=seed)
    problem = pipeline.prepare(x, y, Settings(task=task, seed=seed), rows=kept)
    answers = [pipeline.fit(problem).fitted.predict(x, held)]
    linear = LogisticRegression(max_iter=1000) if classify else Ridge()
    network = (MLPClassifier if classify else MLPRegressor)(random_state=seed)
    for model in (linear, network):
        if classify:
            answers.append(rival_answers(model, x.iloc[kept], y[kept], x.iloc[held]))
        else:  # The MLP cannot reach a target that is not standardised.
            mean, spread = y[kept].mean(), y[kept].std()
            scaled = rival_answers(model, x.iloc[kept], (y[kept] - mean) / spread, x.iloc[held])
            answers.append(scaled * spread + mean)
    return [(accuracy_score if classify else r2_score)(y[held], answer) for answer in answers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    args = parser.parse_args()
    print("| Table | Ours | Linear | MLP | Ours minus the better | Seconds a split |")
    print("|---" * 6 + "|")
    margins = []
    for name, table in tables(args.folder).items():
        started = time.perf_counter()
        ours, linear, mlp = np.mean([scores(*table, seed) for seed in args.seeds], axis=0)
        seconds = (time.perf_counter() - started) / len(args.seeds)
        margins.append(ours - max(linear, mlp))
        print(
            f"| {name} | {ours:.3f} | {linear:.3f} | {mlp:.3f} |",
            f"{margins[-1]:+.3f} | {seconds:.1f} |",
        )
    print(f"| Mean | | | | {np.mean(margins):+.4f} | |")


if __name__ == "__main__":
    main()
