import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_dbn.data import split_rows
from keras_dbn.errors import InputError


def dated(days):
    return pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")})


def split(x, y=None, fraction=0.2, stratify=False, seed=0, **settings):
    return split_rows(x, y, fraction, stratify=stratify, seed=seed, **settings)


def test_classes_keep_their_shares_and_a_lone_row_stays():
    y = np.repeat(["a", "b", "c", "lone"], [50, 10, 5, 1])
    held = split(np.zeros((66, 1)), y, stratify=True).held
    assert pd.Series(y[held]).value_counts().to_dict() == {"a": 10, "b": 2, "c": 1}


def test_one_hot_labels_are_stratified():
    y = np.eye(2)[np.repeat([0, 1], [40, 10])]
    assert y[split(y, y, stratify=True).held].sum(axis=0).tolist() == [8, 2]


def test_the_seed_decides_the_rows():
    first, again, other = (split(np.zeros((50, 1)), seed=seed).held.tolist() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("step", [1, -1])
def test_a_table_sorted_by_date_holds_its_latest_whole_days(step):
    days = np.repeat(np.arange(10), 3)[::step]
    test = split(dated(days), fraction=0.22)
    validation = split(dated(days), fraction=0.25, rows=test.kept)
    assert sorted(days[test.held]) == [8, 8, 8, 9, 9, 9]
    assert sorted(days[validation.held]) == [6, 6, 6, 7, 7, 7]
    assert "latest by day" in test.note


@pytest.mark.parametrize("days", [[0] * 40, [0] * 39 + [1], [0] + [1] * 39, [3, 1, 2, 0] * 10])
def test_constant_or_unsorted_dates_are_no_order(days):
    found = split(dated(days))
    assert (len(found.held), "at random" in found.note) == (8, True)


def test_the_method_can_be_forced():
    assert split(np.zeros((10, 1)), how="ordered").held.tolist() == [8, 9]
    assert "at random" in split(dated(range(10)), how="random").note


def test_groups_that_start_last_are_held():
    held = split(dated(range(10)), groups=list("aabacbccdd")).held
    assert held.tolist() == [8, 9]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"groups": [1] * 4}, "one group"),
        ({"y": np.arange(4), "stratify": True}, "only one row"),
        ({"y": np.full(4, np.nan), "stratify": True}, "two labelled rows"),
        ({"how": "latest"}, "`how`"),
    ],
)
def test_an_impossible_split_says_why(settings, message):
    with pytest.raises(InputError, match=message):
        split(np.zeros((4, 1)), **settings)


@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(
    rows=st.lists(st.tuples(st.sampled_from([*"abcdef", None]), st.integers(0, 9)), max_size=40),
    how=st.sampled_from(["auto", "ordered"]),
    grouped=st.booleans(),
    fraction=st.floats(0.01, 0.9),
)
def test_nothing_lies_on_both_sides(rows, how, grouped, fraction):
    y, groups = np.array([("a", 10), ("a", 11), *rows], object).T
    groups = groups if grouped else np.arange(len(y))
    x = np.zeros((len(y), 1))
    kept, held, _ = split(x, y, fraction, True, how=how, groups=groups if grouped else None)
    assert len(kept) and len(held)
    assert set(groups[kept]).isdisjoint(groups[held])
    assert all(label is not None and (y == label).sum() > 1 for label in y[held])
    assert set(y[np.setdiff1d(np.arange(len(y)), [*kept, *held])]) <= {None}
