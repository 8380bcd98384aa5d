import re
from decimal import Decimal
from pathlib import Path

import cli_data
import numpy as np
import openpyxl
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


def test_a_header_and_signed_amounts_stay_and_a_word_for_a_gap_is_pointed_out():
    lines = [",cost,cost,sex", *(f"{at},-${at % 7}.50,{at % 5},NA" for at in range(30))]
    Path("in.csv").write_text("\n".join([*lines, "30,,1,m"]))
    out = impute("--input=in.csv", "--output=out.csv", "--pretrain_epochs=1").out
    *kept, last = Path("out.csv").read_text().splitlines()
    assert kept == lines and re.fullmatch(r"30,-\$\d\.50,1,m", last)
    assert "to have them filled, in: 'sex'" in out


def test_a_workbook_and_parquet_keep_the_types_of_their_cells(shared):
    model = f"--model={shared('plant_model').exports}"
    table = cli_data.plants(6).assign(species="fern", colour="red", paid=True, share=0.25, id=7)
    table["Größe"] = [None, *(Decimal(f"{size:.1f}") for size in table["Größe"][1:])]
    table["fixed acidity"] = table["fixed acidity"].astype("str")
    table.to_parquet("in.parquet")
    impute(model, "--input=in.parquet", "--output=out.parquet")
    filled = pd.read_parquet("out.parquet").astype({"id": int})
    assert filled[1:].equals(table[1:]) and isinstance(filled["Größe"][0], Decimal)

    table.assign(tags=[[1, 2]] * 6).to_parquet("lists.parquet")
    impute(model, "--input=lists.parquet", "--output=lists.xlsx")

    book = openpyxl.Workbook()
    for row in [list(table), *table.assign(**{"fixed acidity": 7.05}).to_numpy().tolist()]:
        book.active.append(row)
    for cell in (*book.active["B"][1:], *book.active["H"][1:]):
        cell.number_format = "0%"
    book.save("in.xlsx")
    impute(model, "--input=in.xlsx", "--output=out.xlsx")
    before, after = (openpyxl.load_workbook(name).active for name in ("in.xlsx", "out.xlsx"))
    assert list(after.values)[2:] == list(before.values)[2:] and after["A2"].value > 0
    assert after["B2"].number_format == after["H7"].number_format == "0.00%"


def test_gaps_among_only_rare_categories_stay_with_a_message():
    lines = [f"{at % 7},{f'w{at // 2}' * bool(at)}" for at in range(120)]
    Path("in.csv").write_text("\n".join(["a,word", *lines]))
    out = impute("--input=in.csv", "--output=out.csv", "--pretrain_epochs=1").out
    assert "too rare to store: 'word'" in out


def test_a_model_of_an_array_refuses_a_table(shared):
    pd.DataFrame(cli_data.pixels()[0][:5].reshape(5, -1)).add_prefix("p").to_csv(
        "in.csv", index=False
    )
    flags = (f"--model={shared('digit_model').exports}", "--input=in.csv", "--output=out.csv")
    assert "learned from an array" in impute(*flags, status=1).err
