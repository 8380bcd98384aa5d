"""Times a `ConvRBM`'s update beside learnergy's, and fine-tuning beside `Model.fit`.

pip install learnergy
python benchmarks/convolutions.py [--rounds 3]
"""

import argparse
import logging
import statistics
from typing import NamedTuple

import numpy as np
from rbm_cases import Fit
from rbm_speed import seconds

import keras_dbn as kd
from keras_dbn.unit_types import Gaussian, NoisyReLU

UPDATES = 30


class Case(NamedTuple):
    side: int
    channels: int
    filters: int
    kernel_size: int
    batch: int

    def rows(self, updates: int = UPDATES) -> np.ndarray:
        shape = (updates * self.batch, self.side, self.side, self.channels)
        return (np.random.default_rng(0).random(shape) < 0.3).astype("float32")


CASES = (
    Case(side=28, channels=1, filters=16, kernel_size=5, batch=100),
    Case(side=28, channels=1, filters=5, kernel_size=7, batch=128),
    Case(side=32, channels=3, filters=32, kernel_size=5, batch=32),
    Case(side=14, channels=16, filters=32, kernel_size=3, batch=100),
)


def compared(ours: Fit, peer: Fit, rounds: int, updates: int) -> str:
    """Returns the milliseconds of each one's update, and the ratios, after a first call."""
    ours(), peer()
    taken = [(seconds(ours), seconds(peer)) for _ in range(rounds)]
    times = [f"{1e3 * statistics.median(each) / updates:.1f}" for each in zip(*taken, strict=True)]
    ratios = [theirs / mine for mine, theirs in taken]
    spread = f"{statistics.median(ratios):.1f}x ({min(ratios):.1f}-{max(ratios):.1f})"
    return " | ".join([*times, spread])


def pretraining(case: Case) -> tuple[Fit, Fit]:
    """Both run CD-1 on whole images, with Bernoulli units and no pooling."""
    import torch
    from learnergy.models.bernoulli import ConvRBM

    x, model = case.rows(), kd.RBMModel(kd.ConvRBM(case.filters, case.kernel_size))
    model.compile()
    peer = ConvRBM((case.side,) * 2, (case.kernel_size,) * 2, case.filters, case.channels)
    images = torch.from_numpy(x.transpose(0, 3, 1, 2).copy())
    data = torch.utils.data.TensorDataset(images, torch.zeros(len(x)))
    return (
        lambda: model.fit(x, batch_size=case.batch, verbose=0),
        lambda: peer.fit(data, batch_size=case.batch, epochs=1),
    )


def finetuning(case: Case, updates: int) -> tuple[Fit, Fit]:
    x = case.rows(updates)
    y = np.arange(len(x)) % 10
    dbn = kd.DBN(
        [
            kd.ConvRBM(case.filters, case.kernel_size, pool_size=2, hidden=NoisyReLU()),
            kd.ConvRBM(32, 3, pool_size=2, visible=Gaussian(), hidden=NoisyReLU()),
            kd.GaussianRBM(128, hidden=NoisyReLU()),
        ]
    )
    dbn.build(x.shape)
    ours, plain = (dbn.to_classifier(10, dropout=0.15, optimizer="adam") for _ in range(2))
    options = {"batch_size": case.batch, "verbose": 0}
    return lambda: kd.fit(ours, x, y, **options), lambda: plain.fit(x, y, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    logging.disable(logging.INFO)  # learnergy logs every epoch.
    print("| Images | Filters | Batch | Job | Ours, ms | Peer, ms | Speed-up (range) |")
    print("|---" * 7 + "|")
    jobs = [(case, "CD-1, beside `learnergy`", pretraining(case), UPDATES) for case in CASES]
    jobs += [
        (case, "fine-tuning, beside `Model.fit`", finetuning(case, 200), 200) for case in CASES[::2]
    ]
    for (side, channels, filters, size, batch), job, fits, updates in jobs:
        sizes = f"{side}x{side}x{channels} | {filters} of {size}x{size} | {batch}"
        print(f"| {sizes} | {job} | {compared(*fits, rounds, updates)} |", flush=True)


if __name__ == "__main__":
    main()
