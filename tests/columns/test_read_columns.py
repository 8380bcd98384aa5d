import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from numpy.testing import assert_allclose

from keras_dbn.columns import Hints, read_columns
from keras_dbn.data import ReadOptions, load
from keras_dbn.errors import InputError


def first(cells):
    return read_columns(pd.DataFrame({"value": cells}), {})


def later(training, cells):
    return read_columns(pd.DataFrame({"value": cells}), first(training).columns).values["value"]


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("training", "cells", "expected"),
    [
        (["1,5", "2,25"], ["1,234"], [1.234]),
        (["1,000.5", "2.5"], ["1,234"], [1234]),
        (["1,5", "2,25"], ["1.5", "1.234"], [1.5, 1.234]),
        (["1.5 kg", "2 kg"], ["3", "4 kg"], [3, 4]),
        (["15%", "80%"], [15, 0.5], [15, 0.5]),
        (["15%", "80%"], ["0.5%"], [0.5]),
        (["0.2%", "0.9%"], [0.5], [0.5]),
        ([0.15, 0.8], ["50%"], [0.5]),
        ([-0.05, 0.07], ["-5%", "7%"], [-0.05, 0.07]),
        ([0.4, 1.5], ["120%"], [1.2]),
        ([2.5, 4.0], ["3%"], [3]),
        ([datetime.time(8, 30)], ["12:15"], [44_100]),
        ([0, 1], [True, False], [1, 0]),
        (pd.to_timedelta([1, 2], "h"), ["0 days 00:30:00", "1:00:00"], [1800, 3600]),
        (["5 min", "7 min"], pd.to_timedelta([90], "s"), [1.5]),
    ],
)
def test_training_decides_what_later_numbers_mean(training, cells, expected):
    assert_allclose(later(training, cells), expected)


@pytest.mark.parametrize(
    ("training", "cells", "message"),
    [
        (["1.5 kg", "2 kg"], ["1500 g"], "'value'.*'g'.*'kg'"),
        (["$5", "$7"], ["€5"], r"'value'.*'€'.*'\$'"),
        (["15%", "80%"], [0.15, 0.8], "'value' was in '%'"),
        (["-15%", "180%"], [-0.15, 1.8] * 6, "'value' was in '%'"),
        (["1/1/2020", "1/1/2021"], ["7/1/2022"], "`day_first"),
    ],
)
def test_another_unit_is_refused(training, cells, message):
    with pytest.raises(InputError, match=message):
        later(training, cells)


@pytest.mark.parametrize(
    ("cells", "years"),
    [
        (["3/25/55", "7/14/85", "1/30/94"], [1955, 1985, 1994]),
        (["3/25/99", "7/14/03"], [1999, 2003]),
        (["3/25/24", "7/14/31"], [2024, 2031]),
        (["1875-06", "1880-11"], [1875, 1880]),
        ([18750620 + day for day in range(6)], [1875] * 6),
    ],
)
def test_a_column_of_dates_stays_in_one_part(cells, years):
    assert first(cells).values["value"].dt.year.tolist() == years


def test_training_decides_the_century_and_the_order_of_later_dates():
    assert later(["25/3/31", "14/7/62"], ["1/2/35"])[0] == pd.Timestamp("1935-02-01")
    assert later(["3/25/2020", "12/31/9999"], ["3/25/24"])[0].year == 2024


def test_two_digits_before_a_dash_are_a_year_only_if_the_data_or_the_user_says_so():
    for doubtful in (["24-01-15"], ["24-02-03", "24-01-15"], ["23-11-01", "24-01-01"]):
        with pytest.raises(InputError, match="the day or the year first"):
            first(doubtful)
    cells = pd.DataFrame({"value": ["24-01-15 10:30", "24-01-16", ""]})
    for day_first, expected in ((True, "2015-01-24 10:30"), (False, "2024-01-15 10:30")):
        table = read_columns(cells, {}, Hints(day_first=day_first))
        assert table.values["value"][0] == pd.Timestamp(expected)
        assert read_columns(cells, table.columns).values.equals(table.values)
    assert first(["15-01-24", "16-01-24"]).values["value"][0] == pd.Timestamp("2024-01-15")
    assert first(["01-15-24", "01-16-24"]).values["value"][0] == pd.Timestamp("2024-01-15")
    assert "year first" in first(["99-12-31", "00-01-02"]).notes[0]
    assert later(["99-12-31", "00-01-02"], ["03-04-05"])[0] == pd.Timestamp("2003-04-05")


def test_a_time_means_its_local_clock_across_a_change_of_the_clocks():
    times = pd.date_range("2024-03-30 08:00", periods=3).tz_localize("Europe/Paris")
    for cells in (times, times.map(pd.Timestamp.isoformat), times.astype(object)):
        assert first(cells).values["value"].dt.hour.tolist() == [8, 8, 8]


def test_a_frames_nan_is_the_word_na_only_if_training_had_it_and_no_gaps(tmp_path):
    assert later(["NA", "EU"], [np.nan, "EU"]).tolist() == ["NA", "EU"]
    assert later(["NA", "EU", ""], [np.nan, "EU"]).isna().tolist() == [True, False]
    like = first(["NA", "EU"]).columns
    assert load(write(tmp_path / "t.csv", "value,n\n,1\n"), like=like).x["value"].isna().all()


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["up", "down", "NA", "None"], ["up", "down", None, "None"]),
        (["EU", "NA", "AS"], ["EU", "NA", "AS"]),
    ],
)
def test_na_in_a_target_is_no_label_unless_it_is_a_code(tmp_path, labels, expected):
    text = "x,y\n" + "".join(f"1.5,{label}\n" for label in labels)
    assert load(write(tmp_path / "t.csv", text), target="y").y.tolist() == expected


def test_long_whole_numbers_keep_every_digit(tmp_path):
    frame = pd.DataFrame({"value": pd.array([2**53 + 1, 2**53 + 2, None], "Int64")})
    frame.to_parquet(tmp_path / "t.parquet")
    for values in (read_columns(frame, {}).values, load(tmp_path / "t.parquet").x):
        assert values["value"][:2].tolist() == ["9007199254740993", "9007199254740994"]


def test_durations_are_seconds_in_a_frame_in_parquet_and_in_text(tmp_path):
    frame = pd.DataFrame({"wait": pd.to_timedelta([90, 100_000], "s"), "n": [1, 2]})
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv", index=False)
    files = [load(tmp_path / name).x for name in ("t.parquet", "t.csv")]
    for values in (read_columns(frame, {}).values, *files):
        assert values["wait"].tolist() == [90, 100_000]


def workbook(path, rows, percent_column=None):
    book, old = openpyxl.Workbook(), xlwt.Workbook()
    sheet = old.add_sheet("data")
    for line, row in enumerate(rows):
        book.active.append(row)
        for at, value in enumerate(row):
            form = "0%" if at == percent_column else "General"
            book.active.cell(line + 1, at + 1).number_format = form
            sheet.write(line, at, value, xlwt.easyxf(num_format_str=form))
    (old if path.suffix == ".xls" else book).save(path)
    return path


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls"])
def test_a_workbooks_cells_mean_what_it_shows(tmp_path, name):
    rows = [["share", "mass", "price", "typed"], [0.55, "1.710", "3,50", 1.234]]
    rows.append([0.07, "2.400", "12,25", 2.5])
    x = load(workbook(tmp_path / name, rows, percent_column=0)).x
    assert x.to_numpy().tolist() == [[55, 1710, 3.5, 1.234], [7, 2400, 12.25, 2.5]]


def test_a_formula_that_was_never_computed_is_refused(tmp_path):
    path = workbook(tmp_path / "t.xlsx", [["a", "b"], [1, "=A2*2"], [2, "=A3*2"]])
    with pytest.raises(InputError, match=r"line 2, column 'b'.*never computed"):
        load(path)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a,b,c\nx,1,2\nTotal,3,4\n", 2),
        ("a,b,c\nx,1,2\n,,\ny,,\n", 3),
        ("a,b,c\n1,2,3\n4,5,6\nTotal,7,9\n", 2),
        ("a,b\n1,2\n,\n3,4\n,\n", 4),
        ("a,b\n1,2\n\n3,4\n\n", 2),
        ('a\n1\n\n3\n""\n', 4),
    ],
)
def test_for_predicting_a_row_of_empty_cells_is_a_row(tmp_path, text, rows):
    options = ReadOptions(keep_empty_rows=True)
    assert len(load(write(tmp_path / "t.csv", text), options=options).x) == rows


def test_a_parquet_files_periods_are_dates_and_its_digits_codes(tmp_path):
    frame = pd.DataFrame(
        {"month": pd.period_range("2024-01", periods=2, freq="M"), "code": ["1", ""]}
    )
    frame.to_parquet(tmp_path / "t.parquet")
    kinds = [column.kind for column in load(tmp_path / "t.parquet").columns.values()]
    assert kinds == ["date", "text"]


def test_for_predicting_a_first_row_of_mostly_gaps_is_no_title(tmp_path):
    like, options = {"a": "text", "b": "number", "c": "number"}, ReadOptions(keep_empty_rows=True)
    path = write(tmp_path / "t.csv", "y,,\nx,1,2\ny,1,2\ny,2,2\n")
    assert len(load(path, like=like, options=options).x) == 4
