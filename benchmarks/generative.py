"""Checks the generative model on an Ising model, real-valued data, and images with gaps.

python benchmarks/generative.py ising
python benchmarks/generative.py gaussian --sonar sonar.csv
python benchmarks/generative.py impute
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from scipy.special import softmax
from scipy.stats import norm
from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import keras_dbn as kd
from keras_dbn_cli.main import main as command

TEMPERATURE = 2.5


def energy(spins: np.ndarray) -> np.ndarray:
    grid = spins.reshape(-1, 4, 4)
    return -(grid * (np.roll(grid, 1, axis=1) + np.roll(grid, 1, axis=2))).sum(axis=(1, 2))


def magnetisation(spins: np.ndarray) -> np.ndarray:
    return np.abs(spins.mean(axis=1))


def ising(args: argparse.Namespace) -> None:
    """Trains from the command line on exact samples of the periodic 4x4 model, and samples."""
    states = 2 * (np.arange(2**16)[:, None] >> np.arange(16) & 1) - 1
    probabilities = softmax(-energy(states) / TEMPERATURE)
    with tempfile.TemporaryDirectory() as scratch:
        data, model, samples = (Path(scratch, name) for name in ("x.npy", "model", "samples.npy"))
        np.save(data, np.random.default_rng(0).choice(states, 10_000, p=probabilities))
        command(["train", f"--dataset={data}", f"--run_dir={scratch}/run", f"--export_dir={model}"])
        command(["sample", f"--model={model}", "--count=5000", f"--output={samples}"])
        drawn = np.load(samples)
    print("Values:", np.unique(drawn))
    for measure in (energy, magnetisation):
        exact, found = probabilities @ measure(states), measure(drawn).mean()
        print(f"{measure.__name__}: {found:.4g} against {exact:.4g} ({found / exact - 1:+.1%})")


def gaussian(args: argparse.Namespace) -> None:
    """Sets a default GaussianRBM's held-out likelihood beside that of independent Gaussians."""
    fashion = kd.data.load("fashion_mnist")
    sets = {
        "sonar": (*split(kd.data.load(args.sonar, target=-1).x.to_numpy()), 16, 50),
        "wine": (*split(load_wine().data), 16, 50),
        "fashion_mnist": (fashion.x.reshape(-1, 784), fashion.test.x.reshape(-1, 784), 256, 3),
    }
    for name, (train, test, hidden, epochs) in sets.items():
        scaler = StandardScaler().fit(train.astype("float32"))
        train, test = (scaler.transform(rows.astype("float32")) for rows in (train, test))
        model = kd.RBMModel(kd.GaussianRBM(hidden, seed=0))
        model.compile()
        model.fit(train, epochs=epochs, verbose=0)
        value, _, reverse = kd.log_likelihood(model, test, steps=3000)
        independent = norm.logpdf(test).sum(axis=1).mean()
        print(f"{name}: {value:.1f} (reverse {reverse:.1f}); independent {independent:.1f}")


def split(x: np.ndarray) -> list[np.ndarray]:
    return train_test_split(x, test_size=0.2, random_state=0)


def impute(args: argparse.Namespace) -> None:
    """Hides a random half of each MNIST test image, and fills it in."""
    mnist = kd.data.load("mnist")
    train, test = mnist.x / np.float32(255), mnist.test.x / np.float32(255)
    dbn = kd.DBN([kd.BernoulliRBM(500, seed=0), kd.BernoulliRBM(500, seed=1)])
    kd.DBNPretrainer(dbn).fit(train, epochs=5, batch_size=100, verbose=0)
    hidden = np.random.default_rng(0).random(test.shape) < 0.5
    gaps = np.where(hidden, np.nan, test)
    fills = {
        "pixel means": train.mean(axis=0),
        "RBM": dbn.rbms[0].impute(gaps),
        "DBN": dbn.impute(gaps),
    }
    for name, filled in fills.items():
        print(f"{name}: {np.square(np.asarray(filled) - test)[hidden].mean():.4f}")


def main() -> None:
    checks = {check.__name__: check for check in (ising, gaussian, impute)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--sonar", type=Path, default="sonar.csv")
    args = parser.parse_args()
    for name in args.checks:
        checks[name](args)


if __name__ == "__main__":
    main()
