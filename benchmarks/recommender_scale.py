"""Trains the recommender on generated ratings, and prints its time and peak memory.

python benchmarks/recommender_scale.py [--epochs 1] [--ratings 10000000]
"""

import argparse
import resource
import time

import keras
import numpy as np
import pandas as pd

from keras_dbn.data import Ratings
from keras_dbn.recommender.measuring import fit_and_score
from keras_dbn_settings import Settings


def generated(count: int, users: int, items: int) -> pd.DataFrame:
    """Returns distinct pairs with long-tailed activity, and 1 to 5 stars from five factors."""
    random = np.random.default_rng(0)

    def drawn(size: int, spread: float) -> np.ndarray:
        weights = random.lognormal(0, spread, size)
        return random.choice(size, int(1.3 * count), p=weights / weights.sum())

    pairs = random.permutation(pd.unique(drawn(users, 0.9) * items + drawn(items, 1.3)))[:count]
    user, item = np.divmod(pairs, items)
    stars = random.normal(3.5, 0.7, len(pairs))
    stars += random.normal(0, 0.4, users)[user] + random.normal(0, 0.4, items)[item]
    for _ in range(5):
        stars += random.normal(0, 0.5, users)[user] * random.normal(0, 0.5, items)[item]
    columns = {
        name: pd.Categorical.from_codes(codes, np.arange(size).astype(str))
        for name, codes, size in (("user", user, users), ("item", item, items))
    }
    return pd.DataFrame({**columns, "rating": stars.round().clip(1, 5)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ratings", type=int, default=10_000_000, help="to train on")
    parser.add_argument("--users", type=int, default=70_000)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--epochs", type=int, help="of each RBM; by default, the rule's")
    args = parser.parse_args()

    def report(event: str) -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # KiB on Linux.
        seconds = f"{time.perf_counter() - start:.0f} s ({time.process_time():.0f} s of CPU)"
        print(f"{event} after {seconds}, peak {peak:.2f} GB", flush=True)

    def callbacks(stage: str) -> list[keras.callbacks.Callback]:
        return [keras.callbacks.LambdaCallback(on_train_end=lambda _: report(f"Trained {stage}"))]

    start, held = time.perf_counter(), args.ratings // 1000
    rows = generated(args.ratings + held, args.users, args.items)
    report(f"Generated {len(rows) - held:,} ratings and {held:,} to test on")
    settings = Settings(seed=0, pretrain_epochs=None if args.epochs is None else (args.epochs,))
    train, test = Ratings("train", rows[held:]), Ratings("test", rows[:held])
    result = fit_and_score(train, test, settings, callbacks=callbacks)
    report("Scored")
    print(*result.notes, pd.Series(result.metrics).to_string(), sep="\n")


if __name__ == "__main__":
    main()
