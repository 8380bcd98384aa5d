"""Times an export's signature beside plain Keras's export and the matrix products alone.

Ours takes raw values. Keras's `model.export` holds the same network, but is handed rows that are
already encoded. The products run in NumPy. The sides take turns in one process, and each figure is
the median call. Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE if they are set: they slow NumPy.

    python benchmarks/serving.py [--rounds 3]
"""

import argparse
import functools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf

import keras_dbn as kd
from keras_dbn.pipeline.visible import encode
from keras_dbn.sklearn import DBNClassifier

BATCHES = (1, 1000)
ROWS = max(BATCHES)
TURN_SECONDS = 0.1

Side = Callable[[int], Callable[[], object]]
"""Given a batch size, returns the call to time."""


def served(path: Path, inputs: dict[str, Any]) -> Side:
    signature = tf.saved_model.load(str(path)).signatures["serving_default"]
    return lambda batch: functools.partial(
        signature, **{key: tf.constant(values[:batch]) for key, values in inputs.items()}
    )


def products(shapes: list[tuple[int, int]]) -> Side:
    def of(batch: int) -> Callable[[], object]:
        pairs = [(np.ones((batch, shape[0]), "f4"), np.ones(shape, "f4")) for shape in shapes]
        return lambda: [rows @ kernel for rows, kernel in pairs]

    return of


def classifier(x: Any, hidden_units: list[int], folder: Path) -> list[Side | None]:
    # The time does not depend on the weights, so they stay untrained.
    untrained = DBNClassifier(hidden_units, pretrain_epochs=0, finetune_epochs=0, random_state=0)
    estimator = untrained.fit(x, np.arange(len(x)) % 10)
    network, encoder = estimator.model_, estimator.fitted_.encoder
    inputs = encoder.inputs(encoder.read(x))
    network.export(folder / "keras", verbose=False)
    return [
        served(kd.export_saved_model(estimator, folder), inputs),
        served(folder / "keras", {network.inputs[0].name: encode(encoder, inputs)}),
        products([weight.shape for weight in network.weights if weight.ndim == 2]),
    ]


def images(random: np.random.Generator, folder: Path) -> list[Side | None]:
    return classifier(random.integers(0, 256, (ROWS, 28, 28), np.uint8), [500, 200, 50], folder)


def table(random: np.random.Generator, folder: Path) -> list[Side | None]:
    columns = {f"number_{at}": random.normal(size=ROWS) for at in range(20)}
    for size in range(2, 29, 3):
        columns[f"text_{size}"] = [f"kind {code}" for code in random.integers(size, size=ROWS)]
    columns["day"] = np.datetime64("2020-01-01") + random.integers(1000, size=ROWS)
    return classifier(pd.DataFrame(columns), [200, 100], folder)


def recommender(random: np.random.Generator, folder: Path) -> list[Side | None]:
    items = random.integers(2000, size=(ROWS, 50))
    ratings = random.integers(1, 6, items.shape).astype("float32")
    users = np.arange(ROWS).repeat(items.shape[1])
    model = kd.RBMRecommender(hidden_units=200, epochs=1, seed=0)
    model.fit(users, items.ravel(), ratings.ravel())
    inputs = {"item_ids": items.astype(str), "ratings": ratings}
    machines = model.fitted.machines
    shapes = [machines[stage].rbm.kernel.shape for stage in ("interactions", "user_ratings")]
    return [
        served(kd.export_saved_model(model, folder), inputs),
        None,
        products([*shapes, *(shape[::-1] for shape in shapes)]),
    ]


MODELS = {
    "28x28 images, 500-200-50": images,
    "20 numbers, 9 categories and a date, 200-100": table,
    "Top 10 of 2,000 rated items, 200": recommender,
}


def turn(call: Callable[[], object]) -> list[float]:
    """Returns the seconds of each call in one turn."""
    time.sleep(0.1)  # OpenBLAS's threads spin for a while after their last product.
    call()
    ends = [time.perf_counter()]
    while ends[-1] - ends[0] < TURN_SECONDS:
        call()
        ends.append(time.perf_counter())
    return list(np.diff(ends))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print("| Model | Batch | Ours | Plain Keras, encoded rows | Products alone |")
    print("|---" * 5 + "|")
    for name, make in MODELS.items():
        with tempfile.TemporaryDirectory() as folder:
            sides = make(np.random.default_rng(0), Path(folder))
        for batch in BATCHES:
            calls = [side and side(batch) for side in sides]
            rounds = [[turn(call) if call else [] for call in calls] for _ in range(args.rounds)]
            times = (np.concatenate(turns) for turns in zip(*rounds, strict=True))
            cells = (
                f"{1000 * statistics.median(each):.3g} ms" if len(each) else "" for each in times
            )
            print(f"| {name} | {batch:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
