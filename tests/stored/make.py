"""Saves what `test_stored.py` opens, with its answers: `python tests/stored/make.py format_N`.

Every later release must open these files, so never make a folder again. Add one for each new
format, with the code of the first release that writes it. `format_1` is from 0.2.0 (8af6f22).
"""

import contextlib
import json
import pickle
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import keras
import numpy as np
import openpyxl
import pandas as pd
import stored_questions as questions
from stored_questions import QUICK, bits, command

import keras_dbn as kd
from keras_dbn.samplers import ContrastiveDivergence, ParallelTempering, PersistentCD
from keras_dbn.unit_types import Bernoulli, Categorical, Gaussian, Mixed, NoisyReLU
from keras_dbn_cli.main import main
from keras_dbn_cli.progress import Progress

FINETUNED = ["--pretrain_epochs=3", "--finetune_epochs=12", *QUICK]
RUNS = {
    "classify": ["--dataset=data/parcels.csv", "--target=shift", "--hidden_units=8", *FINETUNED],
    "regress": ["--dataset=data/harvests.xlsx", "--target=crop", "--hidden_units=4", *FINETUNED],
    "autoencode": ["--dataset=data/images.npy", "--hidden_units=6,2", *FINETUNED],
    "unsupervised": ["--dataset=data/plants.csv", "--ignore_columns=species", "--hidden_units=4,3"],
    "recommend": ["--dataset=data/ratings.csv", "--hidden_units=3", "--pretrain_epochs=30"],
}


def write_parcels(generator, count=160):
    """Writes a table of values that can be read in more than one way, and new rows for each."""
    hours = pd.to_timedelta(generator.integers(24 * 40, size=count), "h")
    sent = pd.Timestamp("2024-01-01") + hours
    born = pd.Timestamp("1950-01-01") + pd.to_timedelta(generator.integers(16000, size=count), "D")
    colours = generator.choice(["red", "green", "blue"], count).astype(object)
    colours[:8] = ["teal", "mauve", "ochre", "umber", "coral", "slate", "ivory", "khaki"]
    columns = {
        "parcel_id": 1000 + 37 * np.arange(count) % 997,
        "sent": sent.strftime("%Y-%m-%dT%H:%M:%S+09:00"),
        "born": [f"{day.month}/{day.day}/{day:%y}" for day in born],
        "weight": [f"{weight:.1f} kg" for weight in generator.normal(20, 4, count)],
        "colour": colours,
        "shop_id": generator.choice([101, 205, 317, 422], count),
        "shift": np.where(sent.hour < 12, "early", "late"),
    }
    pd.DataFrame(columns).to_csv("parcels.csv", index=False)

    times = [f"2024-01-{10 + row}T{2 + 5 * row:02}:00:00" for row in range(5)]
    plain = {
        "parcel_id": [1000, 1037, 5, 90000, 1074],
        "sent": times,
        "born": ["1955-03-25", "1985-07-14", "1961-11-30", "1972-01-19", "1990-05-21"],
        "weight": [18.5, 22.0, 25.5, 14.0, 20.5],
        "colour": ["red", "green", "blue", "red", "green"],
        "shop_id": [101, 205, 317, 422, 101],
    }
    changes = {
        "plain": {},
        "zoned": {"sent": np.char.add(times, ["+09:00", "+09:00", "-05:00", "+05:30", "Z"])},
        "short_years": {"born": ["3/25/55", "7/14/85", "11/30/61", "1/19/72", "5/21/90"]},
        "kg": {"weight": [f"{weight} kg" for weight in plain["weight"]]},
        "respelled": {"colour": ["Red", "GREEN", " blue ", "red", "Green"]},
        "rare": {"colour": ["teal", "mauve", "ochre", "umber", "never seen"]},
        "shop_ids": {"shop_id": ["101.0", "0205", "318", "", "422"]},
    }
    tables = {name: pd.DataFrame(plain | change) for name, change in changes.items()}
    tables["no_id"] = tables["plain"].drop(columns="parcel_id")
    for name in questions.PARCEL_FILES:
        tables[name].to_csv(f"parcels_{name}.csv", index=False)


def write_harvests(generator, count=60):
    book = openpyxl.Workbook()
    book.active.append(["humidity", "rain", "crop"])
    for humidity, rain in generator.uniform([0.2, 10], [0.9, 50], (count, 2)).round(2):
        book.active.append([humidity, rain, round(40 * humidity + rain / 5, 2)])
        book.active.cell(book.active.max_row, 1).number_format = "0%"
    book.save("harvests.xlsx")


def write_plants(generator, count=100):
    """Writes a table that has only one reading."""
    kind = generator.integers(2, size=count)
    columns = {
        "Größe": (100 + 9 * kind + generator.normal(0, 3, count)).round(2),
        "width": (5 - kind + generator.normal(0, 1, count)).round(2),
        "soil": generator.choice(["clay", "loam", "sand"], count),
        "species": np.array(["fern", "moss"])[kind],
    }
    table = pd.DataFrame(columns)
    table.to_csv("plants.csv", index=False)
    rows = table.head().drop(columns="species").assign(Größe=[97, np.nan, 104, 110, 160])
    rows.to_csv("plants_new.csv", index=False)


def write_data():
    generator = np.random.default_rng(0)
    write_parcels(generator)
    write_harvests(generator)
    write_plants(generator)
    bars = np.eye(6)[generator.integers(6, size=60)][:, None].repeat(6, axis=1)
    np.save("images.npy", (200 * bars + generator.integers(56, size=bars.shape)).astype("uint8"))
    users, items = np.nonzero(generator.random((30, 14)) < 0.5)
    ratings = np.where(users % 2 == items % 2, 5, generator.integers(1, 4, len(users)))
    table = pd.DataFrame({"user": users, "item": items, "rating": ratings})
    table.to_csv("ratings.csv", index=False)


def tidy(run, *large):
    """Removes what is large, and makes the paths relative to the current folder."""
    for name in ("figures", "logs", *large):
        shutil.rmtree(run / name, ignore_errors=True)
    for name in ("report.html", ".lock"):
        (run / name).unlink(missing_ok=True)
    for path in (run / "flags.txt", run / "run.json"):
        path.write_text(path.read_text().replace(f"{Path.cwd()}/", ""))


def write_runs():
    for task, flags in RUNS.items():
        folders = [f"--run_dir={task}/run", f"--export_dir={task}/export"]
        command("train", f"--task={task}", *flags, *folders)
        tidy(Path(task, "run"), "checkpoints")


def write_unfinished_run():
    """Stops a run as it begins its fifth epoch of fine-tuning, which no layer's pretraining has."""
    begin = Progress.on_epoch_begin

    def begin_or_stop(self, epoch, logs=None):
        if epoch == 4:
            raise KeyboardInterrupt
        begin(self, epoch, logs)

    shutil.copy("../data/plants.csv", ".")
    flags = ["--dataset=plants.csv", "--target=species", "--hidden_units=6,4", "--dropout=0.1"]
    with mock.patch.object(Progress, "on_epoch_begin", begin_or_stop):
        assert main(["train", *flags, *FINETUNED, "--run_dir=run", "--export_dir=export"]) == 130
    tidy(Path("run"))


def write_keras_files():
    x, labels = bits(), np.arange(24) % 3
    mixed = Mixed([(Bernoulli(), 1), (Gaussian(learn_scale=True), 1), (Categorical([3]), 3)])
    rbms = {
        "bernoulli": kd.BernoulliRBM(3, sampler=PersistentCD(2, 4), sparsity_target=0.2, seed=1),
        "categorical": kd.CategoricalRBM(3, [2, 3], sampler=ContrastiveDivergence(2), seed=2),
        "mixed": kd.RBMLayer(3, visible=mixed, sampler=ParallelTempering(1, 4, 3), seed=3),
    }
    models = {name: kd.RBMModel(rbm) for name, rbm in rbms.items()}
    for model in models.values():
        model.compile()
        model.fit(x, batch_size=8, epochs=3, verbose=0)
    gaussian = kd.GaussianRBM(3, hidden=NoisyReLU(), seed=4)
    models["gaussian"] = keras.Sequential([keras.Input((5,)), gaussian])
    models["dbn"] = dbn = kd.DBN([kd.BernoulliRBM(4, seed=5), kd.BernoulliRBM(3, seed=6)])
    kd.DBNPretrainer(dbn).fit(x, epochs=3, batch_size=8, verbose=0)
    networks = {
        "classifier": (dbn.to_classifier(3, dropout=0.1, input_noise=0.1, seed=0), labels),
        "regressor": (dbn.to_regressor(target_mean=1, target_scale=2, seed=0), 1.0 * labels),
        "autoencoder": (dbn.to_autoencoder(), x),
    }
    for name, (model, y) in networks.items():
        kd.fit(model, x, y, batch_size=8, epochs=3, verbose=0, seed=0)
        models[name] = model
    for name, model in models.items():
        model.save(f"{name}.keras")
    kd.export_saved_model(models["classifier"], "export", labels=["a", "b", "c"])


def write_pickles():
    zoned, digits = questions.zoned_frame(80), questions.digit_frame(80)
    shifts = np.where(zoned["sent"].dt.hour < 12, "early", "late")
    rents = digits.astype(float) @ [0, 1e-4, 3, 0.2]
    options = {"hidden_units": [6], "pretrain_epochs": 3, "batch_size": 16, "random_state": 0}
    tuned = options | {"finetune_epochs": 12, "finetune_rate": 0.02, "patience": 0}
    estimators = {
        "classifier": kd.sklearn.DBNClassifier(**tuned).fit(zoned, shifts),
        "regressor": kd.sklearn.DBNRegressor(**tuned).fit(digits, rents),
        "transformer": kd.sklearn.DBNTransformer(**options).fit(bits()),
    }
    for name, estimator in estimators.items():
        Path(f"{name}.pickle").write_bytes(pickle.dumps(estimator))


def write_answers(folder):
    lines = []
    for name, question in questions.QUESTIONS.items():
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            columns = {key: np.asarray(values) for key, values in question(folder).items()}
        answers = {
            key: (values.astype(float).round(6) if values.dtype.kind == "f" else values).tolist()
            for key, values in sorted(columns.items())
        }
        lines.append(f"{json.dumps(name)}: {json.dumps(answers)}")
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def inside(folder):
    Path(folder).mkdir()
    return contextlib.chdir(folder)


def make():
    with inside("data"):
        write_data()
    write_runs()
    with inside("unfinished"):
        write_unfinished_run()
    with inside("keras"):
        write_keras_files()
    with inside("pickles"):
        write_pickles()
    questions.pretrain("checkpoints", epochs=2)
    table = pd.read_csv("data/ratings.csv")
    recommender = kd.RBMRecommender(hidden_units=3, epochs=30, seed=0)
    recommender.fit(table["user"], table["item"], table["rating"]).save("recommender.npz")
    write_answers(Path.cwd())


if __name__ == "__main__":
    with inside(Path(__file__).resolve().with_name(sys.argv[1])):
        make()
