import numpy as np
import pandas as pd
import pytest

from keras_dbn import pipeline
from keras_dbn_settings import Settings

DAYS = np.arange(300)
NOISE = np.random.default_rng(0).normal(size=(2, 300))
TABLE = pd.DataFrame({"day": pd.date_range("2022-01-01", periods=300), "x": NOISE[0]})


def trend_of_later_days(table, level, **settings):
    """Returns the first feature of the date on the last training day, and a year and two later."""
    y = None if level is None else table["x"].to_numpy() + level + NOISE[1]
    encoder = pipeline.prepare(table, y, Settings(**settings)).encoder
    later = pd.DataFrame({"day": TABLE["day"].max() + pd.to_timedelta([0, 364, 728], "D"), "x": 0})
    return encoder.to_frame(encoder.decode(encoder.encode(encoder.inputs(later))))["day"]


def test_a_trend_that_the_latest_rows_bear_out_is_carried_on():
    assert trend_of_later_days(TABLE, DAYS / 20).nunique() == 3


@pytest.mark.parametrize(
    "level", [0 * DAYS, 5 * (DAYS > 260), np.interp(DAYS, [0, 200, 300], [0, 5, 0])]
)
def test_any_other_is_not(level):
    assert trend_of_later_days(TABLE, level).nunique() == 1


def test_a_date_that_is_not_the_rows_order_stays_an_input():
    table = TABLE.sample(frac=1, random_state=0)
    encoder = pipeline.prepare(table, NOISE[1], Settings()).encoder
    low, high = encoder.bounds["day"]
    assert high - low == 299 * 86_400


def test_a_later_row_is_not_strange_just_for_being_late():
    assert trend_of_later_days(TABLE, None).nunique() == 1


def test_a_time_in_parts_has_one_trend_that_goes_on_into_a_new_year():
    days = pd.date_range("2022-01-01", periods=800)
    table = pd.DataFrame(
        {"year": days.year, "month": days.month, "day": days.day, "x": np.sin(days.day_of_year)}
    )
    y = np.arange(800) / 10 + np.random.default_rng(0).normal(size=800)
    problem = pipeline.prepare(table, y, Settings(), rows=np.arange(700))
    x, known = problem.examples(np.arange(800))
    kernel, bias = problem.task.linear(problem.targets, x[:700], known[:700])
    assert np.abs(problem.targets.decode(x[700:] @ kernel + bias) - y[700:]).mean() < 1.5
    assert problem.encoder.idle_columns == []


def test_copies_that_differ_only_in_an_ignored_column_stay_on_one_side():
    table = (
        pd.DataFrame(NOISE.reshape(100, 6)[DAYS % 100]).add_prefix("x").assign(batch=DAYS // 100)
    )
    problem = pipeline.prepare(table, NOISE[0], Settings(ignore_columns=["batch"]))
    assert set(problem.train % 100).isdisjoint(problem.validation % 100)


def test_a_level_that_rose_and_stayed_is_held():
    y = NOISE[1] + np.interp(DAYS, [0, 240], [0, 20])
    low, high = pipeline.prepare(TABLE, y, Settings()).encoder.bounds["day"]
    assert high - low == 299 * 86_400
