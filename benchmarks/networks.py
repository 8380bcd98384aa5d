"""Sets each `network`, with default settings, beside the DBN on the same test rows.

On images, an SVM that learned the training rows then names 100 rows that are drawn from each class.

    python benchmarks/networks.py digits
    python benchmarks/networks.py table.csv --target=class
"""

import argparse
import time

import numpy as np
from sklearn.svm import SVC

from keras_dbn import data, pipeline
from keras_dbn.runs.held_out import hold_out
from keras_dbn.tasks import Classify
from keras_dbn_settings import Settings

NETWORKS = ["dbn", "dbm", "up_down", "classification_rbm"]


def recognised(fitted: pipeline.FittedModel, x: np.ndarray, y: np.ndarray) -> float:
    judge = SVC().fit(x[:10_000].reshape(-1, x[0].size), y[:10_000])
    shares = []
    for seed, label in enumerate(fitted.targets.values):
        drawn = fitted.sample(100, given={"label": label}, seed=seed)
        shares.append(np.mean(judge.predict(drawn.reshape(100, -1)) == label))
    return float(np.mean(shares))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--target")
    parser.add_argument("--networks", nargs="+", default=NETWORKS, choices=NETWORKS)
    arguments = parser.parse_args()
    examples = data.load(arguments.dataset, target=arguments.target and [arguments.target])
    x, y, rows = examples.x, examples.y, np.arange(len(examples.y))
    if examples.test:
        test_x, test_y = examples.test.x, examples.test.y
    else:
        rows, held, _ = hold_out(Classify(), examples, Settings(), None)
        test_x, test_y = x.take(held, axis=0), y[held]

    print("| Network | Test accuracy | CPU seconds | Drawn rows recognised |\n|---|---|---|---|")
    for network in arguments.networks:
        started, settings = time.process_time(), Settings(task="classify", network=network)
        problem = pipeline.prepare(x, y, settings, rows=rows, columns=examples.columns)
        fitted = pipeline.fit(problem).fitted
        seconds, accuracy = time.process_time() - started, np.mean(fitted.predict(test_x) == test_y)
        can_draw = fitted.machines and fitted.encoder.image_shape
        drawn = f"{recognised(fitted, x[rows], y[rows]):.1%}" if can_draw else ""
        print(f"| `{network}` | {accuracy:.1%} | {seconds:.0f} | {drawn} |", flush=True)


if __name__ == "__main__":
    main()
