"""Small data sets of every kind that the command line reads."""

import struct

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.datasets import load_digits

FORMULA = "=1+1"


def pixels():
    """Returns 8x8 pictures from 0 to 255 of the digits 1, 3 and 7, and those labels."""
    digits = load_digits()
    kept = np.isin(digits.target, [1, 3, 7])
    return np.uint8(digits.images[kept] * 255 / 16)[:400], digits.target[kept][:400]


def plants(rows=240, seed=0):
    """Returns three separate classes of unequal size, and two quantities that follow the size."""
    generator = np.random.default_rng(seed)
    kind = generator.choice(3, rows, p=[0.6, 0.25, 0.15])
    size = (1000 + 50 * kind + generator.normal(0, 6, rows)).round(1)
    return pd.DataFrame(
        {
            "Größe": size,
            "fixed acidity": (7 - kind + generator.normal(0, 0.2, rows)).round(2),
            "colour": generator.choice(["red", "grün", FORMULA], rows),
            "species": np.array(["fern", "moss", "@ivy"])[kind],
            "price": (200 * size + generator.normal(0, 100, rows)).round(2),
            "mass": (size / 1000).round(4),
        }
    )


def ratings():
    """Returns the ratings of two groups of users, each of which likes half of the films."""
    generator = np.random.default_rng(0)
    user, film = np.nonzero(generator.random((60, 24)) < 0.5)
    rating = np.where(user % 2 == film % 2, 4, 1) + generator.integers(2, size=len(user))
    return pd.DataFrame({"userId": user + 1, "movieId": film + 1, "rating": rating, "timestamp": 0})


def write_all(folder):
    x, y = pixels()
    np.savez(
        folder / "pixels.npz", x_train=x[:300], y_train=y[:300], x_test=x[300:], y_test=y[300:]
    )
    np.savez(folder / "unsplit.npz", x=x, y=y)
    np.save(folder / "flat.npy", x.reshape(len(x), -1))
    (folder / "idx").mkdir()
    parts = {"train": np.flatnonzero(y[:300] != 7), "t10k": np.arange(300, 400)}
    for part, rows in parts.items():
        for kind, values in (("images-idx3", x[rows]), ("labels-idx1", np.uint8(y[rows]))):
            header = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape)
            (folder / "idx" / f"{part}-{kind}-ubyte").write_bytes(header + values.tobytes())
    for row in range(60):
        path = folder / "photos" / f"digit {y[row]}" / f"{row:02}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(x[row]).save(path)
    table = plants()
    table.drop(columns=["price", "mass"]).to_csv(folder / "plants.csv", index=False)
    table.drop(columns="species").to_csv(folder / "prices.csv", index=False)
    ratings().to_csv(folder / "ratings.csv", index=False)
