import shutil
from pathlib import Path

import cli_data
import numpy as np
import openpyxl
import pandas as pd
import pytest
from cli_runs import call

import keras_dbn as kd

PROBABILITIES = ["probability_@ivy", "probability_fern", "probability_moss"]


@pytest.fixture
def predict(shared):
    def run(name, source, output="out.csv", status=0):
        words = f"--model={shared(name).exports}", f"--input={source}", f"--output={output}"
        result = call("predict", *words)
        assert result.status == status, result.err
        assert Path(output).exists() == (status == 0) or source == output
        return result

    return run


@pytest.fixture
def new():
    """Rows whose columns are in another order, with one more, a gap and an unknown category."""
    table = cli_data.plants(30, seed=5)[["colour", "fixed acidity", "Größe"]]
    table.insert(1, "ticket", [f"{number:04}" for number in range(30, 0, -1)])
    table.loc[3, "Größe"], table.loc[4, "colour"] = np.nan, "blue"
    table.to_csv("new.csv", index=False)
    return table


def test_answers_follow_the_rows_and_agree_with_load_run(predict, shared, new):
    predict("plants", "new.csv")
    scored, fitted = pd.read_csv("out.csv", dtype=str), kd.load_run(shared("plants").folder)
    assert list(scored) == [*new, "label", *PROBABILITIES]
    assert scored["ticket"].tolist() == new["ticket"].tolist()
    assert scored["label"].str.lstrip("'").tolist() == fitted.predict(new).tolist()
    found = scored[PROBABILITIES].astype(float)
    np.testing.assert_allclose(found, fitted.predict_proba(new), atol=1e-6)
    assert {*scored["colour"], *scored["label"]} >= {"'=1+1", "'@ivy", "grün"}


def test_a_workbook_has_numbers_as_numbers_and_no_formula(predict, new):
    predict("plants", "new.csv", "made/out.xlsx")
    colours, tickets, acidity, *_ = openpyxl.load_workbook("made/out.xlsx").active.columns
    assert [cell.value for cell in colours[1:]] == new["colour"].tolist()
    assert {cell.data_type for cell in (*colours, *tickets)} == {"s"}
    assert [cell.value for cell in acidity[1:]] == new["fixed acidity"].tolist()


def test_parquet_holds_the_input_and_a_value_for_each_target(predict, shared, new):
    predict("prices", "new.csv", "out.parquet")
    scored = pd.read_parquet("out.parquet")
    pd.testing.assert_frame_equal(scored[list(new)], new)
    expected = kd.load_run(shared("prices").folder).predict(new)
    np.testing.assert_allclose(scored[["value_price", "value_mass"]], expected, rtol=1e-6)


def test_a_column_called_label_is_kept(predict, new):
    new.assign(label="mine").to_csv("new.csv", index=False, sep=";", decimal=",")
    assert "'predicted_label'" in predict("plants", "new.csv").out
    scored = pd.read_csv("out.csv")
    assert set(scored["label"]) == {"mine"}
    assert set(scored["predicted_label"]) == {"'@ivy", "fern", "moss"}


def test_an_unknown_category_is_an_anomaly(predict, new):
    predict("plant_model", "new.csv")
    scored = pd.read_csv("out.csv")
    assert scored["is_anomaly"][4]
    assert scored["is_anomaly"].sum() < 8


def test_an_image_folder_gets_a_row_for_each_file(predict, shared, files):
    predict("pixels", files / "photos")
    scored, x = pd.read_csv("out.csv"), cli_data.pixels()[0]
    rows = [int(Path(file).stem) for file in scored["file"]]
    assert sorted(rows) == list(range(60))
    assert (
        scored["label"].tolist() == kd.load_run(shared("pixels").folder).predict(x[rows]).tolist()
    )


def test_both_splits_are_scored_and_images_are_flattened_for_a_flat_model(predict, shared, files):
    predict("autoencoder", files / "pixels.npz")
    scored = pd.read_csv("out.csv")
    assert scored.pop("split").tolist() == ["train"] * 300 + ["test"] * 100
    expected = kd.load_run(shared("autoencoder").folder).predict(np.load(files / "flat.npy"))
    np.testing.assert_allclose(scored, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "source", "output", "message"),
    [
        ("plants", "few.csv", "out.csv", "fixed acidity"),
        ("plants", "wide.npy", "out.csv", "Größe"),
        ("pixels", "wide.npy", "out.csv", "takes data of shape (rows, 8, 8)"),
        ("pixels", "new.csv", "out.csv", "must hold numbers"),
        ("plants", "new.csv", "new.csv", "--output would replace --input"),
        ("plants", "new.csv", "out.json", "--output must end in one of"),
        ("plants", "new.csv", "new.csv/out.csv", "Choose another --output"),
        ("ratings", "new.csv", "out.csv", "keras-dbn recommend"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(predict, new, name, source, output, message):
    new.drop(columns="fixed acidity").to_csv("few.csv", index=False)
    np.save("wide.npy", np.ones((2, 9)))
    assert message in predict(name, source, output, status=1).err


@pytest.mark.parametrize("damaged", ["saved_model.pb", "variables/variables.index", "schema"])
def test_a_damaged_export_is_refused(shared, new, damaged):
    copy = shutil.copytree(shared("plants").exports / "1", Path("copy"))
    if damaged == "schema":
        (copy / "assets/schema.json").write_text('{"task": "classify"}')
    else:
        (copy / damaged).write_bytes((copy / damaged).read_bytes()[:100])
    result = call("predict", "--model=copy", "--input=new.csv", "--output=out.csv")
    assert result.status == 1
    assert "in copy is damaged" in result.err
