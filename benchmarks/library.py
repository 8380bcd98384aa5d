"""Times the library's other calls beside plain Keras or scikit-learn, and their products alone.

Unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE if they are set: they slow scikit-learn.

    python benchmarks/library.py [--shapes 12800:784x500@100 ...] [--rounds 3]
    python benchmarks/library.py --networks [convolutional ...]  # kd.fit beside Model.fit
"""

import argparse
import functools
import re
import statistics
from collections.abc import Iterator

import keras
import numpy as np
from rbm_cases import Case, Fit
from rbm_speed import seconds
from sklearn.neural_network import BernoulliRBM
from sklearn.pipeline import make_pipeline

import keras_dbn as kd

layers = keras.layers
EPOCHS, CHAINS, SWEEPS = 2, 100, 200
Job = tuple[str, Fit, str, Fit | None, Fit]  # Its name, ours, the peer's name, the peer, products.


def products(batch: int, repeats: float, *kernels: tuple[int, int]) -> Fit:
    """Returns what multiplies a batch by a kernel of each shape, so many times."""
    pairs = [(np.ones((batch, shape[0]), "f4"), np.ones(shape, "f4")) for shape in kernels]

    def multiply() -> None:
        for _ in range(round(repeats)):
            for rows, kernel in pairs:
                _ = rows @ kernel

    return multiply


def jobs(case: Case) -> Iterator[Job]:
    """Yields the jobs on a stack of two layers of equal width."""
    x, y = case.data(), np.arange(case.rows) % 10
    first, second = (case.inputs, case.hidden), (case.hidden, case.hidden)
    updates = EPOCHS * case.rows / case.batch
    options = {"epochs": EPOCHS, "batch_size": case.batch, "verbose": 0}
    dbn = kd.DBN([kd.BernoulliRBM(case.hidden), kd.BernoulliRBM(case.hidden)])
    pretrainer, rbm = kd.DBNPretrainer(dbn), dbn.rbms[0]
    stack = make_pipeline(
        *(BernoulliRBM(case.hidden, batch_size=case.batch, n_iter=EPOCHS) for _ in range(2))
    )
    yield (
        "DBNPretrainer.fit",
        lambda: pretrainer.fit(x, **options),
        "scikit-learn",
        lambda: stack.fit(x),
        products(case.batch, 5 * updates, first, second),
    )
    ours, plain = (dbn.to_classifier(10, dropout=0.2, input_dropout=0.2) for _ in range(2))
    yield (
        "kd.fit, with dropout",
        lambda: kd.fit(ours, x, y, **options),
        "Model.fit",
        lambda: plain.fit(x, y, **options),
        products(case.batch, updates, *[first] * 2, *[second] * 3),
    )
    features = ("scikit-learn", lambda: stack.transform(x), products(case.rows, 1, first, second))
    yield "DBN.predict", lambda: dbn.predict(x, verbose=0), *features
    yield "dbn(x)", lambda: dbn(x), *features

    def gibbs() -> None:
        chains = x[:CHAINS]
        for _ in range(SWEEPS):
            chains = stack[0].gibbs(chains).astype("float32")

    sweeps = products(CHAINS, 2 * SWEEPS, first)
    yield "sample", lambda: rbm.sample(CHAINS, steps=SWEEPS), "scikit-learn", gibbs, sweeps
    both_ways = products(CHAINS, 4 * SWEEPS, first)
    yield "log_partition", lambda: kd.log_partition(rbm, steps=SWEEPS), "", None, both_ways
    gaps = np.where(np.arange(case.inputs) % 2, np.nan, x[:1000])
    yield "impute", lambda: rbm.impute(gaps), "", None, products(len(gaps), 40, first)


def attention(length: int, width: int) -> keras.Model:
    inputs = keras.Input((length, width))
    mixed = inputs + layers.MultiHeadAttention(num_heads=4, key_dim=width // 4)(inputs, inputs)
    hidden = layers.Dense(width, "relu")(layers.LayerNormalization()(mixed))
    return keras.Model(inputs, layers.GlobalAveragePooling1D()(layers.Dropout(0.1)(hidden)))


def stacked(shape: tuple[int, ...], *body: keras.Layer) -> keras.Model:
    return keras.Sequential([keras.Input(shape), *body, layers.Flatten()])


NETWORKS = {
    "dense": lambda: stacked((784,), layers.Dense(500, "relu"), layers.Dropout(0.2)),
    "convolutional": lambda: stacked(
        (28, 28, 1),
        layers.Conv2D(16, 5, activation="relu"),
        layers.MaxPool2D(),
        layers.Conv2D(32, 5, activation="relu"),
        layers.Dropout(0.2),
    ),
    "lstm": lambda: stacked((60, 64), layers.LSTM(128)),
    "gru": lambda: stacked((30, 16), layers.Bidirectional(layers.GRU(32))),
    "attention": lambda: attention(length=32, width=64),
    "long_attention": lambda: attention(length=128, width=64),
}


def compare_fits(name: str, rounds: int, rows: int = 1280, batch: int = 64) -> str:
    """Returns a row of the table: an epoch of a classifier by each loop, and each first call."""
    ours, plain = (
        keras.Sequential([NETWORKS[name](), layers.Dense(10, "softmax")]) for _ in range(2)
    )
    for model in ours, plain:
        model.compile("adam", "sparse_categorical_crossentropy")
    x = np.random.default_rng(0).random((rows, *ours.layers[0].input_shape[1:]), "float32")
    options = {"x": x, "y": np.arange(rows) % 10, "batch_size": batch, "verbose": 0}
    fits = functools.partial(kd.fit, ours, **options), functools.partial(plain.fit, **options)
    first, *later = ([1000 * seconds(fit) for fit in fits] for _ in range(1 + rounds))
    mine, theirs = np.median(later, axis=0)
    times = f"{mine:,.0f} | {theirs:,.0f} | {mine / theirs:.2f} | {first[0] / first[1]:.2f}"
    return f"| `{name}` | {times} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    shapes = ["12800:784x500@100", "3000:61x97@32"]
    parser.add_argument("--shapes", nargs="+", default=shapes, help="ROWS:INPUTSxHIDDEN@BATCH")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--networks", nargs="*", choices=NETWORKS, help="all, if none is named")
    args = parser.parse_args()
    if args.networks is not None:
        print("| Network | `kd.fit`, ms | `Model.fit`, ms | Ratio | Of first calls |")
        print("|---" * 5 + "|")
        for name in args.networks or NETWORKS:
            print(compare_fits(name, args.rounds), flush=True)
        return
    print("| Shape | Call | Ours, ms | Products alone | Peer | Speed-up |\n" + "|---" * 6 + "|")
    for shape in args.shapes:
        case = Case(*map(int, re.findall(r"\d+", shape)))
        for name, ours, peer_name, peer, floor in jobs(case):
            fits = [ours, floor, *[peer] * bool(peer)]
            taken = [[seconds(fit) for fit in fits] for _ in range(1 + args.rounds)][1:]
            mine, least, *theirs = (1000 * statistics.median(t) for t in zip(*taken, strict=True))
            rival = f"{theirs[0]:,.0f} ({peer_name}) | {theirs[0] / mine:.1f}x" if peer else "|"
            print(f"| {shape} | `{name}` | {mine:,.0f} | {least:,.1f} | {rival} |", flush=True)


if __name__ == "__main__":
    main()
