import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from keras_dbn.encoding import encoder_from_config, fit_encoder
from keras_dbn.encoding.quantiles import Quantiles


def test_a_value_between_two_knots_is_a_mixture_and_a_gap_stays_one():
    quantiles = Quantiles.fit({1: np.array([0.0, 1, 1, 5])})
    assert quantiles.knots == [[0, 1, 5]]
    side = quantiles.unit_type()
    units = quantiles.encode(np.array([[9, -3], [9, 0.5], [9, 2], [9, 1e300], [9, np.nan]]))
    expected = [[0, 0], [0.5, 0], [1, 0.25], [1, 1], [np.nan, np.nan]]
    assert_allclose(units / side.step + [0.75, 0.25], expected, atol=1e-6)


def test_a_spike_takes_one_step_and_leaves_the_others_to_the_rest():
    values = np.sort(np.r_[np.zeros(9000), np.random.default_rng(0).lognormal(0, 3, 1000)])
    (knots,) = Quantiles.fit({0: values}).knots
    assert len(knots) > 45
    assert np.histogram(values[9000:], knots)[0].max() < 30


def test_a_wide_table_has_coarser_steps_and_then_none():
    values = np.linspace(0, 1, 100)
    widths = [len(Quantiles.fit(dict.fromkeys(range(n), values)).offsets) for n in (2, 80, 400)]
    assert widths == [96, 320, 0]


def test_a_number_and_its_quantiles_are_one_group_which_survives_the_config():
    frame = pd.DataFrame({"a": [0, 1] * 6, "b": [0.5, 1, 4] * 4, "c": list("xyzz") * 3})
    encoder = fit_encoder(frame, slice(None), has_targets=True)
    assert encoder.unit_groups() == [0, 1, 0, 0, 3, 3, 3]
    visible = encoder.encode(encoder.inputs(frame))
    assert encoder.unit_type().complaint(visible.numpy()) is None
    assert_allclose(encoder.decode(visible)[:, :2], frame[["a", "b"]], atol=1e-6)
    assert_allclose(
        encoder_from_config(encoder.get_config()).encode(encoder.inputs(frame)), visible
    )
