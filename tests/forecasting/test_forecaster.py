import functools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import keras_dbn as kd
from keras_dbn.forecasting.forecasting_rbm import inferred
from keras_dbn.pipeline import Context
from keras_dbn.runs.series_run import SeriesRun
from keras_dbn_settings import Settings


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    folder = tmp_path_factory.mktemp("series")

    def trained(table, target=("y",), test=None, **settings):
        table.to_csv(folder / "train.csv", index=False)
        if test is not None:
            test.to_csv(folder / "test.csv", index=False)
        sources = str(folder / "train.csv"), None if test is None else str(folder / "test.csv")
        run = SeriesRun(Settings(**settings), kd.data.ReadOptions(), *sources, list(target))
        run.train(Context())
        return run

    return trained


@functools.cache
def weather():
    """The target follows the size of a column two days before, which no linear path can learn."""
    random = np.random.default_rng(0)
    wind, sky = random.normal(size=500), random.choice(["clear", "cloud", "rain"], 500)
    y = 3 * abs(np.roll(wind, 2)) + 2 * np.roll(sky == "rain", 1) + random.normal(0, 0.2, 500)
    y[[50, 51, 398, 430]] = np.nan
    days = pd.date_range("2020-01-01", periods=500)
    return pd.DataFrame({"day": days, "wind": wind, "sky": sky, "y": y})


OPTIONS = {"horizon": 2, "lags": 4, "pretrain_epochs": 15, "pretrain_rate": 0.02}


@pytest.fixture(scope="module")
def run(train):
    return train(weather(), **OPTIONS)


def test_the_hidden_units_learn_what_ridge_cannot(run):
    metrics = run.results().metrics
    assert metrics["test_rmse"] < 0.7 * metrics["baseline_linear_rmse"]
    assert 0.8 < metrics["test_interval_coverage"] < 0.97


def test_a_forecast_is_the_machines_own_imputation(run):
    rbm = run.model.rbm
    context = np.random.default_rng(0).normal(size=(5, rbm.context_width)).astype("float32")
    filled = rbm.impute((np.full((5, 2), np.nan), context), steps=3)
    np.testing.assert_allclose(inferred(rbm, context), filled, atol=1e-5)
    assert np.abs(filled - context @ rbm.context_to_visible.numpy()).mean() > 0.1


def test_rows_after_an_origin_do_not_change_the_forecast_from_it(train, run):
    changed = weather().copy()
    changed.loc[431:, ["y", "wind", "sky"]] = [1e4, -50.0, "hail"]
    changed.loc[440:450, "y"] = -7.0
    before, after = (each.results().predictions for each in (run, train(changed, **OPTIONS)))
    answers, origin = ["value", "lower", "upper"], weather()["day"][430]
    early = [each.loc[each["origin"] <= origin, answers] for each in (before, after)]
    assert len(early[0]) > 50
    pd.testing.assert_frame_equal(*early)
    assert after["value"].iloc[-1] != before["value"].iloc[-1]


def test_a_test_file_is_scored_as_served_and_never_learned(train):
    rows = weather()
    run = train(rows[:400], test=rows[400:], **OPTIONS)
    alone = train(rows[:400], test_fraction=0, **OPTIONS)
    scored = run.results().predictions.query("origin == @rows.day[431]")
    for model in run.model, alone.model:
        found = model.forecast(rows[:432].sample(frac=1, random_state=0))
        np.testing.assert_array_equal(found["time"], scored["time"])
        np.testing.assert_allclose(found.iloc[:, 1:], scored.iloc[:, -3:], atol=1e-3)
    with pytest.raises(kd.InputError, match="must go on from"):
        train(rows[:400], test=rows[390:], **OPTIONS)


def test_the_final_model_has_learned_the_test_rows(train):
    days = pd.date_range("2020-01-01", periods=100)
    noise = np.random.default_rng(0).normal(size=100).cumsum()
    table = pd.DataFrame({"day": days, "y": noise + 5 * np.arange(-79, 21).clip(0)})
    early, late = (
        train(rows, horizon=5, test_fraction=share)
        for rows, share in ((table[:80], 0), (table, 0.2))
    )
    rises = [np.ptp(each.model.forecast(table)["value"]) for each in (early, late)]
    assert rises[0] < 1 and rises[1] > 10


def test_a_launch_among_the_test_rows_does_not_blow_up_the_final_intervals(train):
    steps = np.arange(100)
    table = pd.DataFrame({"y": (steps > 84) * np.random.default_rng(0).normal(100, 3, 100)})
    run = train(table, horizon=4)
    found = run.model.forecast(table)
    assert found["lower"].between(0, 100).all() and found["upper"].between(100, 400).all()
    assert "at 85," in run.results().warnings[0]


@pytest.mark.parametrize("kind", ["sum", "product", "growth"])
def test_a_short_monthly_series_keeps_its_trend_and_season(train, kind):
    months = np.arange(72)
    trend, season = 1 + 0.03 * months, 0.2 * np.sin(months * np.pi / 6) + 0.1 * (months % 12 == 11)
    truths = {
        "sum": trend + season,
        "product": trend * (1 + season),
        "growth": np.exp(trend + season),
    }
    truth = truths[kind]
    y = truth * np.random.default_rng(0).normal(1, 0.005, 72)
    table = pd.DataFrame({"month": pd.date_range("2018-01", periods=72, freq="ME"), "y": y})
    found = train(table[:60], horizon=12).model.forecast(table[5:60].set_index("month")["y"])
    np.testing.assert_array_equal(found["time"], table["month"][60:])
    np.testing.assert_allclose(found["value"], truth[60:], rtol=0.03)


@pytest.mark.parametrize("lags", [1, None])
def test_a_random_walk_is_forecast_by_its_last_value(train, lags):
    table = pd.DataFrame({"y": np.random.default_rng(0).normal(size=150).cumsum()})
    metrics = train(table, horizon=4, lags=lags).results().metrics
    assert metrics["test_rmse"] == pytest.approx(metrics["baseline_persistence_rmse"], rel=0.02)


def test_several_series_and_targets_keep_their_own_scales(train):
    days, random = pd.date_range("2024-01-01", periods=60), np.random.default_rng(0)

    def shop(name, size):
        y = size * (2 + (days.day_of_week == 5)) * random.normal(1, 0.02, 60)
        return pd.DataFrame({"shop": name, "day": days, "y": y, "z": -y / 2})

    known = pd.concat([shop(1, 1), shop(2, 1000)])
    run = train(known, ("y", "z"), horizon=7, group_column="shop")
    model, results = run.model, run.results()
    more = pd.concat([results.predictions, results.predictions.assign(shop="3")[:7]])
    chart = next(run.task.charts(more, model.layout, results.metrics))
    assert chart.figure.axes[1].get_title() == "z, shop 1" and "4 of 6 series" in chart.caption
    found = model.forecast(pd.concat([known, shop("new", 30)[:-1]]))
    assert list(found)[:4] == ["shop", "time", "value_y", "value_z"]
    assert list(found.groupby("shop")["time"].min().dt.day) == [1, 1, 29]
    truth = found["shop"].map({"1": 1, "2": 1000, "new": 30}) * (
        2 + (found["time"].dt.day_of_week == 5)
    )
    np.testing.assert_allclose(found["value_y"], truth, rtol=0.05)
    np.testing.assert_allclose(found["value_z"], -truth / 2, rtol=0.08)
    assert ((found["upper_y"] - found["lower_y"]) / truth).between(0.01, 0.25).all()


@pytest.mark.parametrize("rate", [0, 0.3])
def test_counts_are_never_forecast_below_zero(train, rate):
    table = pd.DataFrame({"y": np.random.default_rng(0).poisson(rate, 80)})
    found = train(table, horizon=3).model.forecast(table)
    assert list(found["time"]) == [80, 81, 82]
    assert (found["lower"] == 0).all() and found["value"].between(rate / 3, 2 * rate).all()


def test_gaps_at_the_end_and_a_short_history_are_forecast_with_a_warning(run):
    rows = weather()[:100].copy()
    rows.loc[97:, "y"] = np.nan
    with pytest.warns(UserWarning, match="after the last known value.*: 3"):
        pd.testing.assert_frame_equal(run.model.forecast(rows), run.model.forecast(rows[:97]))
    with pytest.warns(UserWarning, match="fewer than 4 steps"):
        assert np.isfinite(run.model.forecast(rows[:1]).iloc[:, 1:]).all(axis=None)


def test_a_last_row_far_from_the_rest_is_a_short_history(run):
    rows = weather()[:100].copy()
    rows.loc[50:, "y"] = 1.0
    rows.loc[60, "day"] = pd.Timestamp("2202-03-01")
    with pytest.warns(UserWarning, match="fewer than 4 steps"):
        run.model.forecast(rows)


def test_a_new_category_is_warned_of_only_where_it_is_an_input(run):
    rows = weather()[:100].copy()
    rows.loc[95, "sky"] = "hail"
    with warnings.catch_warnings(action="error", category=UserWarning):
        run.model.forecast(rows)
    with pytest.warns(UserWarning, match="never saw.*'sky'"):
        run.model.forecast(rows[:99])


@pytest.mark.parametrize(
    ("history", "message"),
    [
        (lambda rows: rows.drop(columns="wind"), "lacks these columns: 'wind'"),
        (lambda rows: rows[::7], "takes steps of 1 day"),
        (
            lambda rows: rows.assign(day=pd.date_range("2020", periods=500, freq="h")),
            "steps of 1 day",
        ),
        (lambda rows: rows[:0], "No row has both"),
        (lambda rows: rows.assign(y=np.inf), "is infinite"),
        (lambda rows: rows.to_numpy(), "must be a data frame"),
    ],
)
def test_a_history_that_does_not_fit_is_refused(run, history, message):
    with pytest.raises(kd.InputError, match=message):
        run.model.forecast(history(weather()))


def test_it_survives_its_file_and_a_pickle(run, tmp_path):
    run.save(tmp_path)
    for copy in kd.load_run(tmp_path), pickle.loads(pickle.dumps(run.model)):
        pd.testing.assert_frame_equal(copy.forecast(weather()), run.model.forecast(weather()))
    (tmp_path / "forecaster.npz").write_bytes(b"PK")
    with pytest.raises(kd.InputError, match="damaged"):
        kd.load_run(tmp_path)
