import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from keras_dbn.data.splits import cross_validation_rows, fold_rows
from keras_dbn.errors import InputError

RULES = {"stratify": False, "seed": 0}


def dated(days):
    return pd.DataFrame({"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")})


def noise(rows):
    return np.random.default_rng(0).random((rows, 3))


def test_folds_keep_the_classes_shares_and_leave_out_other_rows():
    y = np.repeat(np.array(["a", "b", None, "a"], object), [40, 10, 5, 5])
    numbers, is_ordered = fold_rows(noise(60), y, 5, stratify=True, seed=0, rows=np.arange(55))
    assert not is_ordered
    assert pd.crosstab(numbers[:50], y[:50]).to_numpy().tolist() == [[8, 2]] * 5
    assert (numbers[50:] == -1).all()


def test_groups_and_copies_lie_in_one_fold():
    x, groups = noise(60), np.arange(60) // 3
    x[59] = x[0]
    numbers, _ = fold_rows(x, None, 4, groups=groups, **RULES)
    assert pd.Series(numbers).groupby(groups).nunique().max() == 1
    assert numbers[59] == numbers[0]
    assert set(numbers) == {0, 1, 2, 3}


def test_few_dates_give_fewer_folds_and_not_shuffled_ones():
    numbers, is_ordered = fold_rows(dated(np.arange(90) // 30), None, 5, **RULES)
    assert is_ordered
    assert numbers.tolist() == [0] * 30 + [1] * 30 + [2] * 30


def test_each_row_is_tested_once():
    rows = np.arange(10, 50)
    folds = cross_validation_rows(noise(50), None, 4, rows=rows, **RULES)
    assert sorted(np.concatenate([fold.held for fold in folds])) == rows.tolist()
    assert all(sorted([*fold.kept, *fold.held]) == rows.tolist() for fold in folds)


@pytest.mark.parametrize("x", [dated(np.arange(40)), noise(40)], ids=["dates", "positions"])
def test_ordered_folds_train_on_all_that_came_before(x):
    folds = cross_validation_rows(x, None, 3, how="ordered", **RULES)
    assert [(fold.kept.tolist(), fold.held.tolist()) for fold in folds] == [
        ([*range(start)], [*range(start, start + 10)]) for start in (10, 20, 30)
    ]


@settings(max_examples=30, deadline=None)
@example(seed=64, count=2, has_groups=True, direction=-1)
@given(st.integers(0, 1000), st.integers(2, 6), st.booleans(), st.sampled_from([1, -1]))
def test_no_fold_trains_on_a_later_row_or_a_tested_group(seed, count, has_groups, direction):
    random = np.random.default_rng(seed)
    days = np.sort(random.integers(50, size=120))[::direction]
    groups = (days + random.integers(20, size=120)) // 3 if has_groups else None
    y = np.where(random.random(120) < 0.3, np.nan, 1.0)
    for kept, held, _ in cross_validation_rows(dated(days), y, count, groups=groups, **RULES):
        assert days[kept].max() < days[held].min()
        assert not np.isnan(y[held]).any()
        assert groups is None or set(groups[kept]).isdisjoint(groups[held])


def test_fewer_groups_than_folds_are_told_and_one_is_refused():
    folds = cross_validation_rows(noise(30), None, 5, groups=np.arange(30) % 3, **RULES)
    assert len(folds) == 3
    assert "do not allow 5" in folds[0].note
    with pytest.raises(InputError, match="another `group_column`"):
        cross_validation_rows(noise(30), None, 5, groups=np.zeros(30), **RULES)
    with pytest.raises(InputError, match="split='random'"):
        cross_validation_rows(dated(np.arange(30) // 15), None, 5, **RULES)
