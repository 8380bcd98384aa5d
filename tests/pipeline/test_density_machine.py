import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import keras_dbn as kd
from keras_dbn.export import Export
from keras_dbn.sklearn import DBNOutlierDetector, DBNTransformer

BRIEF = {"hidden_units": [4], "pretrain_epochs": 1, "gibbs_steps": 1, "random_state": 0}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rows(count, seed):
    """Three numbers lie near a curve, and `site` follows from where on it."""
    random = np.random.default_rng(seed)
    place = random.uniform(-2, 2, count)
    curve = {"a": place, "Größe": place**2, "c": np.sin(place)}
    table = pd.DataFrame(curve) + random.normal(0, 0.05, (count, 3))
    table.insert(1, "site", pd.cut(place, [-2, -1, 1, 2], labels=list("xyz")).astype(str))
    days = pd.to_timedelta(random.integers(300, size=count), "D")
    return table.assign(version=2.0, day=pd.Timestamp("2020-01-01") + days)


def with_gaps(table, seed):
    return table.mask(np.random.default_rng(seed).random(table.shape) < 0.15)


def area(detector, normal, strange):
    scores = detector.score_samples(pd.concat([strange, normal]))
    return roc_auc_score(np.arange(len(scores)) >= len(strange), scores)


@pytest.fixture(scope="module")
def detector():
    return DBNOutlierDetector(**BRIEF).fit(rows(1500, 0))


NEW = rows(400, 1)
OFF_THE_CURVE = NEW.assign(Größe=(NEW["Größe"] + 2) % 4)


def test_rows_off_a_curve_are_found_though_each_value_is_usual(detector):
    assert area(detector, NEW, OFF_THE_CURVE) > 0.98
    assert np.mean(detector.predict(NEW) == -1) == pytest.approx(0.05, abs=0.04)


@pytest.mark.parametrize(
    "change",
    [
        {"Größe": OFF_THE_CURVE["Größe"]},
        {"c": 5.0},
        {"site": NEW["site"].map({"x": "z", "y": "x", "z": "x"})},
        {"site": "new"},
        {"version": 3.0},
        {"day": NEW["day"] + pd.Timedelta(days=3650)},
    ],
)
def test_the_reason_is_the_column_that_was_changed(detector, change):
    reasons = detector.fitted_.outputs(NEW.assign(**change))["anomaly_reason"]
    assert np.mean(reasons == next(iter(change))) > 0.8


def test_a_gap_is_no_reason_and_raises_no_alarm(detector):
    table = with_gaps(NEW, 0)
    table.iloc[0] = np.nan
    outputs = detector.fitted_.outputs(table)
    first, *reasons = outputs["anomaly_reason"]
    assert first == ""
    assert all(pd.notna(table[name][row]) for row, name in enumerate(reasons, 1))
    assert outputs["is_anomaly"].mean() <= np.mean(detector.predict(NEW) == -1) + 0.01


def test_gaps_and_a_few_anomalies_in_training_do_little_harm():
    strange = rows(45, 2).assign(a=0.0, Größe=np.linspace(2, 4, 45))
    table = with_gaps(pd.concat([rows(1500, 0), strange]).sample(frac=1, random_state=0), 0)
    detector = DBNOutlierDetector(**BRIEF).fit(table)
    assert area(detector, NEW, OFF_THE_CURVE) > 0.95
    assert area(detector, NEW, strange.assign(Größe=strange["Größe"] + 0.02)) > 0.9


def test_the_estimator_a_pickle_and_the_export_agree(detector, tmp_path):
    table, encoder = with_gaps(pd.concat([NEW, OFF_THE_CURVE]), 1), detector.fitted_.encoder
    outputs = pickle.loads(pickle.dumps(detector)).fitted_.outputs(table)
    export = Export.open(kd.export_saved_model(detector, tmp_path))
    served = export.run("serving_default", encoder.inputs(encoder.read(table)))
    for found in (outputs, served):
        np.testing.assert_allclose(found["anomaly_score"], -detector.score_samples(table), 1e-6)
        np.testing.assert_array_equal(found["is_anomaly"], detector.predict(table) == -1)
    np.testing.assert_array_equal(served["anomaly_reason"], outputs["anomaly_reason"])
    assert detector.fitted_.outputs(table[:0])["anomaly_reason"].shape == (0,)


def test_a_table_of_few_different_rows_flags_only_a_new_combination():
    table = pd.DataFrame({"kind": list("abc") * 40, "colour": ["red", "red", "blue"] * 40})
    detector = DBNOutlierDetector(split="random", **BRIEF).fit(table)
    new = pd.DataFrame({"kind": list("abca"), "colour": ["red", "red", "blue", "blue"]})
    assert detector.predict(new).tolist() == [1, 1, 1, -1]


def test_a_transformer_scores_with_its_stack_alone():
    fitted = DBNTransformer(**BRIEF).fit(NEW).fitted_
    assert not fitted.machines
    assert set(fitted.outputs(NEW)) == {"features", "reconstruction", "anomaly_score", "is_anomaly"}


def test_being_late_raises_neither_a_rows_score_nor_the_threshold():
    table = rows(900, 0).drop(columns="day").assign(timestamp=1.6e9 + 60.0 * np.arange(900))
    detector = DBNOutlierDetector(**BRIEF).fit(table[:600])
    assert detector.settings_.split == "ordered"
    later = table[600:]
    assert np.mean(detector.predict(later) == -1) < 0.15
    assert np.mean(detector.predict(later.assign(c=later["c"] + 1)) == -1) > 0.9
