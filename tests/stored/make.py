"""Saves what `test_stored.py` opens: `python tests/stored/make.py NAME`.

Every later version must open these files, so never make a folder again. When a format changes, add
one under the new version's name.
"""

import contextlib
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import keras_dbn as kd
from keras_dbn_cli.main import main

FLAGS = (
    "--dataset=plants.csv --target=species --hidden_units=4 --pretrain_epochs=2 --patience=0 "
    "--finetune_epochs=20 --finetune_rate=0.02 --run_dir=run --export_dir=export"
)


def make():
    generator = np.random.default_rng(0)
    kind = generator.integers(2, size=80)
    columns = {
        "Größe": (100 + 9 * kind + generator.normal(0, 3, 80)).round(1),
        "colour": generator.choice(["red", "green", "blue"], 80),
        "sown": pd.Timestamp("2024-01-01") + pd.to_timedelta(generator.integers(20, size=80), "D"),
        "species": np.array(["fern", "moss"])[kind],
    }
    table = pd.DataFrame(columns)
    table.to_csv("plants.csv", index=False)
    assert main(["train", *FLAGS.split()]) == 0
    for name in ("checkpoints", "figures", "logs"):
        shutil.rmtree(Path("run", name))
    # These are large, or name the folder in which they were made.
    for name in ("report.html", "flags.txt", "run.json", ".lock", "../plants.csv"):
        Path("run", name).unlink(missing_ok=True)
    rows = table.head(5).drop(columns="species").assign(Größe=[97, np.nan, 104, 110, 108])
    rows.to_csv("rows.csv", index=False)
    fitted = kd.load_run("run")

    users, items = np.nonzero(generator.random((20, 10)) < 0.5)
    ratings = np.where(users % 2 == items % 2, 5, generator.integers(1, 4, len(users)))
    recommender = kd.RBMRecommender(hidden_units=3, epochs=30, seed=0).fit(users, items, ratings)
    recommender.save("recommender.npz")
    expected = {
        "labels": fitted.predict(rows).tolist(),
        "probabilities": fitted.predict_proba(rows).tolist(),
        "ratings": recommender.predict([0, 1, 2], [3, 4, 5]).tolist(),
        "list": recommender.recommend(0, k=3).to_dict("list"),
    }
    Path("expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    folder = Path(__file__).resolve().with_name(sys.argv[1])
    folder.mkdir()
    with contextlib.chdir(folder):
        make()
