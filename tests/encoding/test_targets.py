import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from keras_dbn.columns import is_labelled
from keras_dbn.encoding import Classes, Quantities, holds_classes, targets_from_config
from keras_dbn.errors import InputError


def reloaded(targets):
    return targets_from_config(json.loads(json.dumps(targets.get_config())))


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (["cat", "dog", None], "classify"),
        ([True, False], "classify"),
        ([0.5, 1.5, 0.5], "classify"),
        ([3, 4, 5, 6, 7, 8, np.nan] * 3, "classify"),
        (np.arange(500) % 100, "classify"),
        (np.eye(3), "classify"),
        (np.array([[1], [3], [7]] * 2), "classify"),
        (pd.Series(range(50), dtype="category"), "classify"),
        ([120, 250, 310, 990], "regress"),
        (np.arange(1000) % 50 + 18, "regress"),
        ([0.5, 1.5, 2.5] * 9, "regress"),
        (np.arange(6).reshape(3, 2), "regress"),
    ],
)
def test_the_task_follows_the_stated_rule(y, task):
    assert holds_classes(y)[0] == (task == "classify")


def test_gaps_of_every_type_are_unlabelled():
    assert_array_equal(is_labelled(["a", "", None, np.nan, pd.NA]), [1, 0, 0, 0, 0])
    assert_array_equal(is_labelled(["a", np.nan]), [1, 0])
    assert_array_equal(is_labelled([[1, 2], [np.nan, 2]]), [1, 0])
    with pytest.raises(InputError, match="No row has a target"):
        holds_classes([np.nan])


@pytest.mark.parametrize(
    "y",
    [
        np.array(["dog", "cat", "dog"]),
        np.array(["b", 2, "b"], object),
        np.array([1, -1, 1], np.int8),
        np.array([2**60 + 1, 2**60, 2**60 + 1]),
        np.array([0.7, 0.1, 0.7], np.float32),
        np.array([True, False, True]),
        np.array(["2021-01-01", "2020-01-01", "2021-01-01"], "datetime64[s]"),
        np.array([[0, 1], [1, 0], [0, 1]], np.float32),
    ],
)
def test_labels_come_back_as_they_went_in(y):
    classes = reloaded(Classes.fit(y))
    assert_array_equal(classes.encode(y), np.array([1, 0, 1], np.int32), strict=True)
    assert_array_equal(classes.decode([1, 0, 1]), y, strict=True)


def test_labels_match_across_types_and_unseen_ones_are_minus_one():
    classes = Classes.fit(pd.Series([7, None, 1, 3], dtype="Int64"))
    assert_array_equal(classes.values, np.array([1, 3, 7]), strict=True)
    assert_array_equal(classes.encode(np.array([3.0, "7", 5, None], object)), [1, 2, -1, -1])
    assert_array_equal(classes.encode([[np.nan]]), [-1])


def test_several_columns_of_classes_are_refused():
    with pytest.raises(InputError, match="one column or one-hot"):
        Classes.fit([[1, 1], [0, 1]])


def test_quantities_are_standardised_in_float64_and_answered_in_their_units():
    y = np.array([[1e9 - 1, 5], [1e9 + 1, 5], [np.nan, 5]])
    quantities = reloaded(Quantities.fit(y))
    assert_array_equal(
        quantities.encode(y), np.float32([[-1, 0], [1, 0], [np.nan, 0]]), strict=True
    )
    assert_array_equal(quantities.decode(quantities.encode(y)), y)


def test_one_quantity_comes_back_as_a_vector():
    quantities = Quantities.fit([[10], [30]])
    assert quantities.count == 1
    assert_allclose(quantities.decode([[0.5]]), np.array([25.0]), strict=True)


def test_words_are_not_quantities():
    with pytest.raises(InputError, match=r"'cat'.*`task='classify'`"):
        Quantities.fit(["cat", "dog"])
