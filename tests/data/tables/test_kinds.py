import numpy as np
import pandas as pd
import pytest

from keras_dbn.data import ReadOptions, load
from keras_dbn.errors import InputError


@pytest.fixture
def read(saved):
    def column(cells, **options):
        text = "row;value\n" + "".join(f"{row};{cell}\n" for row, cell in enumerate(cells))
        return load(saved(text), options=ReadOptions(**options)).x["value"]

    return column


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "+2", "3.0", "1e3"], [1, 2, 3, 1000]),
        (["1", "NA", "?", "", "#DIV/0!"], [1, np.nan, np.nan, np.nan, np.nan]),
        (["1.234,5", "1\u00a0000", "\u22120,5"], [1234.5, 1000, -0.5]),
        (["1,234.5", "1'000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["$1,200.50", "-$3", "($4)"], [1200.5, -3, -4]),
        (["0.5", "NA", "NAN", "1.234"], [0.5, np.nan, np.nan, 1.234]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["5%", "(6%)"], [5, -6]),
        (["$5", "$-3", "$ (4)", "$ -"], [5, -3, -4, 0]),
        (["10²", "10³"], ["10²", "10³"]),
        (["39.1 mm", "40 mm"], [39.1, 40]),
        (["9007199254740993", "1"], ["9007199254740993", "1"]),
        (["1000000000.000001", "0.1"], [1000000000.000001, 0.1]),
        (["00123", "45"], ["00123", "45"]),
        (["9007199254740993", ""], ["9007199254740993", None]),
        (["1" * 25, "2"], ["1" * 25, "2"]),
        (["0", "1", "2", "3+", "3+"], ["0", "1", "2", "3+", "3+"]),
        (["NA", "None", "EU", ""], ["NA", "None", "EU", None]),
        (["1 m", "2 mm"], ["1 m", "2 mm"]),
    ],
)
def test_cells_get_their_values_and_type(read, cells, expected):
    pd.testing.assert_series_equal(read(cells), pd.Series(expected, name="value"), check_exact=True)


@pytest.mark.parametrize(
    "written",
    [
        *("2024-03-25", "2024/3/25", "2024.03.25", "25.03.2024", "25/3/24", "3/25/2024"),
        *("25 March 2024", "25-Mar-24", "Monday, March 25th, 2024", "2024年3月25日"),
    ],
)
@pytest.mark.parametrize(
    ("clock", "hours"), [("", 0), (" 14:30", 14.5), (" 2:30:00 PM", 14.5), ("T02:00:00+03:00", 2)]
)
def test_dates_are_read_as_people_write_them(read, written, clock, hours):
    column = read([written + clock, "NA"])
    assert column[0] == pd.Timestamp("2024-03-25") + pd.Timedelta(hours=hours)
    assert column[1] is pd.NaT


def test_months_and_compact_dates_are_dates(read):
    assert read(["2024-03", "2024/03", "Mar 2024"]).tolist() == [pd.Timestamp("2024-03-01")] * 3
    assert read([f"2024030{day}" for day in range(1, 7)]).dt.day.tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.234", "2.500"], "line 2, column 'value': '1.234' .*`decimal="),
        (["1.5", "2.5", "3,5"], "line 4.*decimal mark"),
        (["1", "2", "about 3"], "line 4.*'about 3' is not a number.*`categorical_columns`"),
        (["1", "-inf"], "line 3.*infinite"),
        (["0.5", "1e999"], "line 3.*infinite"),
        (["01/02/2024", "03/04/2024"], "line 2.*`day_first="),
        (["25/02/2024", "26/02/2024", "02/27/2024"], "line 4.*one order"),
        (["2024-02-28", "2024-13-01"], "line 3.*not a real date"),
        (["2024-02-28", "2024-02-29", "soon"], "line 4.*not a date"),
    ],
)
def test_an_ambiguous_or_wrong_cell_is_named(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(cells)


def test_flags_settle_what_is_ambiguous(read):
    assert [read(["1.234"], decimal=mark)[0] for mark in ".,"] == [1.234, 1234]
    assert [read(["01/02/2024"], day_first=first)[0].month for first in (True, False)] == [2, 1]
    assert read(["1.50", "2", "x"], categorical_columns=("value",)).tolist() == ["1.50", "2", "x"]
