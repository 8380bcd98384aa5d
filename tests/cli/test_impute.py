import re
from pathlib import Path

import cli_data
import numpy as np
import pandas as pd
import pytest
from cli_runs import call

FORMAT_1 = Path(__file__).parents[1] / "stored" / "format_1"


def impute(*flags, status=0):
    result = call("impute", *flags)
    assert result.status == status, result.err
    return result


def test_a_file_is_filled_in_its_own_style_by_a_model_of_itself():
    table = cli_data.plants()[["Größe", "price", "species"]].replace("@ivy", "ivy")
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.1).assign(notes=None)
    table.insert(0, "code", [f"P-{number:04}" for number in range(len(table))])
    table.to_csv("in.csv", sep=";", decimal=",", float_format="%.2f", index=False)
    out = impute("--input=in.csv", "--output=out.csv", "--pretrain_epochs=20").out
    before, after = (pd.read_csv(name, sep=";", dtype=str) for name in ("in.csv", "out.csv"))
    assert after.mask(before.isna()).equals(before)
    assert after["Größe"].str.fullmatch(r"\d+,\d0").all()
    assert set(after["species"]) == {"fern", "moss", "ivy"}
    assert "training saw no values in them, or left them out: 'notes'" in out
    ours, mean = re.search(r"RMSE is ([\d.]+) .* gives (\d\.\d+)", out).groups()
    assert float(ours) < 0.6 * float(mean) and "hidden categories" in out
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv"]


def test_an_export_writes_copies_that_differ_only_in_the_gaps(shared):
    table = cli_data.plants(30, seed=1)
    table.loc[:9, "Größe"] = np.nan
    table.to_parquet("in.parquet")
    model = f"--model={shared('plant_model').exports}"
    impute(model, "--input=in.parquet", "--output=out.parquet", "--draws=2")
    first, second = (pd.read_parquet(f"out_{number}.parquet") for number in (1, 2))
    assert first[10:].equals(table[10:]) and second[10:].equals(table[10:])
    assert first.notna().all(axis=None) and (first["Größe"] != second["Größe"]).sum() > 7


def test_an_array_of_images_is_filled_by_the_stack(shared):
    x = cli_data.pixels()[0][:20].astype(float)
    x[:, 3] = np.nan
    np.save("in.npy", x)
    impute(f"--model={shared('digit_model').exports}", "--input=in.npy", "--output=out.npy")
    filled = np.load("out.npy")
    assert np.isfinite(filled).all() and (filled == x).sum() == 20 * 56


@pytest.mark.parametrize(
    ("model", "output", "message"),
    [
        ("classify", "out.csv", "--task=classify, and cannot fill gaps"),
        ("unsupervised", "out.csv", "an earlier keras-dbn wrote it"),
        ("unsupervised", "in.csv", "would replace --input"),
    ],
)
def test_what_cannot_be_filled_is_refused(model, output, message):
    Path("in.csv").write_text("a,b\n1,2\n")
    flags = (f"--model={FORMAT_1 / model / 'export'}", "--input=in.csv", f"--output={output}")
    assert message in impute(*flags, status=1).err
