import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

sys.path.append(str(Path(__file__).parent))

from manual import ROOT


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """Moves to a folder with the files that the manual's examples name."""
    monkeypatch.chdir(tmp_path)
    Path("recipes").symlink_to(ROOT / "recipes")
    Path("runs/mnist/TIME").mkdir(parents=True)
    Path("runs/mnist/TIME/flags.txt").write_text("--dataset=mnist\n")
    plants(60, seed=0).to_csv("plants.csv", index=False)
    plants(9, seed=1).drop(columns="species").to_csv("new.csv", index=False)
    ratings().to_csv("ratings.csv", index=False)


def plants(count, seed):
    """The species take turns, and the first date is the second of January."""
    generator, kind = np.random.default_rng(seed), np.arange(count) % 3
    return pd.DataFrame(
        {
            "found": [f"{2 + 3 * (row % 5):02}/01/2024" for row in range(count)],
            "height": generator.normal(10 + 30 * kind, 2).round(1),
            "leaves": generator.normal(40 - 10 * kind, 1).round(1),
            "soil": np.take(["peat", "clay", "sand"], kind),
            "species": np.take(["moss", "fern", "pine"], kind),
        }
    )


def ratings():
    """A user loves the movies whose ids have the parity of the user's own, and hates the rest."""
    users, movies = np.nonzero(np.random.default_rng(0).random((40, 50)) < 0.5)
    stars = np.where(users % 2 == movies % 2, 5, 2)
    columns = {"userId": users + 1, "movieId": movies + 1, "rating": stars, "timestamp": 10**9}
    return pd.DataFrame(columns)
