import decimal

import pandas as pd
import pytest

from keras_dbn.data import load
from keras_dbn.errors import InputError

LIKE = {"code": "text", "mass": "number"}


@pytest.mark.parametrize(
    ("target", "names", "y"),
    [
        ("kind", ("kind",), ["a", None]),
        ("Kind", ("kind",), ["a", None]),
        (-1, ("0",), [7, 8]),
        ("1", ("mass",), [1.5, 2]),
        (0, ("0",), [7, 8]),
        (["mass", -1], ("mass", "0"), [[1.5, 7], [2, 8]]),
    ],
)
def test_a_target_is_a_name_or_else_a_position(saved, target, names, y):
    found = load(saved("kind,mass,0\na,1.50,7\n,2,8\n"), target=target)
    assert (found.target_names, found.y.tolist()) == (names, y)
    assert list(found.x) == [name for name in ("kind", "mass", "0") if name not in names]
    assert found.cells.to_numpy().tolist() == [["a", "1.50", "7"], ["", "2", "8"]]


def test_an_unknown_target_lists_the_columns(saved):
    with pytest.raises(InputError, match=r"`target` is 'c'.* 'a', 'b'"):
        load(saved("a,b\n1,2\n"), target="c")


@pytest.mark.parametrize(
    ("text", "target"),
    [
        ("code,mass\n7,1\n", None),
        ("Mass,note,CODE\n1,1.234.5,7\n", None),
        ("7,1\n", None),
        ("a,7,1\n", 0),
    ],
)
def test_a_later_file_gets_the_training_kinds(saved, text, target):
    x = load(saved(text), target=target, like=LIKE).x
    assert x[["code", "mass"]].to_numpy().tolist() == [["7", 1]]


def test_a_later_file_without_a_header_may_have_its_target_or_a_last_gap(saved):
    like = {"column_1": "number", "column_2": "number"}
    assert load(saved("a,1,2\n"), like=like).x[list(like)].to_numpy().tolist() == [[1, 2]]
    assert load(saved("1,\n"), like=like).x.isna().to_numpy().tolist() == [[False, True]]


def test_absent_columns_are_left_to_the_caller(saved):
    assert list(load(saved("code\n007\n"), like=LIKE).x) == ["code"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("code,mass\n\n7,heavy\n", "line 3, column 'mass'"), ("7,1,2,3\n", "Add a header")],
)
def test_a_later_file_that_does_not_fit_is_refused(saved, text, message):
    with pytest.raises(InputError, match=message):
        load(saved(text), like=LIKE)


def test_parquet_gets_the_types_of_a_text_table(tmp_path):
    path = tmp_path / "table.parquet"
    stored = {
        "code": pd.Categorical(["007", None]),
        "mass": pd.array([3, None], "Int32"),
        "paid": [True, False],
        "price": [decimal.Decimal("1.250"), decimal.Decimal(2)],
        "when": pd.to_datetime(["2024-01-01T12:00+01:00", None]),
    }
    pd.DataFrame(stored).set_axis([5, 2]).to_parquet(path, index=True)
    expected = {
        "code": ["007", None],
        "mass": [3, None],
        "paid": ["True", "False"],
        "price": [1.25, 2],
        "when": pd.to_datetime(["2024-01-01T12:00", None]),
    }
    pd.testing.assert_frame_equal(load(path).x, pd.DataFrame(expected))
    swapped = load(path, like={"code": "number", "mass": "text"}).x
    assert (swapped["code"][0], swapped["mass"][0]) == (7, "3")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot be read as Parquet"):
        load(path)
