"""Choosing the encoder for an array."""

import math
from typing import Any

import numpy as np
import scipy.sparse

from keras_dbn.encoding.arrays import ArrayEncoder, MatrixEncoder, RangeEncoder
from keras_dbn.encoding.numbers import Numbers, Scaling
from keras_dbn.encoding.survey import Survey
from keras_dbn.errors import InputError
from keras_dbn.pictures import image_shape_of

BRIGHTEST = 255
FEWEST_GREY_COLUMNS = 16
MOST_SCALE_RATIO = 30
_NARROWEST_STRIP = 16


def fit_array(
    x: Any,
    rows: np.ndarray,
    visible_units: str | None,
    has_targets: bool,
    for_filters: bool = False,
) -> ArrayEncoder:
    """Fits an encoder to `x[rows]`, where `x` is an array, a memory map or a CSR matrix.

    With `for_filters`, all positions along the rows' axes are scaled alike.
    """
    shape = [int(size) for size in x.shape[1:]]
    survey = Survey.of(x, rows)
    if len(survey.levels) < 2:
        raise InputError(
            f"All values in the {len(rows)} sample(s) are the same or missing, so there is "
            "nothing to learn. Check `source`."
        )
    is_sparse = scipy.sparse.issparse(x)
    is_binary = len(survey.levels) == 2
    is_grey = _is_grey(survey, shape)
    is_signal = for_filters and _is_long_and_narrow(shape)
    are_pixels = (is_grey or is_binary) and not is_signal and _is_image(survey, shape)
    # Flat two-valued rows are shown as squares, but they need not be pictures.
    is_shown = not (is_sparse or is_signal) and (len(shape) > 1 or are_pixels or is_binary)
    image_shape = image_shape_of(shape) if is_shown else None
    fits_float32 = (
        (are_pixels and not is_binary)
        or (x.dtype.kind == "f" and x.dtype.itemsize <= 4)
        or (survey.is_whole and max(-survey.low, survey.high) <= 2**16)
    )
    common: dict[str, Any] = {
        "shape": shape,
        "dtype": "float32" if fits_float32 else "float64",
        "are_pixels": are_pixels,
        "has_gaps": survey.has_gaps,
    }

    # Measurements that were scaled to [0, 1] vary too little for Bernoulli units to learn from.
    may_share = are_pixels or is_sparse or is_binary or visible_units or _is_mostly_zero(survey)
    one_range = _one_range(survey, is_grey, is_sparse) if may_share else None
    if for_filters and len(shape) > 1 and (one_range is None or visible_units == "gaussian"):
        is_plane = len(shape) == 2 and not is_signal and _is_image(survey, shape)
        channels = 1 if is_plane else shape[-1]
        numbers = by_channel(survey, channels, math.prod(shape) // channels)
        common["are_pixels"] |= is_plane
    elif one_range is None or visible_units == "gaussian":
        columns = (column.astype(np.float64) for column in survey.sample.T)
        numbers = Numbers.fit(
            columns, visible_units, math.prod(shape) if has_targets and len(shape) == 1 else 0
        )
    elif is_sparse and not (is_binary or are_pixels) and _mixes_scales(survey):
        peaks = x[rows].nanmax(axis=0).toarray().ravel().astype(float)
        scales = np.where(peaks > 0, peaks, one_range[1]).tolist()
        numbers = Numbers(ranged=Scaling(list(range(len(scales))), [0.0] * len(scales), scales))
    else:
        low, high = one_range
        found = "The two values {:g} and {:g} are" if is_binary else "Values from {:g} to {:g} are"
        note = (
            f"{found.format(low, high)} scaled to [0, 1] for Bernoulli units. "
            "`visible_units='gaussian'` standardises them."
        )
        return RangeEncoder(
            low=low, high=high, is_binary=is_binary, image_shape=image_shape, notes=[note], **common
        )

    # Leaving out or regrouping columns breaks the picture.
    keeps_pixels = any(width == math.prod(shape) for _, width in numbers.units())
    return MatrixEncoder(
        numbers=numbers,
        is_binary=not numbers.ranged.positions,
        image_shape=image_shape if keeps_pixels else None,
        notes=numbers.notes({at: at for at in range(math.prod(shape))}),
        **common,
    )


def by_channel(survey: Survey, channels: int, positions: int = 1) -> Numbers:
    """Returns one mean and scale for each channel, repeated for so many positions."""
    offsets, scales = [], []
    for samples in survey.sample.reshape(-1, channels).T:
        own = Numbers.fit([samples.astype(np.float64)], "gaussian")
        # A constant channel keeps its units, so that a row keeps its shape.
        offsets.append([*own.standardised.offsets, *own.constant.offsets, 0.0][0])
        scales.append([*own.standardised.scales, 1.0][0])
    columns = list(range(channels * positions))
    return Numbers(standardised=Scaling(columns, offsets * positions, scales * positions))


def _one_range(survey: Survey, is_grey: bool, is_sparse: bool) -> tuple[float, float] | None:
    """Returns the values that become 0 and 1, if one range suits all columns."""
    if len(survey.levels) == 2:
        return survey.low, survey.high
    if survey.low < 0:
        return None
    if survey.high <= 1:
        return 0.0, 1.0 if survey.high > 0.5 else survey.high
    if is_sparse:
        return 0.0, _usual_high(survey)
    return (0.0, survey.high) if is_grey else None


def _is_mostly_zero(survey: Survey) -> bool:
    """Only columns with middling values count, so that one-hot ones do not outvote the rest."""
    is_middling = (survey.sample > 0) & (survey.sample < survey.high)
    graded = survey.sample[:, is_middling.any(axis=0)]
    return bool(np.count_nonzero(graded) < graded.size / 2)


def _usual_high(survey: Survey) -> float:
    """Counts have long tails, and the largest would press all others towards zero."""
    stored = survey.sample[survey.sample > 0]
    return float(np.quantile(stored, 0.99, method="lower")) if stored.size else survey.high


def _mixes_scales(survey: Survey) -> bool:
    """Whether one range would press a whole column towards zero."""
    peaks = np.fmax.reduce(survey.sample)
    return bool(np.any((peaks > 0) & (peaks < _usual_high(survey) / MOST_SCALE_RATIO)))


def _is_image(survey: Survey, shape: list[int]) -> bool:
    """Whether the rows have an image's axes or, where those leave doubt, its structure."""
    has_axes = len(shape) > 2 or (len(shape) == 2 and min(shape) > 1 and survey.is_whole)
    # Readings with a daily cycle are a grid too, but pixels come in steps.
    has_levels = len(np.unique(survey.sample.flat[:100_000])) <= BRIGHTEST + 1
    return has_axes or (math.prod(shape) >= FEWEST_GREY_COLUMNS and has_levels and survey.is_grid)


def _is_long_and_narrow(shape: list[int]) -> bool:
    """Whether the axes are a signal's length and channels, such as the letters of one-hot DNA."""
    return len(shape) == 2 and shape[1] < min(_NARROWEST_STRIP, shape[0] / 2)


def _is_grey(survey: Survey, shape: list[int]) -> bool:
    """Whether the values look like the grey levels of pixels."""
    if survey.low < 0:
        return False
    if len(shape) > 1 or survey.high <= 1:
        return survey.high <= BRIGHTEST or survey.sample.dtype == np.uint16
    if survey.high > BRIGHTEST or math.prod(shape) < FEWEST_GREY_COLUMNS or not survey.is_whole:
        return False
    spans = np.fmax.reduce(survey.sample).astype(float) - np.fmin.reduce(survey.sample)
    return bool(np.sum(spans >= survey.high / 2) > np.sum(spans > 0) / 2)
