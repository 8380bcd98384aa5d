"""Scores anomalies with the defaults, beside the fifth neighbour and IsolationForest.

    python benchmarks/anomalies.py sets FOLDER [--only NAME ...] [--contamination 0.03]
    python benchmarks/anomalies.py reasons FILE ...
    python benchmarks/anomalies.py mnist

FOLDER holds .npz files with `x_train` (normal rows), `x_test` and `y_test` (1 for an anomaly).
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

import keras_dbn as kd
from keras_dbn.sklearn import DBNOutlierDetector

Case = tuple[str, np.ndarray, np.ndarray, np.ndarray]  # Name, training rows, test rows, truth.
FAULTS = ("4 deviations off", "At the far end", "Another category")


def mnist() -> Iterator[Case]:
    data = kd.data.load("mnist")
    for digit in (0, 4, 9):
        yield f"MNIST without {digit}", data.x[data.y != digit], data.test.x, data.test.y == digit


def stored_set(path: Path, contamination: float) -> Case:
    """Moves anomalies, at most half of them, from the test rows to the training rows."""
    with np.load(path) as file:
        train, test, truth = file["x_train"], file["x_test"], file["y_test"] == 1
    random = np.random.default_rng(0)
    count = min(truth.sum() // 2, round(contamination * len(train)))
    moved = random.permutation(np.flatnonzero(truth))[:count]
    train = np.insert(train, random.integers(len(train), size=count), test[moved], axis=0)
    return path.stem, train, np.delete(test, moved, axis=0), np.delete(truth, moved)


def measured(train: np.ndarray, test: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    started = time.process_time()
    detector = DBNOutlierDetector(random_state=0).fit(train)
    ours, seconds = -detector.decision_function(test), time.process_time() - started
    is_image = train.ndim > 2
    train, test = (rows.reshape(len(rows), -1).astype("float32") for rows in (train, test))
    scale = StandardScaler(with_std=not is_image).fit(train).transform
    distances, _ = NearestNeighbors(n_neighbors=5).fit(scale(train)).kneighbors(scale(test))
    forest = IsolationForest(random_state=0).fit(train)
    return {
        "ROC area": roc_auc_score(truth, ours),
        "Fifth neighbour": roc_auc_score(truth, distances[:, -1]),
        "IsolationForest": roc_auc_score(truth, -forest.score_samples(test)),
        "False alarms, for 0.05": (ours[~truth] > 0).mean(),
        "CPU seconds": seconds,
    }


def named_share(path: Path) -> dict[str, float]:
    """Spoils one cell of each held-out row, and counts how often its column is the reason."""
    table = pd.read_csv(path, header=None, nrows=1)
    has_header = all(isinstance(cell, str) for cell in table.iloc[0])
    table = pd.read_csv(path, header=0 if has_header else None).rename(columns=str)
    table = table.sample(frac=1, random_state=0)
    train, test = table[: len(table) * 3 // 4], table[len(table) * 3 // 4 :][:1000]
    fitted = DBNOutlierDetector(random_state=0).fit(train).fitted_
    random, numbers = np.random.default_rng(0), train.select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() > 2]
    chosen = random.choice(fitted.encoder.value_names, len(test))
    is_number, hits = np.isin(chosen, numbers.columns), []
    for is_shifted in (True, False):
        spoiled = test.astype(dict.fromkeys(numbers, float))
        for name in np.unique(chosen):
            cells, known = test.loc[chosen == name, name], train[name].dropna()
            if name not in numbers:
                values = [random.choice(known[known != cell].unique()) for cell in cells]
            elif is_shifted:
                values = cells.fillna(known.mean())
                values += 4 * known.std() * random.choice([-1, 1], len(cells))
            else:
                values = np.where(cells > known.median(), known.min(), known.max())
            spoiled.loc[chosen == name, name] = values
        hits.append(fitted.outputs(spoiled, keep=["anomaly_reason"])["anomaly_reason"] == chosen)
    by_fault = [hits[0][is_number], hits[1][is_number], hits[0][~is_number]]
    found = {fault: pd.Series(each).mean() for fault, each in zip(FAULTS, by_fault, strict=True)}
    return found | {"Any column": hits[0].mean()}


def report(results: Iterator[tuple[str, dict[str, float]]]) -> None:
    rows = {}
    for name, figures in results:
        if not rows:
            print("| Data |", *(f"{title} |" for title in figures))
            print("|---" * (1 + len(figures)) + "|")
        rows[name] = figures
        print(f"| {name} |", *(f"{value:.3f} |" for value in figures.values()), flush=True)
    print("| Mean |", *(f"{value:.3f} |" for value in pd.DataFrame(rows).mean(axis=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=["sets", "reasons", "mnist"])
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--only", nargs="+", help="The sets' names.")
    parser.add_argument("--contamination", type=float, default=0.0)
    flags = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    if flags.kind == "reasons":
        report((path.name.split(".")[0], named_share(path)) for path in flags.paths)
        return
    paths = sorted(file for folder in flags.paths for file in folder.glob("*.npz"))
    wanted = [path for path in paths if not flags.only or path.stem in flags.only]
    cases = (stored_set(path, flags.contamination) for path in wanted)
    results = (
        (name, measured(*case)) for name, *case in (mnist() if flags.kind == "mnist" else cases)
    )
    report(results)


if __name__ == "__main__":
    main()
