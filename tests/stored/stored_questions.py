"""What is asked of the stored files: once by `make.py`, and then by every later release.

A question takes a format's folder, may write in the current one, and returns columns by name.
Frames come from pandas, so that no reader of ours has had a say in them.
"""

import contextlib
import io
import json
import pickle
import shutil
from functools import partial
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

import keras_dbn as kd
from keras_dbn_cli.main import main

# Each file differs from `parcels_plain.csv` in one column.
PARCEL_FILES = ("plain", "zoned", "short_years", "kg", "respelled", "rare", "shop_ids", "no_id")
SCORED_FILES = {
    "classify": [f"parcels_{name}.csv" for name in PARCEL_FILES],
    "regress": ["harvests.xlsx"],
    "autoencode": ["images.npy"],
    "unsupervised": ["plants_new.csv"],
}
RBM_MODELS = ("bernoulli", "categorical", "mixed")
KERAS_FILES = (*RBM_MODELS, "gaussian", "dbn", "classifier", "regressor", "autoencoder")
QUICK = ["--finetune_rate=0.02", "--patience=0", "--batch_size=16"]


def command(*words):
    """Runs the command line, and returns what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        status = main([str(word) for word in words])
    assert status == 0, printed.getvalue()
    return printed.getvalue()


def raw_rows(folder, task):
    """Returns rows for a loaded run, with parsed numbers and with times that name no zone."""
    if task == "autoencode":
        return np.load(folder / "data/images.npy")[:5]
    if task == "regress":
        return pd.read_excel(folder / "data/harvests.xlsx").drop(columns="crop").head()
    if task == "unsupervised":
        return pd.read_csv(folder / "data/plants_new.csv")
    rows = pd.read_csv(folder / "data/parcels_plain.csv", parse_dates=["sent", "born"])
    return rows.assign(colour=["Red", "teal", "mauve", "red", None])


def zoned_frame(count):
    sent = pd.date_range("2024-03-25", periods=count, freq="7h", tz="Australia/Sydney")
    return pd.DataFrame({"sent": sent, "weight": np.sin(np.arange(count))})


def digit_frame(count):
    rows = np.arange(count)
    columns = {
        "flat_id": 500 + 7 * rows % 101,
        "postcode": np.array(["01234", "20095", "80331"])[rows % 3],
        "rooms": (1 + rows % 4).astype(str),
        "area": (50 + 20 * np.sin(rows)).round(1).astype(str),
    }
    return pd.DataFrame(columns)


def bits():
    """Returns rows of two one-hot groups, which every kind of visible unit takes."""
    rows = np.arange(24)
    return np.hstack([np.eye(2)[rows % 2], np.eye(3)[rows % 3]]).astype("float32")


def pretrain(checkpoint_dir, epochs):
    sampler = kd.samplers.PersistentCD(num_chains=4)
    dbn = kd.DBN([kd.BernoulliRBM(4, sampler=sampler, seed=0), kd.BernoulliRBM(3, seed=1)])
    options = {"epochs": epochs, "batch_size": 8, "checkpoint_dir": checkpoint_dir, "verbose": 0}
    begun = []
    counter = keras.callbacks.LambdaCallback(on_epoch_begin=lambda epoch, _: begun.append(epoch))
    kd.DBNPretrainer(dbn, "adam").fit(bits(), callbacks=[counter], **options)
    return {"features": dbn(bits()[:6]), "epochs_begun": begun}


def loaded_run(task, folder):
    fitted, rows = kd.load_run(folder / task / "run"), raw_rows(folder, task)
    return {"predict": fitted.predict(rows), "transform": fitted.transform(rows, 0)} | (
        fitted.outputs(rows)
    )


def scored(export, source):
    """Returns the columns that `predict` adds, for the first rows."""
    command("predict", f"--model={export}", f"--input={source}", "--output=scored.csv")
    table = pd.read_csv("scored.csv").head()
    if source.suffix != ".npy":
        read = pd.read_csv if source.suffix == ".csv" else pd.read_excel
        table = table.drop(columns=read(source).columns)
    return table.to_dict("list")


def predicted(task, name, folder):
    return scored(folder / task / "export", folder / "data" / name)


def served(export, **inputs):
    loaded = tf.saved_model.load(str(export))
    function = loaded.signatures["serving_default"]
    specs = function.structured_input_signature[1]
    outputs = function(**{key: tf.constant(inputs[key], specs[key].dtype) for key in specs})
    return {
        name: values.numpy().astype(str) if values.dtype == tf.string else values
        for name, values in outputs.items()
    }


def signature_inputs(folder, task):
    if task == "recommend":
        return {"item_ids": [["0", "2", "3"]], "ratings": [[5, 5, 1]]}
    rows = raw_rows(folder, task)
    if task == "autoencode":
        return {"inputs": rows}
    if task == "classify":
        rows = rows.astype(dict.fromkeys(["sent", "born", "shop_id"], str)).fillna({"colour": ""})
    return rows.rename(columns={"Größe": "grosse"}).to_dict("list")


def signature(task, folder):
    return served(folder / task / "export/1", **signature_inputs(folder, task))


def sampled(export):
    command("sample", f"--model={export}", "--count=5", "--steps=3", "--output=samples.csv")
    return pd.read_csv("samples.csv").to_dict("list")


def recommended(export):
    printed = command("recommend", f"--model={export}", "--user=3", "--top=3")
    return pd.read_csv(io.StringIO(printed), sep="\t").to_dict("list")


def exported_again(task, folder):
    export = kd.export_saved_model(kd.load_run(folder / task / "run"), "again")
    answers = {"signature": served(export, **signature_inputs(folder, task))}
    for name in SCORED_FILES.get(task, ()):
        answers[name] = scored(export, folder / "data" / name)
    if task == "unsupervised":
        answers["sample"] = sampled(export)
    if task == "recommend":
        answers["recommend"] = recommended(export)
    return {f"{part}: {name}": each[name] for part, each in answers.items() for name in each}


def ratings_of(recommender):
    ratings = {"ratings": recommender.predict([0, 1, 2], [3, 4, 5])}
    return ratings | recommender.recommend(0, k=3).to_dict("list")


def pretrained(folder):
    """With no fine-tuning, the answers depend only on the stored stack and on how rows are read."""
    flags = [f"--dataset={folder}/data/parcels.csv", f"--pretrained={folder}/classify/run"]
    command("train", *flags, "--target=shift", "--finetune_epochs=0", "--run_dir=run", *QUICK)
    features = kd.load_run("run").transform(raw_rows(folder, "classify"))
    return pd.read_csv("run/test_predictions.csv").to_dict("list") | {"features": features}


def resumed(folder):
    shutil.copytree(folder / "unfinished", ".", dirs_exist_ok=True)
    record = json.loads(Path("run/run.json").read_text())
    flags = record["flags"]
    flags |= {name: str(Path(flags[name]).absolute()) for name in ("dataset", "export_dir")}
    Path("run/run.json").write_text(json.dumps(record))
    printed = command("train", *(f"--{name}={flags[name]}" for name in flags), "--run_dir=run")
    # A run that started again would come to the same answers.
    assert "resuming after epoch 4" in printed
    rows = raw_rows(folder, "unsupervised")
    return {"probabilities": kd.load_run("run").predict_proba(rows)}


def keras_file(name, folder):
    model, x = keras.saving.load_model(folder / f"keras/{name}.keras"), bits()
    answers = {"outputs": model(x[:6])}
    if name == "dbn":
        answers["samples"] = model.sample(4, steps=3, seed=0)
    if name in RBM_MODELS:
        answers["free_energy"] = model.rbm.free_energy(x[:6])
        model.fit(x, batch_size=8, verbose=0)
        answers["outputs_after_another_epoch"] = model(x[:6])
    return answers


def unpickled(name, folder):
    estimator = pickle.loads((folder / f"pickles/{name}.pickle").read_bytes())
    if name == "classifier":
        rows = zoned_frame(6)
        return {"labels": estimator.predict(rows), "probabilities": estimator.predict_proba(rows)}
    if name == "regressor":
        # Training had neither 7 rooms nor the postcode without its zero.
        rows = digit_frame(6).replace({"rooms": {"4": "7"}})
        rows.loc[0, "postcode"] = "1234"
        return {"values": estimator.predict(rows)}
    return {"features": estimator.transform(bits()[:6])}


def _questions():
    for task, names in SCORED_FILES.items():
        yield f"load_run-{task}", partial(loaded_run, task)
        for name in names:
            yield f"predict-{name}", partial(predicted, task, name)
    for task in (*SCORED_FILES, "recommend"):
        yield f"signature-{task}", partial(signature, task)
        yield f"exported_again-{task}", partial(exported_again, task)
    for name in KERAS_FILES:
        yield f"keras-{name}", partial(keras_file, name)
    for name in ("classifier", "regressor", "transformer"):
        yield f"pickle-{name}", partial(unpickled, name)


QUESTIONS = dict(_questions()) | {
    "load_run-recommend": lambda folder: ratings_of(kd.load_run(folder / "recommend/run")),
    "recommender": lambda folder: ratings_of(kd.RBMRecommender.load(folder / "recommender.npz")),
    "recommend": lambda folder: recommended(folder / "recommend/export"),
    "sample": lambda folder: sampled(folder / "unsupervised/export"),
    "signature-keras": lambda folder: served(folder / "keras/export/1", inputs=bits()[:6]),
    "pretrained": pretrained,
    "unfinished": resumed,
    "checkpoints": lambda folder: pretrain(shutil.copytree(folder / "checkpoints", "copy"), [2, 4]),
}
