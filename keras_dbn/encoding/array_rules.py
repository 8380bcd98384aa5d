"""Choosing the encoder for an array."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from keras_dbn.encoding.arrays import ArrayEncoder, MatrixEncoder, RangeEncoder
from keras_dbn.encoding.numbers import Numbers
from keras_dbn.encoding.survey import Survey
from keras_dbn.errors import InputError
from keras_dbn.pictures import image_shape_of

BRIGHTEST = 255
FEWEST_GREY_COLUMNS = 16


def fit_array(x: Any, rows: np.ndarray, visible_units: str | None) -> ArrayEncoder:
    """Fits an encoder to `x[rows]`, where `x` is an array, a memory map or a CSR matrix."""
    shape = [int(size) for size in x.shape[1:]]
    survey = Survey.of(x, rows)
    if len(survey.levels) < 2:
        raise InputError(
            f"All values in the {len(rows)} sample(s) are the same or missing, so there is "
            "nothing to learn. Check --dataset."
        )
    is_sparse = scipy.sparse.issparse(x)
    is_binary = len(survey.levels) == 2
    is_grey = not is_sparse and _is_grey(survey, shape)
    may_be_image = len(shape) > 1 or is_grey or (is_binary and not is_sparse)
    image_shape = image_shape_of(shape) if may_be_image else None
    # Flat two-valued rows are shown as squares, but they need not be pictures.
    are_pixels = is_grey and image_shape is not None and (len(shape) > 1 or not is_binary)
    fits_float32 = (
        are_pixels
        or (x.dtype.kind == "f" and x.dtype.itemsize <= 4)
        or (survey.is_whole and max(-survey.low, survey.high) <= 2**16)
    )
    common: dict[str, Any] = {
        "shape": shape,
        "dtype": "float32" if fits_float32 else "float64",
        "are_pixels": are_pixels,
        "has_gaps": survey.has_gaps,
    }

    one_range = _one_range(survey, is_grey, is_sparse)
    if one_range and visible_units != "gaussian":
        low, high = one_range
        found = "The two values {:g} and {:g} are" if is_binary else "Values from {:g} to {:g} are"
        note = (
            f"{found.format(low, high)} scaled to [0, 1] for Bernoulli units. "
            "--visible_units=gaussian standardises them."
        )
        return RangeEncoder(
            low=low, high=high, is_binary=is_binary, image_shape=image_shape, notes=[note], **common
        )

    numbers = Numbers.fit((column.astype(np.float64) for column in survey.sample.T), visible_units)
    # Leaving out or regrouping columns breaks the picture.
    keeps_pixels = any(width == math.prod(shape) for _, width in numbers.units())
    return MatrixEncoder(
        numbers=numbers,
        is_binary=not numbers.ranged.positions,
        image_shape=image_shape if keeps_pixels else None,
        notes=numbers.notes(range(math.prod(shape))),
        **common,
    )


def _one_range(survey: Survey, is_grey: bool, is_sparse: bool) -> tuple[float, float] | None:
    """Returns the values that become 0 and 1, if one range suits all columns."""
    if len(survey.levels) == 2:
        return survey.low, survey.high
    if survey.low < 0:
        return None
    if survey.high <= 1:
        return 0.0, 1.0 if survey.high > 0.5 else survey.high
    if is_sparse:
        # Counts have long tails, and the largest would press all others towards zero.
        stored = survey.sample[survey.sample > 0]
        return 0.0, float(np.quantile(stored, 0.99, method="lower")) if stored.size else survey.high
    return (0.0, survey.high) if is_grey else None


def _is_grey(survey: Survey, shape: list[int]) -> bool:
    """Whether the values look like the grey levels of pixels."""
    if survey.low < 0:
        return False
    if len(shape) > 1:
        return survey.high <= BRIGHTEST or survey.sample.dtype == np.uint16
    if survey.high > BRIGHTEST or math.prod(shape) < FEWEST_GREY_COLUMNS:
        return False
    if survey.high > 1 and not survey.is_whole:
        return False
    spans = np.fmax.reduce(survey.sample).astype(float) - np.fmin.reduce(survey.sample)
    return bool(np.sum(spans >= survey.high / 2) > np.sum(spans > 0) / 2)
