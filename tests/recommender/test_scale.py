import numpy as np
import pytest

from keras_dbn.recommender.scale import UNRATED, Scale


@pytest.mark.parametrize("levels", [np.arange(1, 11) / 2, np.arange(11.0), np.array([-2, 0, 0.1])])
def test_each_rating_found_is_a_level_and_comes_back(levels):
    scale = Scale.of(levels[::-1], None)
    visible = scale.visible(scale.codes(levels[None]))
    np.testing.assert_array_equal(visible[0], np.eye(len(levels)).ravel())
    np.testing.assert_allclose(scale.expected(visible)[0], levels)


def test_other_ratings_count_as_the_nearest_level():
    codes = Scale.of(np.array([1.0, 2, 5]), None).codes([-9, 1.6, 3.4, 9, np.nan])
    assert codes.numpy().tolist() == [1, 2, 2, 3, UNRATED]


def test_many_distinct_ratings_are_binned_even_if_most_are_the_least():
    assert len(Scale.of(np.linspace(-10, 10, 1000), None)) == 11
    assert Scale.of(np.r_[np.ones(1000), 2:21], None).values.tolist() == [1, 11]


@pytest.mark.parametrize("count", [4, 15])
def test_ratings_that_differ_by_rounding_are_one_level(count):
    steps = np.arange(1, count + 1)
    ratings = np.r_[steps / 10, steps * 0.1, np.nextafter(steps / 10, 9)]
    scale = Scale.of(ratings, None)
    assert len(scale) == min(count, 10)
    assert set(scale.codes(ratings).numpy()) == set(range(1, len(scale) + 1))


def test_a_like_is_one_unit_and_an_unrated_item_is_a_gap():
    scale = Scale.of(np.array([1.0, 5]), like_threshold=3)
    codes = np.r_[scale.codes([2.9, 3, np.nan]), 0]
    np.testing.assert_array_equal(scale.visible(codes[None]), [[0, 1, np.nan, np.nan]])
