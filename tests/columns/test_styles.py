import datetime
from decimal import Decimal

import pandas as pd
import pytest

from keras_dbn.columns import read_columns
from keras_dbn.columns.cells import Percent
from keras_dbn.columns.styles import with_fills

DAY = pd.Timestamp("2024-03-05")
ZONED = pd.to_datetime(["2024-01-01", None]).tz_localize("Europe/Paris")


@pytest.mark.parametrize(
    ("cells", "dtype", "fill", "expected"),
    [
        (["1,50", "12,25", "NA"], "str", 3.5, "3,50"),
        (["$1,200.50", "$7.25", ""], "str", -3400.0, "-$3,400.00"),
        (["12 kg", "7.5 kg", "?"], "str", 9.0, "9 kg"),
        (["55%", "5%", ""], "str", 20.0, "20%"),
        (["1:30:00", "0:05:10", ""], "str", 3601.0, "1:00:01"),
        (["08:30", "17:05", ""], "str", 3660.0, "01:01"),
        (["25:30:00", "1:05:10", ""], "str", 93_600.0, "26:00:00"),
        ([datetime.time(8, 30), ""], object, 3660.0, datetime.time(1, 1)),
        ([Decimal("1.50"), None], object, 2.25, Decimal("2.25")),
        ([*range(20240101, 20240109), None], "Int64", DAY, 20240305),
        (["25.12.2023", "01.02.2024", ""], "str", DAY, "05.03.2024"),
        (["12/25/2023", "1/2/2024", ""], "str", DAY, "3/5/2024"),
        (["25/12/23", "01/02/24", ""], "str", DAY, "05/03/24"),
        (["red", "blue", None], "category", "green", "green"),
        ([True, True, None], "boolean", "False", False),
        ([1, 2, None], "Int64", 5.0, 5),
        ([1.5, 2.5, None], "float32", 2.0, 2.0),
        ([Percent(0.5), Percent(0.25), ""], object, 40.0, 0.4),
        ([datetime.date(2024, 1, 1), None], object, DAY, DAY.date()),
        (ZONED, ZONED.dtype, DAY, DAY.tz_localize("Europe/Paris")),
    ],
)
def test_a_fill_is_written_as_its_columns_other_cells_are(cells, dtype, fill, expected):
    cells = pd.Series(cells, dtype=dtype, name="x")
    values, columns, _ = read_columns(cells.to_frame(), {})
    filled = with_fills(cells, values["x"], pd.Series([fill] * len(cells)), columns["x"])
    assert filled.tolist() == [*cells[:-1], expected]
    assert str(filled.dtype) == str(cells.dtype)


@pytest.mark.parametrize(
    ("trained", "cells", "fill", "expected"),
    [
        (["1.5"], ["3475,0", "3625,0", ""], 4225.0, "4225,0"),
        (["1.5"], ["3.475,0", "3.625,0", ""], 4225.0, "4.225,0"),
        (["1,5"], ["2.25", "3.50", ""], 4.5, "4.50"),
        (["0.5"], ["55%", "7%", ""], 0.29, "29%"),
    ],
)
def test_a_fill_follows_a_later_file_and_not_training(trained, cells, fill, expected):
    columns = read_columns(pd.DataFrame({"x": trained}), {}).columns
    cells = pd.Series(cells, name="x")
    values = read_columns(cells.to_frame(), columns).values["x"]
    assert with_fills(cells, values, pd.Series([fill] * 3), columns["x"])[2] == expected
