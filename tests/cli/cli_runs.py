"""Calling the command line in this process, and reading what it wrote."""

import contextlib
import dataclasses
import io
import json
from pathlib import Path
from unittest import mock

import pandas as pd

import keras_dbn as kd
from keras_dbn.runs import job
from keras_dbn_cli.main import main

ADAM = "--finetune_optimizer=adam --finetune_rate=0.02 --dropout=0 --input_dropout=0"
SMALL = "--hidden_units=12 --pretrain_epochs=3 --batch_size=20"
LONGER = f"{SMALL} --pretrain_epochs=30 --pretrain_rate=0.03 --gibbs_steps=5"
RATINGS = "ratings.csv --hidden_units=6 --batch_size=10"
TUNED = f"{SMALL} {ADAM} --finetune_epochs=12 --patience=0"
# The least that trains and exports: one compiled stage.
BRIEF = f"{TUNED} --pretrain_epochs=0 --validation_rows=0"
# The runs that many tests read, each with its data first.
SHARED = {
    "pixels": f"pixels.npz {TUNED} --hidden_units=16,12 --validation_rows=40",
    "plants": f"plants.csv --target=species {TUNED} --patience=3 --validation_rows=40",
    "prices": f"prices.csv --target=price,mass {TUNED} --validation_rows=0 --compare_scratch",
    "autoencoder": f"flat.npy --task=autoencode {TUNED} --validation_rows=0 --loss=cross_entropy",
    "digit_model": f"idx --task=unsupervised {LONGER} --validation_rows=40",
    "plant_model": f"plants.csv --ignore_columns=species {LONGER} --likelihood_steps=20",
    "ratings": f"{RATINGS} --pretrain_epochs=30 --pretrain_rate=0.1 --weight_decay=0.001 --top=4",
    "likes": f"{RATINGS} --like_threshold=3 --pretrain_epochs=3 --dropout=0.5",
}


@dataclasses.dataclass
class Result:
    status: int
    out: str
    err: str


@dataclasses.dataclass
class Run(Result):
    words: list
    folder: Path
    exports: Path

    @property
    def metrics(self):
        return json.loads((self.folder / "metrics.json").read_text())

    def table(self, name):
        return pd.read_csv(self.folder / f"{name}.csv")


def call(*words):
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        status = main([str(word) for word in words])
    return Result(status, out.getvalue(), err.getvalue())


def train_words(folder, dataset, flags):
    places = [f"--run_dir={folder / 'run'}", f"--export_dir={folder / 'exports'}"]
    return ["train", *([f"--dataset={dataset}"] if dataset else []), *places, *flags.split()]


def train(folder, dataset, flags, *, status=0, report=False):
    """Trains in `folder`. Drawing the report takes longer than the training, so it is optional."""
    words = train_words(folder, dataset, flags)
    with contextlib.nullcontext() if report else mock.patch.object(job, "write_report"):
        result = call(*words)
    assert result.status == status, result.err
    return Run(*dataclasses.astuple(result), words, folder / "run", folder / "exports")


def weights(run_dir):
    """Returns the bytes of the stack's and the network's weights."""
    fitted = kd.load_run(run_dir)
    return [values.tobytes() for values in fitted.dbn.get_weights() + fitted.model.get_weights()]


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}
