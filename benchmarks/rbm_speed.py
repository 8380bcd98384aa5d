"""Times RBM training through `RBMModel.fit` beside scikit-learn's `BernoulliRBM`.

Both sides run PCD-1 in float32 with as many chains as rows in a batch, and take turns in one
process. Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE if they are set: they slow scikit-learn.

    python benchmarks/rbm_speed.py [--shapes 784x500@100 ...] [--rounds 5]
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

EPOCHS = 5  # In each timed call.


def make_data(visible: int, batch: int) -> np.ndarray:
    """Returns noisy copies of a few binary rows: 200 batches, or 1,797 rows as in digits."""
    rows = 1797 if visible <= 64 else 200 * batch
    generator = np.random.default_rng(0)
    prototypes = generator.random((20, visible)) < 0.15
    flips = generator.random((rows, visible)) < 0.03
    return (prototypes[generator.integers(20, size=rows)] ^ flips).astype("float32")


def ours(x: np.ndarray, hidden: int, batch: int) -> Callable[[], object]:
    import keras_dbn as kd

    sampler = kd.samplers.PersistentCD(num_chains=batch)
    model = kd.RBMModel(kd.BernoulliRBM(hidden, sampler=sampler, seed=0))
    model.compile()
    return lambda: model.fit(x, epochs=epochs_for(x), batch_size=batch, verbose=0)


def scikit_learn(x: np.ndarray, hidden: int, batch: int) -> Callable[[], object]:
    from sklearn.neural_network import BernoulliRBM

    rbm = BernoulliRBM(hidden, learning_rate=0.05, batch_size=batch, n_iter=epochs_for(x))
    return lambda: rbm.fit(x)


def products(x: np.ndarray, hidden: int, batch: int) -> Callable[[], object]:
    """Returns the five matrix products of each step, in NumPy, and nothing else."""
    rows, kernel = x[:batch], np.ones((x.shape[1], hidden), "float32")
    both, fields = np.tile(rows, (2, 1)), np.ones((2 * batch, hidden), "float32")

    def multiply() -> None:
        for _ in range(epochs_for(x) * len(x) // batch):
            _ = rows @ kernel, fields[:batch] @ kernel.T, rows @ kernel, both.T @ fields

    return multiply


def epochs_for(x: np.ndarray) -> int:
    return EPOCHS * (10 if x.shape[1] <= 64 else 1)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def whole_process(side: str, shape: str) -> float:
    command = [sys.executable, __file__, "--shapes", shape, "--only", side]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shapes", nargs="+", default=["784x500@100", "784x500@10", "64x64@32"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", choices=["ours", "scikit_learn"], help="run one fit and exit")
    parser.add_argument("--skip_whole_process", action="store_true")
    args = parser.parse_args()
    # The whole-process runs must share a GPU with this process.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")

    if not args.only:
        import tensorflow as tf

        print(
            "Ours runs on", *tf.config.list_physical_devices("GPU")[:1] or ["the CPU"], end="\n\n"
        )
        print(
            "| Shape @ batch | Epoch, ours | scikit-learn | Products alone | Speed-up (range) ",
            end="",
        )
        print("| Compile | Whole process, ours | scikit-learn |\n" + "|---" * 8 + "|")
    for shape in args.shapes:
        visible, hidden, batch = map(int, re.split("[x@]", shape))
        x = make_data(visible, batch)
        if args.only:
            {"ours": ours, "scikit_learn": scikit_learn}[args.only](x, hidden, batch)()
            continue
        fits = [side(x, hidden, batch) for side in (ours, scikit_learn, products)]
        first = seconds(fits[0])
        rounds = []
        for _ in range(args.rounds):
            time.sleep(0.2)  # OpenBLAS's threads spin for a while after their last product.
            rounds.append([seconds(fit) for fit in fits])
        mine, theirs, floor = (statistics.median(times) for times in zip(*rounds, strict=True))
        ratios = [b / a for a, b, _ in rounds]
        sides = () if args.skip_whole_process else ("ours", "scikit_learn")
        cells = [
            shape,
            *(f"{1000 * time_ / epochs_for(x):.1f} ms" for time_ in (mine, theirs, floor)),
            f"{theirs / mine:.1f}x ({min(ratios):.1f}-{max(ratios):.1f})",
            f"{first - mine:.1f} s",
            *(f"{whole_process(side, shape):.1f} s" for side in sides),
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
