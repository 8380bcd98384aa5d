"""Fits an estimator fifty times in one process, and prints the resident memory as it goes.

python benchmarks/estimator_memory.py folds      # wine at the defaults, in shuffled folds
python benchmarks/estimator_memory.py settings   # the same, with fifty different settings
python benchmarks/estimator_memory.py compiled   # a DBNTransformer, long enough to use XLA
"""

import argparse
import gc
import time

import numpy as np
import psutil
from sklearn.datasets import load_wine
from sklearn.model_selection import RepeatedStratifiedKFold

from keras_dbn.sklearn import DBNClassifier, DBNTransformer

CASES = {
    "folds": lambda number: DBNClassifier(),
    "settings": lambda number: DBNClassifier([16 + 4 * number], dropout=0.1 * (number % 4)),
    "compiled": lambda number: DBNTransformer(pretrain_epochs=200, gibbs_steps=20),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=CASES)
    make = CASES[parser.parse_args().case]
    x, y = load_wine(return_X_y=True)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=10, random_state=0)
    seconds = []
    for number, (train, test) in enumerate(folds.split(x, y), 1):
        started = time.process_time()
        make(number).set_params(random_state=number).fit(x[train], y[train]).transform(x[test])
        seconds.append(time.process_time() - started)
        if number in (1, 5) or number % 10 == 0:
            gc.collect()
            print(f"after fit {number:2}: {psutil.Process().memory_info().rss / 2**20:,.0f} MB")
    print(
        f"CPU seconds: {seconds[0]:.1f} for the first fit, {np.median(seconds):.1f} in the median"
    )


if __name__ == "__main__":
    main()
