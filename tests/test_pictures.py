import numpy as np
import pytest

from keras_dbn.pictures import filter_images, image_shape_of, side_by_side, tile


def dots(*values):
    return np.reshape(values, (-1, 1, 1, 1))


def test_tile_fills_rows_first_with_white_gutters_and_blanks():
    grid = tile(dots(0.0, 0.2, 0.4))
    assert grid.dtype == np.uint8
    assert grid[..., 0].tolist() == [[0, 255, 51], [255, 255, 255], [102, 255, 255]]


def test_tile_keeps_each_image_upright_and_in_colour():
    images = np.random.default_rng(0).integers(0, 256, (6, 4, 5, 3))
    grid = tile(images / 255, columns=3)
    assert grid.shape == (9, 17, 3)
    np.testing.assert_array_equal(grid[5:, 6:11], images[4])


def test_tile_clips_values_and_shows_gaps_in_grey():
    assert tile(dots(-3, 7, np.nan), columns=9)[0, ::2, 0].tolist() == [0, 255, 128]


def test_each_input_is_on_the_left_of_its_reconstruction():
    grid = side_by_side(dots(0.0, 0.4), dots(0.2, 0.6))
    assert grid[::2, :, 0].tolist() == [[0, 51], [102, 153]]


def test_filters_come_strongest_first_with_zero_at_mid_grey():
    kernel = np.array([[0, 1, -4], [0, 0, 2]])
    images = filter_images(kernel, (1, 2, 1))
    assert images[:, 0, :, 0].tolist() == [[0, 0.75], [1, 0.5], [0.5, 0.5]]
    np.testing.assert_array_equal(filter_images(kernel, (1, 2, 1), count=1), images[:1])


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((28, 20), (28, 20, 1)),
        ((28, 28, 1), (28, 28, 1)),
        ((32, 32, 3), (32, 32, 3)),
        ((64,), (8, 8, 1)),
        ((49,), None),
        ((65,), None),
        ((30, 1), None),
        ((8, 8, 5), None),
        ((), None),
    ],
)
def test_only_image_like_rows_have_an_image_shape(shape, expected):
    assert image_shape_of(shape) == expected
