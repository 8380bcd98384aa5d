import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.signal
from numpy.testing import assert_allclose

from keras_dbn import pipeline
from keras_dbn.sklearn import DBNClassifier, DBNRegressor
from keras_dbn_settings import Settings

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 6))
LINEAR = X @ RANDOM.normal(size=6)
UNTRAINED = {"pretrain_epochs": 0, "finetune_epochs": 1, "finetune_rate": 1e-9}


@pytest.mark.parametrize("hidden_units", [[32], [32, 24]])
@pytest.mark.parametrize("y", [LINEAR, LINEAR > 0, np.digitize(LINEAR, [-1, 1])])
def test_a_network_that_is_behind_the_linear_model_takes_it_in(y, hidden_units):
    problem = pipeline.prepare(X, y, Settings(hidden_units=hidden_units, patience=1, **UNTRAINED))
    outcome = pipeline.fit(problem)
    known = problem.examples(np.arange(len(X)))
    expected = problem.task.simple_outputs(problem.targets, *known, problem.visible)["linear"]
    assert "regression 100% of the answer" in outcome.notes[-1]
    assert_allclose(outcome.fitted.model(known[0]), expected, atol=1e-4)


def test_a_network_that_is_ahead_is_left_alone():
    settings = Settings(
        hidden_units=[32],
        pretrain_epochs=0,
        finetune_epochs=30,
        finetune_rate=0.02,
        patience=30,
        finetune_decay=0.5,
    )
    problem = pipeline.prepare(X, np.abs(X[:, 0]), settings)
    outcome = pipeline.fit(problem)
    assert outcome.notes == []
    assert outcome.fitted.model.get_layer("hidden_1").output.shape[1:] == (5, 32)


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (DBNRegressor, LINEAR, "behind ridge regression"),
        (DBNClassifier, LINEAR > 0, "behind logistic regression"),
        (DBNRegressor, np.sin(np.arange(300) * 1e3), "ridge regression|always the mean"),
    ],
)
def test_an_estimator_warns_of_a_bad_model(estimator, y, message):
    with pytest.warns(UserWarning, match=message):
        estimator([8], random_state=0, **UNTRAINED).fit(X, y)


def test_an_estimator_warns_of_each_column_that_it_drops_unasked_and_of_unknown_values():
    frame = pd.DataFrame(
        {"row": np.arange(300), "x": X[:, 0], "site": "A", "hue": ["red", "tan"] * 150}
    )
    options = {
        "finetune_epochs": 20,
        "finetune_rate": 0.02,
        "pretrain_epochs": 0,
        "random_state": 0,
    }
    labels = np.where(X[:, 0] > 0, "up", "down").astype(object)
    labels[::10] = "NA"
    with pytest.warns(UserWarning, match="not used: 'row', 'site'"):
        DBNClassifier([8], **options).fit(frame, labels)
    with warnings.catch_warnings(action="error", category=UserWarning):
        model = DBNClassifier([8], ignore_columns=["row", "site"], **options).fit(frame, labels)
        assert model.classes_.tolist() == ["down", "up"]
        assert model.score(frame.assign(hue="RED"), labels) > 0.9
    with pytest.warns(UserWarning, match="2 in 'hue'"):
        model.predict(frame[:3].assign(hue=["red", "pink", "teal"]))


@pytest.mark.parametrize("jobs", [[], ["density"]])
def test_later_rows_of_drifting_sensors_raise_few_false_alarms_and_a_fault_is_still_flagged(jobs):
    random = np.random.default_rng(3)
    slow = scipy.signal.lfilter([1], [1, -0.98], random.normal(size=(1500, 10)), axis=0)[300:]
    x = slow + random.normal(size=slow.shape)

    def alarms(**settings):
        problem = pipeline.prepare(
            x[:600], None, Settings(pretrain_epochs=30, gibbs_steps=2, **settings)
        )
        fitted = pipeline.fit(problem, jobs=jobs).fitted
        return [fitted.outputs(rows)["is_anomaly"].mean() for rows in (x[600:], x[600:] + 60)]

    assert alarms(split="random")[0] > 0.3
    false_alarms, found = alarms()
    assert false_alarms < 0.15
    assert found == 1
