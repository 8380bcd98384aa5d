import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits
from sklearn.ensemble import HistGradientBoostingClassifier

from keras_dbn import pipeline
from keras_dbn.encoding import Classes
from keras_dbn.pipeline import tree_baseline
from keras_dbn.pipeline.tree_baseline import tree_outputs
from keras_dbn.tasks import Classify
from keras_dbn_settings import Settings

RANDOM = np.random.default_rng(0)


def test_the_trees_are_scikit_learns_on_the_training_rows_own_columns():
    table = pd.DataFrame({"size": RANDOM.normal(size=300), "hue": RANDOM.choice([*"abcd"], 300)})
    y = (table["hue"].isin([*"ad"]) + table["size"] + RANDOM.normal(size=300) > 0.5).to_numpy()
    table = table.mask(RANDOM.random(table.shape) < 0.1)
    settings = Settings(ignore_columns=["leak"])
    problem = pipeline.prepare(table.assign(leak=y), y, settings, rows=np.arange(200))
    outputs, notes = tree_outputs(problem, problem.x[200:])
    table["hue"] = table["hue"].astype("category")
    expected = HistGradientBoostingClassifier().fit(table[:200], y[:200]).predict_proba(table[200:])
    np.testing.assert_allclose(outputs, expected, atol=1e-6)
    assert notes == []


def test_dates_many_categories_and_columns_empty_in_training_are_taken():
    days = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(RANDOM.permutation(900), "D"))
    table = pd.DataFrame({"day": days.mask(days.dt.day == 1), "town": np.arange(900) % 400})
    table["late"] = np.where(np.arange(900) < 800, np.nan, 1.5)
    y = np.column_stack([days.dt.weekday, days.dt.month]).astype(float)
    settings = Settings(task="regress", categorical_columns=["town"])
    problem = pipeline.prepare(table, y, settings, rows=np.arange(800))
    outputs, _ = tree_outputs(problem, problem.x[800:])
    assert np.median(np.abs(outputs - problem.y[800:])) < 0.1


def test_a_class_of_one_row_or_none_does_not_stop_the_trees():
    y = np.repeat([0, 2, 3], [5001, 5001, 1])
    predict = Classify().trees(Classes(np.arange(4)), y[:, None], y, max_iter=3)
    probabilities = predict(np.array([[0], [2]]))
    assert probabilities.argmax(axis=1).tolist() == [0, 2]
    assert probabilities[:, 1].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("work", "said"), [(23 * 150, "learned from 100 of 200 rows"), (23 * 60, "would take too long")]
)
def test_trees_that_are_cut_short_say_so(monkeypatch, work, said):
    monkeypatch.setattr(tree_baseline, "_MOST_WORK", work)
    monkeypatch.setattr(tree_baseline, "_TREE_ROWS", 50)
    x = RANDOM.normal(size=(200, 3))
    outputs, (note,) = tree_outputs(pipeline.prepare(x, x[:, 0], Settings()), x)
    assert said in note
    assert (outputs is None) == ("too long" in said)


def test_images_get_no_trees():
    x, y = load_digits(return_X_y=True)
    assert tree_outputs(pipeline.prepare(x, y, Settings()), x) == (None, [])
