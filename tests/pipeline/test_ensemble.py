"""Members, their folds, and what validation rows decide."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score, recall_score

import keras_dbn as kd
from keras_dbn import pipeline
from keras_dbn.pipeline import ensemble
from keras_dbn.sklearn import DBNClassifier
from keras_dbn_settings import Settings

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 4))
Y = np.abs(X[:, 0]) + X[:, 1] + 0.2 * RANDOM.normal(size=400)
QUICK = {"hidden_units": [16, 8], "pretrain_epochs": 0, "finetune_epochs": 15}


def fit(x, y, rows=None, **settings):
    return pipeline.fit(pipeline.prepare(x, y, Settings(**QUICK | settings), rows=rows))


def test_the_result_is_one_stock_model_whose_features_are_the_first_members(tmp_path):
    fitted = fit(X, Y, members=3).fitted
    visible = fitted.encoder.encode(fitted.encoder.inputs(X)).numpy()
    kernels, biases = fitted.model.get_layer("hidden_1").get_weights()
    assert kernels.shape[1:] == (3, 16)
    first = np.maximum(
        0, np.c_[visible, visible[:, :4].clip(-2.5, 2.5)] @ kernels[:, 0] + biases[0]
    )
    assert_allclose(fitted.transform(X, layer=0), first, atol=1e-5)
    assert_allclose(fitted.outputs(X)["features"], fitted.transform(X), atol=1e-6)
    assert fitted.transform(X).shape == (400, 8)

    fitted.model.save(tmp_path / "model.keras")
    np.save(tmp_path / "x.npy", visible)
    script = (
        "import sys, keras, numpy as np; sys.modules['keras_dbn'] = None;"
        "np.save('y.npy', keras.saving.load_model('model.keras')(np.load('x.npy')))"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert_allclose(np.load(tmp_path / "y.npy"), fitted.model(visible), atol=1e-5)


def test_rows_that_were_asked_for_change_no_members_weights():
    problem = pipeline.prepare(X, Y, Settings(**QUICK, validation_rows=80, finetune_decay=1))
    assert len(problem.validation) == 80
    assert_array_equal(problem.judging(1000), problem.validation)
    before = pipeline.fit(problem).fitted.model.get_weights()
    problem.y[problem.validation] = 50
    for ours, theirs in zip(before, pipeline.fit(problem).fitted.model.get_weights(), strict=True):
        assert_array_equal(ours, theirs)


def test_folds_keep_groups_whole_and_follow_time():
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.arange(400) % 20)
    folds = pipeline.prepare(frame, Y, Settings(group_column="site")).folds
    assert (pd.Series(folds).groupby(frame["site"]).nunique() == 1).all()
    assert_array_equal(np.bincount(folds), [80] * 5)
    dated = frame.assign(day=pd.date_range("2020-01-01", periods=400))
    problem = pipeline.prepare(dated, Y, Settings())
    assert_array_equal(problem.folds, 4 - np.arange(400) // 80)
    assert_array_equal(problem.judges, np.arange(320, 400))


def test_two_members_leave_out_a_fifth_each_and_none_with_no_validation_rows():
    folds = pipeline.prepare(X, Y, Settings(members=2)).folds
    assert_array_equal(np.bincount(folds + 1), [240, 80, 80])
    assert (pipeline.prepare(X, Y, Settings(validation_rows=0)).folds == -1).all()


def test_pixels_refuse_members():
    digits = kd.data.load("digits")
    with pytest.raises(kd.InputError, match="`members` is for tables"):
        pipeline.prepare(digits.x, digits.y, Settings(members=3))


def test_a_stack_that_validates_worse_is_not_fine_tuned():
    problem = pipeline.prepare(X, Y, Settings(**QUICK | {"pretrain_epochs": 1}))
    dbn = pipeline.networks.make_dbn(problem.settings, problem.encoder)
    for rbm in dbn.rbms:
        rbm.hidden.bias.assign(np.full(rbm.units, -100.0))
    found = ensemble.finetune_members(problem, dbn, pipeline.Context(), "finetune")
    assert "and the random ones are fine-tuned" in found.notes[0]
    assert not found.uses_stack
    for ours, theirs in zip(
        found.model.get_weights(), fit(X, Y).fitted.model.get_weights(), strict=True
    ):
        assert_allclose(ours, theirs, atol=1e-6)


def test_intervals_cover_nine_new_rows_in_ten_and_widen_with_the_noise():
    x = np.random.default_rng(1).random((6000, 2))
    y = 10 * x[:, 0] + (0.1 + 2 * x[:, 0]) * np.random.default_rng(2).normal(size=6000)
    found = fit(x, y, rows=np.arange(2000)).fitted.outputs(x[2000:])
    is_inside = (found["lower"] <= y[2000:]) & (y[2000:] <= found["upper"])
    is_low, widths = x[2000:, 0] < 0.3, found["upper"] - found["lower"]
    assert [is_inside[is_low].mean(), is_inside[~is_low].mean()] == pytest.approx(
        [0.9] * 2, abs=0.04
    )
    assert widths[~is_low].mean() > 2 * widths[is_low].mean()


def test_balanced_classes_raise_the_recall_of_a_rare_one_and_the_default_is_calibrated():
    x = np.random.default_rng(1).normal(size=(6000, 3))
    y = x[:, 0] + np.random.default_rng(2).normal(size=6000) > 2.9
    plain, balanced = (
        fit(x, y, rows=np.arange(3000), class_weight=each).fitted for each in (None, "balanced")
    )
    assert plain.predict_proba(x)[:, 1].mean() == pytest.approx(y.mean(), rel=0.25)
    assert recall_score(y, plain.predict(x)) < 0.3 < 0.7 < recall_score(y, balanced.predict(x))


def test_an_estimator_takes_a_weight_for_each_class():
    labels = np.where(Y > 1, "high", "low")
    plain, weighted = (
        DBNClassifier(**QUICK, class_weight=each, random_state=0).fit(X, labels).predict_proba(X)
        for each in (None, {"high": 3})
    )
    odds = plain * [3, 1]
    assert_allclose(weighted, odds / odds.sum(axis=1, keepdims=True), atol=1e-5)
    for weights, message in (({"tall": 2}, "names 'tall'"), ({"low": -1}, "numbers from 0")):
        with pytest.raises(kd.InputError, match=message):
            DBNClassifier(class_weight=weights).fit(X, labels)


@pytest.mark.parametrize("strength", [0, 1])
def test_rare_categories_give_their_effect_and_validation_is_not_flattered(strength):
    random = np.random.default_rng(0)
    towns = random.integers(900, size=7000)
    x = pd.DataFrame({"town": [f"town {each}" for each in towns], "x": random.normal(size=7000)})
    y = strength * 2 * random.normal(size=900)[towns] + x["x"].to_numpy() + random.normal(size=7000)
    outcome = fit(x, y, rows=np.arange(6000), finetune_epochs=3)
    tested = r2_score(y[6000:], outcome.fitted.predict(x, np.arange(6000, 7000)))
    assert tested > (0.55 if strength else 0.42)
    assert 1 - min(outcome.histories["finetune"]["val_loss"]) < tested + 0.05


def test_spread_labels_leave_no_folds_to_be_flattered_by():
    x = np.r_[X, X + 6][:, :2]
    y = np.where(np.arange(800) % 40, np.nan, np.arange(800) // 400)
    outcome = pipeline.fit(pipeline.prepare(x, y, Settings(hidden_units=[16])))
    assert "model-labelled" in outcome.notes[0]
    assert not len(outcome.finetuned.rows)
    assert len(outcome.histories["finetune"]["loss"]) < 30
