"""The test log-likelihood of the default unsupervised model on binary rows, beside two rivals.

    python benchmarks/densities.py FOLDER [--only NAME ...] [--steps 10000]

FOLDER holds .npz files with `x_train` and `x_test`. The rivals are independent columns, and
scikit-learn's BernoulliRBM with as many hidden units, measured by the same AIS.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.neural_network import BernoulliRBM

import keras_dbn as kd
from keras_dbn import pipeline
from keras_dbn_settings import Settings


def independent(train: np.ndarray, test: np.ndarray) -> float:
    on = (train.sum(axis=0) + 1) / (len(train) + 2)
    return float(np.log(np.where(test, on, 1 - on)).sum(axis=1).mean())


def scikit_learns(train: np.ndarray, units: int) -> kd.RBMLayer:
    theirs = BernoulliRBM(units, learning_rate=0.02, batch_size=32, n_iter=20, random_state=0)
    theirs.fit(train)
    rbm = kd.BernoulliRBM(units)
    rbm.build(train.shape)
    rbm.kernel.assign(theirs.components_.T)
    rbm.visible.bias.assign(theirs.intercept_visible_)
    rbm.hidden.bias.assign(theirs.intercept_hidden_)
    return rbm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", help="The sets' names.")
    parser.add_argument("--steps", type=int, default=10_000, help="AIS's temperatures.")
    flags = parser.parse_args()
    print("| Set | AIS | Reverse AIS | Their mean | `BernoulliRBM` | Independent | CPU seconds |")
    print("|---" * 7 + "|")
    for path in sorted(flags.folder.glob("*.npz")):
        if flags.only and path.stem not in flags.only:
            continue
        with np.load(path) as file:
            train, test = file["x_train"].astype("float32"), file["x_test"].astype("float32")
        started = time.process_time()
        dbn = pipeline.fit(pipeline.prepare(train, None, Settings()), jobs=()).fitted.dbn
        seconds = time.process_time() - started
        ours, theirs = (
            kd.log_likelihood(model, test, steps=flags.steps)
            for model in (dbn, scikit_learns(train, dbn.rbms[0].units))
        )
        means = [(each.value + each.reverse) / 2 for each in (ours, theirs)]
        figures = (
            f"{x:.2f} |" for x in (ours.value, ours.reverse, *means, independent(train, test))
        )
        print(f"| {path.stem} |", *figures, f"{seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
