import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

from keras_dbn.encoding import encoder_from_config, fit_encoder, survey
from keras_dbn.errors import InputError
from keras_dbn.unit_types import Bernoulli, Gaussian, Mixed

RANDOM = np.random.default_rng(0)
IMAGES = RANDOM.integers(0, 256, (40, 6, 5), np.uint8)
MATRIX = RANDOM.normal([0, 1e9, -40], [0.001, 1, 1000], (200, 3))


def fitted(x, **options):
    return fit_encoder(x, np.arange(x.shape[0]), **options)


def encoded(encoder, x):
    return encoder.encode(encoder.inputs(x)).numpy()


@pytest.mark.parametrize(("low", "high"), [(-1, 1), (0, 41), (0.1, 0.7), (1e9, 1e9 + 1)])
def test_two_values_are_exactly_binary_and_come_back(low, high):
    bits = np.random.default_rng(1).integers(0, 2, (30, 16))
    x = np.where(bits, high, low)
    encoder = fitted(x)
    assert isinstance(encoder.unit_type(), Bernoulli) and encoder.is_binary
    assert_array_equal(tf.function(encoder.encode, jit_compile=True)(encoder.inputs(x)), bits)
    assert_array_equal(encoder.decode(encoded(encoder, x)), x)
    assert_allclose(encoder.decode(tf.fill([1, 16], 0.5)), (low + high) / 2)


def test_a_third_value_is_novel_and_a_gap_is_not():
    encoder = fitted(np.array([[-1, 1], [1, -1]]))
    assert_array_equal(encoder.novelty(encoder.inputs([[1, 1], [0, 1], [np.nan, 1]])), [0, 1, 0])


def test_images_are_scaled_by_one_range_from_uint8_under_xla():
    encoder = fitted(IMAGES)
    assert encoder.image_shape == (6, 5, 1) and not encoder.is_binary
    assert encoder.input_specs == {"inputs": tf.TensorSpec([None, 6, 5], name="inputs")}
    visible = tf.function(encoder.encode, jit_compile=True)({"inputs": IMAGES})
    assert_allclose(visible, IMAGES.reshape(40, 30) / 255, atol=1e-6)
    assert_allclose(encoder.decode(visible), IMAGES, atol=1e-4)
    assert not encoder.novelty(encoder.inputs(IMAGES * 9.0)).numpy().any()
    assert encoder.to_frame(encoder.decode(visible)).shape == (40, 30)


def test_flat_digits_are_grey_levels():
    x = load_digits().data
    encoder = fitted(x)
    assert encoder.image_shape == (8, 8, 1)
    assert_allclose(encoded(encoder, x), x / 16)


def test_whole_numbers_on_different_scales_are_not_grey_levels():
    x = np.random.default_rng(0).integers(0, [5] * 12 + [200] * 4, (100, 16))
    assert isinstance(fitted(x).unit_type(), Gaussian)


def test_bernoulli_units_take_values_in_the_unit_range_as_they_are_with_their_gaps():
    x = np.array([[0.1, 0.9], [np.nan, 0.4]])
    encoder = fitted(x, visible_units="bernoulli")
    assert encoder.has_gaps
    assert_allclose(encoded(encoder, x), x, rtol=1e-6)


def test_other_numbers_are_standardised_in_float64_from_the_training_rows():
    encoder = fit_encoder(MATRIX, np.arange(150))
    assert isinstance(encoder.unit_type(), Gaussian)
    assert encoder.input_specs["inputs"].dtype == tf.float64
    visible = tf.function(encoder.encode, jit_compile=True)(encoder.inputs(MATRIX))
    assert_allclose(visible, (MATRIX - MATRIX[:150].mean(0)) / MATRIX[:150].std(0), atol=1e-5)
    assert_allclose(encoder.decode(visible), MATRIX, atol=1e-3, rtol=0)


def test_a_frame_with_any_index_is_encoded_as_its_array():
    x = np.c_[np.arange(200), MATRIX[:, 0] > 0, MATRIX, np.ones(200)]
    frame = pd.DataFrame(x, index=np.random.default_rng(0).permutation(200) * 3)
    assert isinstance(fitted(x).unit_type(), Mixed)
    assert_array_equal(encoded(fitted(frame), frame), encoded(fitted(x), x))


def test_the_flags_override_the_choice():
    assert isinstance(fitted(IMAGES, visible_units="gaussian").unit_type(), Gaussian)
    for options in ({"visible_units": "bernoulli"}, {"binarize": True}):
        encoder = fitted(MATRIX, **options)
        assert isinstance(encoder.unit_type(), Bernoulli) and not encoder.is_binary
        expected = (MATRIX - MATRIX.min(0)) / np.ptp(MATRIX, axis=0)
        assert_allclose(encoded(encoder, MATRIX), expected, atol=1e-6)


def test_one_huge_count_does_not_set_the_scale_of_sparse_data():
    x = np.random.default_rng(0).choice([0, 0, 0, 1, 2], (100, 20))
    x[0, 0] = 10_000
    x = scipy.sparse.csr_matrix(x)
    encoder = fitted(x)
    assert_allclose(encoded(encoder, x), np.minimum(x.toarray() / 2, 1))
    assert_array_equal(np.flatnonzero(encoder.novelty(encoder.inputs(x))), [0])


def test_sparse_columns_on_different_scales_each_get_their_own():
    shares = np.array([[1, 0, 0.5, 0], [0, 0.25, 1, 0], [0.5, 1, 0, 0]])
    x = scipy.sparse.csr_array(shares * [0.01, 1e5, 3, 1])
    encoder = fitted(x)
    assert_allclose(encoded(encoder, x), shares)
    assert_allclose(encoder.decode(encoded(encoder, x)), x.toarray())


def test_a_memory_map_is_read_in_chunks_and_to_its_last_row(tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "CHUNK_CELLS", 10_000)
    monkeypatch.setattr(survey, "SAMPLE_CELLS", 10_000)
    x = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", np.float32, (10_000, 20, 20))
    x[:, 0, 0], x[-1, 1, :2] = 1, [200, np.nan]
    tracemalloc.start()
    encoder = fitted(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10
    assert encoder.has_gaps and not encoder.is_binary
    assert np.nanmax(encoded(encoder, x[:1])) == pytest.approx(1 / 200)


@pytest.mark.parametrize("x", [IMAGES, MATRIX])
def test_the_config_survives_json(x):
    encoder = fitted(x)
    assert encoder_from_config(json.loads(json.dumps(encoder.get_config()))) == encoder


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((2, 4)), r"shape \(rows, 3\).*\(2, 4\)"),
        ([[1, np.inf, 2]], "infinity"),
        ([[1, "tall", 2]], "tall"),
        (np.ones((1, 3), complex), "real numbers"),
    ],
)
def test_wrong_inputs_are_refused(x, message):
    with pytest.raises(InputError, match=message):
        fitted(MATRIX).inputs(x)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (np.zeros((0, 3)), {}, "no values"),
        (np.ones((5, 3)), {}, "nothing to learn"),
        (np.array([[1, np.inf], [2, 3]]), {}, "infinity"),
        (MATRIX, {"visible_units": "poisson"}, "`visible_units`"),
    ],
)
def test_what_cannot_be_fitted_is_refused(x, options, message):
    with pytest.raises(InputError, match=message):
        fitted(x, **options)
