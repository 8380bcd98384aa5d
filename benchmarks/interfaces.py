"""Times each command, and the estimators beside scikit-learn's, in seconds on the clock.

A command's time includes starting Python. The classifiers have their own defaults. The two RBMs
have equal settings, and their accuracy is that of a logistic regression on their features.

    python benchmarks/interfaces.py               # every part
    python benchmarks/interfaces.py help small    # some of them
"""

import argparse
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.datasets import load_digits, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import BernoulliRBM, MLPClassifier

from keras_dbn.sklearn import DBNClassifier, DBNTransformer

COMMANDS = {
    "help": ["train --help"],
    "predict": [
        "train",
        "predict --model=saved_models/digits --input=digits.npy --output=scored.csv",
    ],
    "sample": [
        "train --task=unsupervised --export_dir=generative",
        "sample --model=generative",
    ],
    "recommend": [
        "train --dataset=ratings.csv --task=recommend",
        "recommend --model=saved_models/ratings --user=1",
    ],
}
TABLES = {"small": (200, 21), "large": (20_000, 101)}
TEST_ROWS = 1000
RBM = {"batch_size": 100, "random_state": 0}


def write_inputs(folder: Path) -> None:
    """Writes the 1,797 digits, and about 10,000 ratings by 500 users of 200 films."""
    np.save(folder / "digits.npy", load_digits().images)
    generator = np.random.default_rng(0)
    user, film = np.nonzero(generator.random((500, 200)) < 0.1)
    rating = np.where(user % 4 == film % 4, 4, 2) + generator.integers(-1, 2, len(user))
    ratings = pd.DataFrame({"userId": user + 1, "movieId": film + 1, "rating": rating})
    ratings.to_csv(folder / "ratings.csv", index=False)


def time_commands(lines: list[str]) -> None:
    program = Path(sys.executable).with_name("keras-dbn")
    print("| Command | Seconds |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        for line in lines:
            started = time.perf_counter()
            subprocess.run(
                [program, *line.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL
            )
            print(f"| `keras-dbn {line}` | {time.perf_counter() - started:.1f} |")
    print()


def milliseconds(answer: Callable, x: np.ndarray) -> float:
    return 1000 * float(np.median(timeit.repeat(lambda: answer(x), number=1, repeat=51)))


def figures(model: BaseEstimator, x: np.ndarray, y: np.ndarray) -> str:
    """Fits on all but the last rows, and tests on those."""
    (x, test_x), (y, test_y) = (np.split(values, [-TEST_ROWS]) for values in (x, y))
    started = time.perf_counter()
    model.fit(x, y)
    seconds = time.perf_counter() - started
    if is_classifier(model):
        answer, accuracy = model.predict, model.score(test_x, test_y)
    else:
        answer = model.transform
        accuracy = LogisticRegression().fit(answer(x), y).score(answer(test_x), test_y)
    one, many = milliseconds(answer, test_x[:1]), milliseconds(answer, test_x)
    return f"{seconds:.2f} | {one:.2f} | {many:.2f} | {accuracy:.3f}"


def time_estimators(shapes: list[tuple[int, int]]) -> None:
    models = [
        DBNClassifier(random_state=0),
        MLPClassifier(random_state=0),
        DBNTransformer(
            [256],
            pretrain_epochs=10,
            pretrain_rate=0.05,
            pretrain_optimizer="sgd",
            pretrain_momentum=0.0,
            pretrain_schedule="constant",
            sampler="pcd",
            gibbs_steps=1,
            validation_rows=0,
            **RBM,
        ),
        BernoulliRBM(256, n_iter=10, learning_rate=0.05, **RBM),
    ]
    print("| Table | Estimator | Fit, s | 1 row, ms | 1,000 rows, ms | Test accuracy |")
    print("|---" * 6 + "|")
    for rows, columns in shapes:
        x, y = make_classification(
            rows + TEST_ROWS, columns, n_informative=columns // 3, n_classes=3, random_state=0
        )
        for model in models:
            # scikit-learn's RBM takes only bits.
            inputs = (x if is_classifier(model) else x > 0).astype("float32")
            with warnings.catch_warnings(category=ConvergenceWarning, action="ignore"):
                found = figures(clone(model), inputs, y)
            print(f"| {rows:,} x {columns} | `{type(model).__name__}` | {found} |")


def main() -> None:
    names = [*COMMANDS, *TABLES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(names)}; all by default")
    parts = parser.parse_args().parts or names
    if unknown := set(parts).difference(names):
        parser.error(f"the parts are {', '.join(names)}, not {', '.join(unknown)}")
    if lines := [line for part in parts for line in COMMANDS.get(part, [])]:
        time_commands(lines)
    if shapes := [TABLES[part] for part in parts if part in TABLES]:
        time_estimators(shapes)


if __name__ == "__main__":
    main()
