"""Whatever form a table comes in, its rows get the same answers."""

import contextlib
import io
import unicodedata

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_dbn as kd
from keras_dbn_cli.main import main

ROWS = 60
WORDS = [["NA", "EU", "AS"], ["Nîmes", "Köln", "São Paulo"], ["007", "012", "340"], [True, False]]
FORMS = ("english.csv", "german.csv", "book.xlsx", "typed.parquet")


def random_table(random):
    """Returns columns in their own types, with gaps in some."""
    start = pd.Timestamp(year=random.integers(1950, 2030), month=3, day=1)
    minutes = pd.to_timedelta(random.integers(90 * 1440, size=ROWS), "min")
    zone = random.choice(["Europe/Berlin", "Asia/Kolkata", "America/Denver"])
    columns = {
        "Größe": (random.normal(size=ROWS) * 10.0 ** random.integers(0, 5)).round(3),
        "count": random.integers(5000, size=ROWS),
        "share": random.random(ROWS).round(2),
        "day": (start + minutes[::-1]).normalize(),
        "sent at": (start + minutes).tz_localize("UTC").tz_convert(zone),
        **{f"word {at}": random.choice(words, ROWS) for at, words in enumerate(WORDS)},
    }
    table = pd.DataFrame(columns).iloc[:, random.permutation(len(columns))]
    for name in ("Größe", "day", "word 1"):
        table[name] = table[name].mask(random.random(ROWS) < 0.1)
    return table.assign(y=random.normal(size=ROWS).round(2))


def write_forms(table, folder):
    def written(marks, day):
        def number(value):
            return f"{value:,}".translate(str.maketrans(",.", marks))

        numbers = {
            name: table[name].map(number, "ignore") for name in table.select_dtypes("number")
        }
        times = table["sent at"].map(pd.Timestamp.isoformat)
        return table.assign(**numbers, day=table["day"].dt.strftime(day), **{"sent at": times})

    written(",.", "%m/%d/%Y").to_csv(folder / FORMS[0], index=False)
    german = {"sep": ";", "encoding": "utf-16", "lineterminator": "\r\n"}
    written(".,", "%d.%m.%y").to_csv(folder / FORMS[1], index=False, **german)
    clocks = table.assign(**{"sent at": table["sent at"].dt.tz_localize(None)})
    clocks.to_excel(folder / FORMS[2], index=False)
    table.to_parquet(folder / FORMS[3])


def command(*words):
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(list(words)) == 0


def signature_inputs(table, schema):
    def value(cell, kind):
        if kind == "number":
            return float(cell)
        text = "" if pd.isna(cell) else cell.isoformat() if kind == "date" else str(cell)
        return unicodedata.normalize("NFD", text)

    return {
        each["key"]: [value(cell, each["kind"]) for cell in table[name]]
        for name, each in schema["columns"].items()
    }


@pytest.mark.parametrize(("seed", "trained_on"), list(enumerate(FORMS)))
def test_every_route_gives_one_answer(seed, trained_on, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = random_table(np.random.default_rng(seed))
    write_forms(table, tmp_path)
    quick = ["--hidden_units=8", "--pretrain_epochs=1", "--finetune_epochs=3", "--test_fraction=0"]
    command(
        "train",
        f"--dataset={trained_on}",
        "--target=y",
        "--run_dir=run",
        "--export_dir=export",
        *quick,
    )
    fitted = kd.load_run("run")
    assert len(fitted.encoder.columns) == table.shape[1] - 1
    expected = fitted.predict(table)
    assert len(np.unique(expected)) == ROWS

    answers = {"read_csv": fitted.predict(pd.read_csv(FORMS[0]))}
    answers["strings"] = fitted.predict(
        pd.read_csv(FORMS[1], sep=";", encoding="utf-16", dtype=str)
    )
    for form in FORMS:
        command("predict", "--model=export", f"--input={form}", "--output=scored.parquet")
        answers[form] = pd.read_parquet("scored.parquet")["value"]
    export = tf.saved_model.load("export/1")
    serve = export.signatures["serving_default"]
    specs, inputs = serve.structured_input_signature[1], signature_inputs(table, fitted.schema())
    answers["signature"] = serve(**{k: tf.constant(inputs[k], specs[k].dtype) for k in specs})[
        "value"
    ]
    for route, found in answers.items():
        assert_allclose(found, expected, atol=1e-5, err_msg=route)


@pytest.mark.parametrize("seed", range(25))
def test_every_file_and_frame_is_read_as_the_same_values(seed, tmp_path):
    table = random_table(np.random.default_rng(100 + seed))
    write_forms(table, tmp_path)
    expected = kd.columns.read_columns(table, {}).values
    for form in FORMS:
        found = kd.data.load(tmp_path / form).x
        found["word 3"] = found["word 3"].str.title()
        pd.testing.assert_frame_equal(found, expected, obj=form)
