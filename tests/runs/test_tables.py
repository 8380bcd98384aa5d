import openpyxl
import pandas as pd
import pytest

from keras_dbn.runs.tables import without_formulas, write_table

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(1)", " =1", "\t1", "-1+1", "-1 A1|B", "-1 F(2)"]
HARMLESS = ["-1", "+1,5", "-1e-3", "-", "a=b", "#N/A", "-$3,400.50", "-5 °C", "-1,5 €"]


@pytest.mark.parametrize(("suffix", "delimiter"), [(".csv", ","), (".tsv", "\t")])
@pytest.mark.parametrize("kind", ["str", "object", "category"])
def test_only_text_that_would_run_gets_an_apostrophe(tmp_path, suffix, delimiter, kind):
    frame = pd.DataFrame({"=name": pd.Series(FORMULAS + HARMLESS, dtype=kind), "number": -2})
    write_table(frame, path := tmp_path / f"out{suffix}")
    written = pd.read_csv(path, sep=delimiter, keep_default_na=False)
    assert written["'=name"].tolist() == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert set(written["number"]) == {-2}
    assert frame["=name"].tolist() == FORMULAS + HARMLESS


@pytest.mark.parametrize("text", [*FORMULAS, "-1.5=A1", "\n=1"])
def test_one_formula_among_plain_text_and_gaps_is_found(text):
    cells = without_formulas(pd.DataFrame({"a": ["fern", "-1.5", "", None, text]}))["a"]
    assert cells.dropna().tolist() == ["fern", "-1.5", "", f"'{text}"]


def test_columns_whose_names_become_one_keep_their_own_cells():
    frame = without_formulas(pd.DataFrame({"=a": ["=1"], "'=a": ["b"]}))
    assert frame.to_numpy().tolist() == [["'=1", "b"]]


def test_a_workbook_takes_formulas_control_characters_and_time_zones_as_text(tmp_path):
    times = pd.Timestamp("2024-01-31 08:30", tz="UTC")
    write_table(pd.DataFrame({"=a": ["=1", "#N/A", "\a"], "b": times}), tmp_path / "out.xlsx")
    texts, times = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [cell.value for cell in texts] == ["=a", "=1", "#N/A", "\ufffd"]
    assert {cell.data_type for cell in texts} == {"s"}
    assert times[1].value == "2024-01-31 08:30:00+00:00"
