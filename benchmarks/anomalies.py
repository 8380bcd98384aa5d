"""Scores anomalies with the default unsupervised model, beside scikit-learn's IsolationForest.

Both are trained on normal rows only: nine of MNIST's digits, or the benign breast-cancer rows.

    python benchmarks/anomalies.py [mnist] [cancer]
"""

import argparse
from collections.abc import Iterator

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

import keras_dbn as kd
from keras_dbn import pipeline
from keras_dbn_settings import Settings

Case = tuple[str, np.ndarray, np.ndarray, np.ndarray]  # Name, training rows, test rows, truth.


def mnist() -> Iterator[Case]:
    data = kd.data.load("mnist")
    for digit in (0, 4, 9):
        yield f"MNIST without {digit}", data.x[data.y != digit], data.test.x, data.test.y == digit


def cancer() -> Iterator[Case]:
    x, is_benign = load_breast_cancer(return_X_y=True)
    for seed in range(5):
        train, normal = train_test_split(x[is_benign == 1], test_size=0.3, random_state=seed)
        test = np.concatenate([normal, x[is_benign == 0]])
        yield f"breast cancer, split {seed}", train, test, np.arange(len(test)) >= len(normal)


def main() -> None:
    groups = {"mnist": mnist, "cancer": cancer}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="+", choices=groups)
    print(
        "| Normal rows | ROC area | IsolationForest | False alarms, for 0.05 |\n" + "|---" * 4 + "|"
    )
    for group in parser.parse_args().groups:
        rows = []
        for name, train, test, is_anomaly in groups[group]():
            fitted = pipeline.fit(pipeline.prepare(train, None, Settings())).fitted
            outputs = fitted.outputs(test, keep=["anomaly_score", "is_anomaly"])
            forest = IsolationForest(random_state=0).fit(train.reshape(len(train), -1))
            scores = (outputs["anomaly_score"], -forest.score_samples(test.reshape(len(test), -1)))
            areas = [roc_auc_score(is_anomaly, score) for score in scores]
            rows.append([*areas, outputs["is_anomaly"][~is_anomaly].mean()])
            print(f"| {name} |", *(f"{value:.3f} |" for value in rows[-1]))
        print("| Mean |", *(f"{value:.3f} |" for value in np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
