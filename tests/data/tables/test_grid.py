import csv
import gzip

import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_dbn.data import ReadOptions, load
from keras_dbn.errors import InputError

HEADER = "art,größe,mass,place\n"
BODY = "fern,1.5,3750,España\nmoss,,3800,NA\nfern,2.25,1200,\nmoss,4.5,900,None\n" * 3
CLEAN = HEADER + BODY
EXPECTED = pd.DataFrame(
    {
        "art": ["fern", "moss"] * 6,
        "größe": [1.5, None, 2.25, 4.5] * 3,
        "mass": [3750, 3800, 1200, 900] * 3,
        "place": ["España", "NA", None, "None"] * 3,
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
FORMS = {
    "clean": CLEAN,
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("3750", "3.750"),
    "thousands commas": CLEAN.replace("3750", '"3,750"'),
    "tabs": CLEAN.replace(",", "\t"),
    "old Mac lines": CLEAN.replace("\n", "\r"),
    "padding": CLEAN.replace(",", " , ").replace("fern", "fern\0", 1),
    "last delimiter": CLEAN.replace("\n", ",\r\n"),
    "title": "Plants, spring 2024\n\n" + GERMAN,
    "padded titles": "Plants,,,\nExported,2024-01-05,,\n,,,\n" + CLEAN,
    "Excel's hint": "sep=;\n" + GERMAN,
    "blank rows": "\n" + CLEAN.replace("NA\n", "NA\n\n , ,,\n-,-,-,-\n"),
    "totals and source": CLEAN + "Total,24.75,28950,\n\nSource: the garden\n",
    "decomposed accents": CLEAN.replace("ñ", "n\u0303", 1).replace("ö", "o\u0308"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(saved, form):
    pd.testing.assert_frame_equal(load(saved(FORMS[form])).x, EXPECTED)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_encoding_needs_no_flag(saved, encoding):
    pd.testing.assert_frame_equal(load(saved(GERMAN, encoding=encoding)).x, EXPECTED)


def test_a_pound_sign_is_not_taken_for_a_letter(saved):
    assert load(saved("item,price\n" + "a,£7.50\n" * 200, encoding="cp1252")).x["price"][0] == 7.5


def test_a_compressed_table_is_read(tmp_path):
    (tmp_path / "plants.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    found = load(tmp_path / "plants.csv.gz")
    assert (found.name, found.x.shape) == ("plants", (12, 4))


def test_a_workbook_is_read_past_its_cover_and_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("data")
    for row in [["Plants"], [], list(EXPECTED), *EXPECTED.to_numpy(na_value=None).tolist()]:
        sheet.append([None, *row])
    book.save(tmp_path / "plants.xlsx")
    pd.testing.assert_frame_equal(load(tmp_path / "plants.xlsx").x, EXPECTED)
    with pytest.raises(InputError, match="sheets Sheet, data"):
        load(tmp_path / "plants.xlsx", options=ReadOptions(sheet="other"))


@pytest.mark.parametrize(
    ("text", "names", "num_rows"),
    [
        (BODY, ["column_0", "column_1", "column_2", "column_3"], 12),
        ("Plants\n" + BODY, ["column_0", "column_1", "column_2", "column_3"], 12),
        ("1,2,3\n4,5,6\n", ["column_0", "column_1", "column_2"], 2),
        ("0,1,2\n0.5,4,7\n", ["0", "1", "2"], 1),
        ("0,1,y\n0.5,4,7\n0.1,3,2\n", ["0", "1", "y"], 2),
        ("land,2019,2020,2021\nPeru,1,5,2\n", ["land", "2019", "2020", "2021"], 1),
        ("hue,size\n" + "red,big\ntan,wee\n" * 6, ["hue", "size"], 12),
        ("red,big\ntan,wee\n" * 6, ["column_0", "column_1"], 12),
        ("land,2000,2005\nPeru,1,5\n", ["land", "2000", "2005"], 1),
        ("tags\tv\n" + "a,b,c,d\t1\n" * 9, ["tags", "v"], 9),
        ("a,b\n+,-\n-,-\n-,+\n", ["a", "b"], 3),
        ("a,b\nx,1\n\nSource: the office, 2024\n", ["a", "b"], 1),
        ("a,b\nx,1\nSource: me,\n", ["a", "b"], 1),
        ("city\nNew York\nLa Paz\n", ["city"], 2),
        (",a,a,a_2\n0,1,2,3\n", ["column_0", "a", "a_3", "a_2"], 1),
        ("loss,cost\nPart,1\nTotal,9\nTotal,8\n", ["loss", "cost"], 3),
    ],
)
def test_header_and_rows_are_told_apart(saved, text, names, num_rows):
    x = load(saved(text)).x
    assert (list(x), len(x)) == (names, num_rows)


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.text('a" ,;\n', max_size=5), min_size=1, max_size=4))
def test_any_cell_that_csv_writes_is_read_back(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("cells") / "table.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("n", "cell", "m"), *((1, cell, 2) for cell in cells)])
    assert load(path).cells["cell"].tolist() == cells


def test_the_limit_on_a_cell_counts_characters_anywhere_in_the_file(saved):
    start = HEADER + BODY * 20 + "fern,1,2,"
    assert len(load(saved(start + "é" * 131_072)).x["place"].iloc[-1]) == 131_072
    with pytest.raises(InputError, match=r"line 242.*longer than 131,072"):
        load(saved(start + "e" * 131_073))


def test_flags_override_what_is_found(saved):
    options = ReadOptions(skip_rows=1, header=True, delimiter=" ", encoding="mac_roman")
    x = load(saved("9 9\n400  410\n  1 é\n", encoding="mac_roman"), options=options).x
    assert x.to_dict("list") == {"400": [1], "410": ["é"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (CLEAN + "fern,1.", "line 14 has 2 cells, but line 1 has 4"),
        (CLEAN + "\n,,,\nfern,tall,1,Peru\n", "line 16, column 'größe'"),
        (CLEAN + 'fern,1,2,"Peru', "line 14: a quoted cell does not end"),
        (CLEAN + "fern,1,5,3750,Peru\n", "line 14 has 5 cells"),
        (CLEAN + 'fern,1,2,"Peru\n' + BODY, "line 14: a quoted cell does not end"),
        ("kind,400,410\n" + "a,1,2\nb,3,4\n" * 6, "`header="),
        ("x\n1,5\n2,5\n3\n", "`delimiter`"),
        ("\0\1\2\3" * 50, "binary"),
        ("1," * 10_000 + "1\n", "10,000 columns"),
    ],
    ids=lambda value: repr(value[-12:]),
)
def test_a_broken_or_ambiguous_file_names_the_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        load(saved(text))


def test_a_file_that_unpacks_past_its_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("keras_dbn.data.tables.delimited.UNPACKED_MB", 1)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n" + b"1,0\n" * 10**6))
    with pytest.raises(InputError, match="limit is 1 MB"):
        load(tmp_path / "t.csv.gz")
