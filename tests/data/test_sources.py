import numpy as np
import pytest

from keras_dbn.data import ReadOptions, load
from keras_dbn.errors import InputError


def test_digits_are_small_integer_images():
    digits = load("digits")
    assert (digits.x.shape, digits.x.dtype, digits.x.max()) == ((1797, 8, 8), np.uint8, 16)
    assert digits.y[:3].tolist() == [0, 1, 2]


def test_a_mistyped_path_gets_the_nearest_name(saved):
    path = saved("a,b\n1,2\n", "plants.csv")
    with pytest.raises(InputError, match=r"Did you mean .*plants\.csv"):
        load(str(path.with_name("plant.csv")))


@pytest.mark.parametrize("source", ["plants.csv", "data/plants.parquet", "a/b/c"])
def test_a_missing_path_is_not_taken_for_a_tfds_name(source):
    with pytest.raises(InputError, match="no file or folder"):
        load(source)


def test_the_name_is_safe_as_a_folder(saved):
    assert load(saved("a,b\n1,2\n", "..my plants (2).CSV")).name == "my_plants_2"


def test_a_target_needs_a_table():
    with pytest.raises(InputError, match="not a table"):
        load("digits", target="label")


def test_a_pickle_is_refused_unopened(saved):
    with pytest.raises(InputError, match="can run code"):
        load(saved("", "rows.pkl"))


@pytest.mark.parametrize(
    ("flag", "value"),
    [("delimiter", "ab"), ("decimal", ";"), ("encoding", "klingon"), ("image_size", (0, 3))],
)
def test_a_bad_option_names_its_flag(flag, value):
    with pytest.raises(InputError, match=f"`{flag}`"):
        ReadOptions(**{flag: value})
