"""Times RBM training through `RBMModel.fit` beside each peer that is installed.

All take turns in one process. Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE if they are set: they
slow scikit-learn.

    pip install rbms learnergy
    python benchmarks/rbm_speed.py [--cases 20000:784x500@100,pcd-1 ...] [--rounds 5]
"""

import argparse
import dataclasses
import importlib.util
import logging
import math
import statistics
import time

from rbm_cases import PEERS, Case, Fit, ours, products

CASES = (
    "20000:784x500@100,pcd-1",
    "20000:784x500@100,pcd-1,bfloat16",
    "2000:784x500@10,pcd-1",
    "1797:64x64@32,pcd-1",
    "200:20x13@16,pcd-1",
    "600000:37x53@128,pcd-1",
    "5000:211x133@50,cd-1",
    "5000:211x133@50,cd-1,gaps",
    "2560:4000x1001@128,pcd-1",
    "10240:1001x777@512,cd-1",
    "2000:784x500@100,cd-25",
    "3000:97x61@32,pcd-10",
    "5000:301x257@64,cd-1,gaussian",
    "5000:301x257@64,cd-5,gaussian,gaps",
    "5000:301x257@64,cd-1,gaussian,relu",
    "3000:1005x99@64,pcd-5,categorical",
    "3000:1005x99@64,cd-1,categorical,gaps",
    "5000:83x129@32,cd-1,mixed,relu,gaps",
)


def seconds(fit: Fit) -> float:
    time.sleep(0.15)  # The threads of OpenBLAS and PyTorch spin for a while after their work.
    start = time.perf_counter()
    fit()
    return time.perf_counter() - start


def measure(text: str, peers: list[str], rounds: int) -> list[str]:
    """Returns a row of the table. Peers far behind in a first round run no more."""
    case = Case.parse(text)
    x = case.data()
    mine, floor = ours(case, x), products(case, x)
    first = seconds(mine)
    rivals = {name: fit for name in peers if (fit := PEERS[name](case, x))}
    for name in rivals:  # So that no peer is judged by its imports and first calls.
        PEERS[name](dataclasses.replace(case, epochs=1), x[: 3 * case.batch])()
    trial = {name: seconds(fit) for name, fit in rivals.items()}
    fits = {"ours": mine, "products": floor}
    fits |= {name: fit for name, fit in rivals.items() if trial[name] < 1.5 * min(trial.values())}
    taken = [{name: seconds(fit) for name, fit in fits.items()} for _ in range(rounds)]
    medians = {name: statistics.median(times[name] for times in taken) for name in fits}
    updates = case.epochs * math.ceil(case.rows / case.batch)
    step = {name: f"{1e6 * median / updates:,.0f}" for name, median in medians.items()}
    comparison = ["", ""]
    if rivals:
        best = min(fits.keys() & rivals.keys(), key=medians.__getitem__)
        ratios = [times[best] / times["ours"] for times in taken]
        spread = f"{statistics.median(ratios):.1f}x ({min(ratios):.1f}-{max(ratios):.1f})"
        comparison = [f"{step[best]} ({best})", spread]
    return [text, step["ours"], step["products"], *comparison, f"{first - medians['ours']:.1f} s"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", nargs="+", default=CASES, help=Case.__doc__)
    parser.add_argument("--peers", nargs="*", default=list(PEERS), choices=PEERS)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    logging.disable(logging.INFO)  # learnergy logs every epoch.
    peers = [name for name in args.peers if importlib.util.find_spec(name)]

    import tensorflow as tf

    print("Ours runs on", *tf.config.list_physical_devices("GPU")[:1] or ["the CPU"], end=". ")
    print(f"Peers, on the CPU: {', '.join(peers)}. Times are microseconds for each update.\n")
    print("| Case | Ours | Products alone | Fastest peer | Speed-up (range) | Compile |")
    print("|---" * 6 + "|")
    for text in args.cases:
        print(f"| {' | '.join(measure(text, peers, args.rounds))} |", flush=True)


if __name__ == "__main__":
    main()
