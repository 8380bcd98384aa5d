import cli_data
import numpy as np
import pandas as pd
import pytest
from cli_runs import call
from PIL import Image


@pytest.fixture
def sample(shared):
    def run(name, *flags, status=0):
        result = call("sample", f"--model={shared(name).exports / '1'}", "--steps=50", *flags)
        assert result.status == status, result.err
        return result

    return run


def test_images_come_as_a_grid(sample):
    sample("digit_model", "--count=9")
    with Image.open("samples.png") as image:
        assert (image.size, image.mode) == ((26 * 20, 26 * 20), "L")
        assert len(image.getcolors()) > 20


def test_an_array_is_in_the_datas_own_values_and_follows_the_seed(sample):
    for name, seed in (("a", 0), ("b", 0), ("c", 1)):
        sample("digit_model", f"--output={name}.npy", f"--seed={seed}")
    first, same, other = (np.load(f"{name}.npy") for name in "abc")
    assert (first.shape, set(np.unique(first))) == ((100, 8, 8), {0, 255})
    assert first.mean() == pytest.approx(cli_data.pixels()[0].mean(), rel=0.2)
    assert (first == same).all() and (first != other).any()


def test_a_tables_rows_have_its_columns_and_no_batch_repeats(sample):
    sample("plant_model", "--count=4200")
    rows = pd.read_csv("samples.csv")
    assert list(rows) == ["Größe", "fixed acidity", "colour"]
    assert set(rows["colour"]) == {"red", "grün", "'=1+1"}
    assert rows["Größe"].mean() == pytest.approx(cli_data.plants()["Größe"].mean(), abs=25)
    assert len(rows) == 4200 and np.mean(rows["Größe"][:104].values == rows["Größe"][-104:]) < 0.1


@pytest.mark.parametrize(
    ("name", "message"),
    [("plants", "Train with --task=unsupervised"), ("plant_model", "must end in one of .npy")],
)
def test_what_cannot_be_sampled_is_refused(sample, name, message):
    assert message in sample(name, "--output=out.png", status=1).err


def test_given_cells_stand_in_every_row(sample):
    sample("plant_model", "--given=colour=red,fixed acidity=5.1", "--count=50")
    rows = pd.read_csv("samples.csv")
    assert (set(rows["colour"]), set(rows["fixed acidity"])) == ({"red"}, {5.1})
    assert rows["Größe"].median() > 1060


@pytest.mark.parametrize(
    ("given", "status", "message"),
    [
        ("colour=pink", 1, "--given has 'pink' for 'colour', but its categories are"),
        ("shade=red", 1, "--given names 'shade'"),
        ("colour", 2, "must look like --given=COLUMN=VALUE"),
    ],
)
def test_what_cannot_be_given_is_refused(sample, given, status, message):
    assert message in sample("plant_model", f"--given={given}", status=status).err


def test_the_report_sets_drawn_columns_beside_real_ones_and_checks_for_copying(shared):
    folder = shared("plant_model").folder
    assert (folder / "figures" / "drawn_columns.png").exists()
    assert "Check for copying" in (folder / "report.html").read_text("utf-8")
