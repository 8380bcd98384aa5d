import pandas as pd
import pytest

from keras_dbn.data import looks_like_ratings, read_ratings, read_titles
from keras_dbn.errors import InputError

ROWS = [
    ("7", "00123", "4", "881250949"),
    ("8", "5", "2", "881250001"),
    ("7", "5", "1", "881250949"),
]
OLDEST_FIRST = [["8", "5", 2.0], ["7", "00123", 4.0], ["7", "5", 1.0]]


@pytest.mark.parametrize(
    ("header", "delimiter"), [("", "\t"), ("", "::"), ("userId,movieId,rating,timestamp\n", ",")]
)
def test_published_layouts_are_read_oldest_first(saved, header, delimiter):
    path = saved(header + "".join(delimiter.join(row) + " \r\n" for row in ROWS), "any.name")
    assert looks_like_ratings(path)
    assert read_ratings(path).frame.to_numpy().tolist() == OLDEST_FIRST


def test_other_sources_do_not_look_like_ratings(saved, tmp_path):
    assert not any(map(looks_like_ratings, [saved("1\t2\t3\t4\n"), tmp_path, "mnist"]))


def test_a_third_column_is_a_rating_only_if_named(saved):
    path = saved("who;what;count\nann;NA;1,5\nbob;tea;\nbob;NA;-2\n")
    columns = {"user_column": "who", "item_column": 1}
    assert list(read_ratings(path, **columns).frame) == ["user", "item"]
    frame = read_ratings(path, **columns, rating_column="count").frame
    assert frame.to_numpy().tolist() == [["ann", "NA", 1.5], ["bob", "NA", -2.0]]
    assert frame["item"].cat.categories.tolist() == ["NA"]
    with pytest.raises(InputError, match="`user_column`"):
        read_ratings(path)


def test_parquet_ids_become_strings_and_dates_give_the_order(tmp_path):
    dates = pd.to_datetime(["2024-02-01", "2024-01-01"])
    pd.DataFrame({"user": [1, 2], "item": [3, 4], "date": dates}).to_parquet(tmp_path / "r.parquet")
    assert read_ratings(tmp_path / "r.parquet").frame.to_numpy().tolist() == [
        ["2", "4"],
        ["1", "3"],
    ]


@pytest.mark.parametrize(("row", "column"), [("2,,3", "item"), ("2,2,good", "rating")])
def test_a_bad_cell_is_named(saved, row, column):
    with pytest.raises(InputError, match=f"line 3, column '{column}'"):
        read_ratings(saved(f"user,item,rating\n1,1,5\n{row}\n"))


@pytest.mark.parametrize(
    "text",
    [
        "1|Alien: Two (1995)|01-Jan-1995||http://x|0|1\n2|Misérables, Les|01-Jan-1995||http://y|1|0\n",
        "1::Alien: Two (1995)::Action|Horror\n2::Misérables, Les::Drama\n",
        'movieId,title,genres\n1,Alien: Two (1995),Action|Horror\n2,"Misérables, Les",Drama\n',
        "Title;id\nAlien: Two (1995);1\nMisérables, Les;2\n",
    ],
)
def test_titles_are_read_from_each_layout(saved, text):
    titles = read_titles(saved(text, encoding="latin-1"))
    assert titles == {"1": "Alien: Two (1995)", "2": "Misérables, Les"}


def test_an_id_that_was_saved_as_a_float_is_the_same_id(saved):
    frame = read_ratings(saved("user,item,rating\n1,7.0,5\n1.0,7,4\n01,7.5,3\n")).frame
    assert frame[["user", "item"]].to_numpy().tolist() == [["1", "7"], ["1", "7"], ["01", "7.5"]]


def test_an_array_is_refused_as_what_it_is(saved):
    with pytest.raises(InputError, match="is an array"):
        read_ratings(saved("", name="ratings.npz"))
