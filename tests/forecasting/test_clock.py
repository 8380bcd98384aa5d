"""From a table as people have it to the times of the next steps."""

# ruff: noqa: E501 (a case reads best on one line)

import numpy as np
import pandas as pd
import pytest

import keras_dbn as kd
from keras_dbn.columns import read_columns
from keras_dbn.forecasting.jumps import jump_warnings
from keras_dbn.forecasting.seasons import choose_season
from keras_dbn.forecasting.series_problem import SeriesProblem, choose_layout
from keras_dbn_settings import Settings

DAYS = pd.date_range("2024-01-01", periods=60)
HOURS = pd.date_range("2024-01-01", periods=400, freq="h")
MONTHS = pd.date_range("2020-01", periods=37, freq="MS")
WEEKS = pd.date_range(end="2021-03-15", periods=30, freq="7D")
OFFICE = HOURS[(HOURS.day_of_week < 5) & (HOURS.hour >= 9) & (HOURS.hour < 17)]
JITTER = pd.to_timedelta(np.random.default_rng(0).integers(-40, 40, 400) * (HOURS.hour % 2), "s")


def problem_of(columns, **settings):
    frame, settings = pd.DataFrame(columns), Settings(**settings)
    if "y" not in frame:
        frame["y"] = np.random.default_rng(0).normal(size=len(frame))
    table = read_columns(frame, {})
    layout = choose_layout(table.values, table.columns, ["y"], settings)
    return SeriesProblem.of(layout, table.values, None, settings)


def next_times(problem):
    clock, last = problem.layout.clock, np.nanmax(problem.whole.positions)
    return clock.as_column(clock.times(last + np.arange(1.0, 3)).numpy())


def text(times, form):
    return list(times.strftime(form))


@pytest.mark.parametrize(
    ("columns", "following", "season"),
    [
        ({"day": DAYS[::-1]}, "2024-03-01 2024-03-02", 7),
        ({"day": DAYS.delete([3, 4, 20, 58])}, "2024-03-01 2024-03-02", 7),
        ({"day": pd.bdate_range(end="2024-02-29", periods=40)}, "2024-03-01 2024-03-04", 5),
        ({"day": DAYS[DAYS.day_of_week.isin([0, 2, 4])]}, "2024-03-01 2024-03-04", 3),
        ({"day": DAYS, "min": range(60)}, "2024-03-01 2024-03-02", 7),
        ({"week": pd.date_range(end="2024-02-25", periods=30, freq="W")}, "2024-03-03 2024-03-10", 52),
        ({"month": pd.date_range(end="2024-01-31", periods=30, freq="ME")}, "2024-02-29 2024-03-31", 12),
        ({"month": pd.date_range(end="2024-01-31", periods=30, freq="BME")}, "2024-02-29 2024-03-31", 12),
        ({"month": MONTHS + pd.Timedelta(days=14)}, "2023-02-15 2023-03-15", 12),
        ({"date": pd.date_range(end="2023-12-31", periods=20, freq="QE")}, "2024-03-31 2024-06-30", 4),
        ({"date": pd.date_range(end="2023-01-01", periods=20, freq="YS")}, "2024-01-01 2025-01-01", 1),
        ({"when": pd.period_range(end="2023Q4", periods=20, freq="Q").astype(str)}, "2024-01-01 2024-04-01", 4),
        ({"period": MONTHS.year * 100 + MONTHS.month}, "2023-02-01 2023-03-01", 12),
        ({"yyyymm": text(MONTHS, "%Y%m")}, "2023-02-01 2023-03-01", 12),
        ({"when": text(MONTHS, "%m/%Y")[::-1]}, "2023-02-01 2023-03-01", 12),
        ({"when": text(MONTHS, "%YM%m")}, "2023-02-01 2023-03-01", 12),
        ({"when": [f"Q{q} {year}" for year in range(2019, 2024) for q in "1234"]}, "2024-01-01 2024-04-01", 4),
        ({"when": text(WEEKS, "%G-W%V")[::-1]}, "2021-03-22 2021-03-29", 52),
        ({"week": text(WEEKS, "%G%V")}, "2021-03-22 2021-03-29", 52),
        ({"week": text(WEEKS[-11:], "%G%V")}, "2021-03-22 2021-03-29", 52),
        ({"time": text(HOURS, "%Y%m%d%H")}, "2024-01-17T16 2024-01-17T17", 24),
        ({"timestamp": text(HOURS, "%Y%m%d%H%M")}, "2024-01-17T16 2024-01-17T17", 24),
        ({"Year": MONTHS.year, "Month": text(MONTHS, "%B")}, "2023-02-01 2023-03-01", 12),
        ({"year": 2021, "week": range(1, 31)}, "2021-08-02 2021-08-09", 52),
        ({"time": OFFICE[:95]}, "2024-01-16T16 2024-01-17T09", 8),
        ({"time": HOURS + JITTER}, "2024-01-17T16 2024-01-17T17", 24),
        ({"timestamp": HOURS.as_unit("s").asi8}, "2024-01-17T16 2024-01-17T17", 24),
        ({"Date": text(HOURS, "%d/%m/%Y"), "Time": text(HOURS, "%H:%M")}, "2024-01-17T16 2024-01-17T17", 24),
        ({"date": HOURS.normalize(), "hr": HOURS.hour + 1}, "2024-01-17T17 2024-01-17T18", 24),
        ({part: getattr(HOURS, part) for part in ("year", "month", "day", "hour")}, "2024-01-17T16 2024-01-17T17", 24),
    ],
)  # fmt: skip
def test_the_next_steps_follow_the_calendar(columns, following, season):
    problem = problem_of(columns)
    np.testing.assert_array_equal(next_times(problem), np.array(following.split(), "M8[us]"))
    assert problem.season == season


@pytest.mark.parametrize(
    ("columns", "following"),
    [
        ({"year": range(1990, 2020)}, [2020, 2021]),
        ({"t": np.arange(40)[::-1] * 0.1}, [4.0, 4.1]),
        ({"x": np.random.default_rng(1).normal(size=30)}, [30, 31]),
    ],
)
def test_a_count_goes_on(columns, following):
    np.testing.assert_allclose(next_times(problem_of(columns)), following)


@pytest.mark.parametrize(("start", "gaps", "repeats"), [("2024-03-28", 1, 0), ("2024-10-24", 0, 1)])
def test_a_change_of_the_clocks_is_one_gap_or_one_average(start, gaps, repeats):
    times = pd.date_range(start, periods=200, freq="h", tz="Europe/Berlin")
    problem = problem_of({"time": times.astype(str), "y": times.hour * 1.0})
    (values,) = problem.whole.by_series(problem.whole.targets).values()
    assert (len(values), np.isnan(values).sum()) == (200 + gaps - repeats, gaps)
    assert np.nanmax(abs(values[:, 0] - np.arange(len(values)) % 24)) == 0


@pytest.mark.parametrize(
    ("added", "expected"),
    [(0, ""), (99 * (DAYS[9] == DAYS), "at 2024-01-10,"), (-50 * (DAYS[54] < DAYS), "at 2024-02-25,"), (99 * (DAYS.day_of_week == 5), "")],
)  # fmt: skip
def test_one_jump_that_outweighs_the_rest_is_named(added, expected):
    problem = problem_of({"day": DAYS, "y": np.random.default_rng(0).normal(size=60) + added})
    warning = "".join(jump_warnings(problem.whole, problem.layout))
    assert expected in warning and bool(warning) == bool(expected)
    assert "from 2024-01-01 to 2024-02-29;" in problem.notes[0]


@pytest.mark.parametrize("index", [MONTHS.to_period("M"), MONTHS.rename("ds")])
def test_the_index_of_a_pandas_series_is_its_time(index):
    layout = problem_of({"month": MONTHS}).layout
    np.testing.assert_array_equal(layout.read(pd.Series(1.0, index))["month"], MONTHS)


def test_a_season_is_found_in_values_that_have_no_calendar():
    random, clock = np.random.default_rng(0), problem_of({"t": range(20)}).layout.clock
    noise = random.normal(size=120)
    assert choose_season(clock, [np.arange(120) + np.tile(4 * noise[:12], 10) + noise]) == 12
    assert choose_season(clock, [noise]) == 1


@pytest.mark.parametrize(
    ("columns", "settings", "message"),
    [
        ({"day": DAYS.repeat(2)}, {}, "repeat a time, such as 2024-01-01.*`group_column`"),
        (
            {"time": HOURS[0] + pd.to_timedelta(np.arange(50) ** 2 * 77, "s")},
            {},
            "from 'time'.*not evenly",
        ),
        ({"time": pd.date_range("2024", periods=50, freq="100ms")}, {}, "under a second"),
        ({"day": DAYS[:8]}, {}, "too short: 'y' has 6 values"),
        ({"day": DAYS}, {"horizon": 48}, "`horizon` is 48, but .* only 48 steps"),
        ({"day": DAYS, "y": ["a", "b"] * 30}, {}, "is of numbers"),
        ({"day": DAYS, "y": np.nan}, {}, "No row has both"),
        ({"day": ["a", "b"] * 30}, {"time_column": "day"}, "not read as a time"),
        ({"day": DAYS}, {"time_column": "y"}, "different columns"),
        ({"year": 2023, "month": 2, "day": range(1, 31)}, {}, "Row 28.*not part of a real time"),
    ],
)
def test_what_cannot_be_forecast_is_refused_with_its_cause(columns, settings, message):
    with pytest.raises(kd.InputError, match=message):
        problem_of(columns, **settings)
