import numpy as np
import pandas as pd
import pytest

import keras_dbn as kd
from keras_dbn import pipeline, sizes
from keras_dbn.data import Ratings
from keras_dbn.errors import InputError
from keras_dbn.recommender import measuring
from keras_dbn.sklearn import DBNClassifier
from keras_dbn_settings import Settings

X = np.random.default_rng(0).normal(size=(3000, 20))


@pytest.fixture(autouse=True)
def eight_gigabytes(monkeypatch):
    assert sizes.memory_bytes() > 1e8
    monkeypatch.setattr(sizes, "memory_bytes", lambda: 8e9)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"hidden_units": 10**7}, "1,000,000 units at most"),
        ({"hidden_units": (30_000, 30_000)}, "has 8.0 GB. Lower `hidden_units`"),
        ({"hidden_units": 600_000}, "Lower `hidden_units`"),
        ({"hidden_units": 300_000, "batch_size": 2000}, "Lower `batch_size`"),
        ({"sampler": "pcd", "num_chains": 10**8}, "Lower `num_chains`"),
        ({"sampler": "pt", "num_temperatures": 10**6}, "`num_temperatures`"),
    ],
)
def test_a_network_that_cannot_fit_is_refused_with_the_memory_needed(settings, message):
    with pytest.raises(InputError, match=f"needs at least .* GB of memory.*{message}"):
        pipeline.prepare(X, None, Settings(**settings))


def test_a_large_network_and_a_batch_of_all_rows_are_allowed():
    pipeline.prepare(X, None, Settings(hidden_units=(10_000, 10_000), batch_size=10**9))


def test_a_recommender_that_cannot_fit_is_refused():
    rows = pd.DataFrame({"user": range(2000), "item": range(2000), "rating": [1.0, 2.0] * 1000})
    measuring.check_size(Ratings("films", rows), Settings(hidden_units=2000))
    with pytest.raises(InputError, match="2,000 users and 2,000 items needs at least"):
        measuring.check_size(Ratings("films", rows), Settings(hidden_units=500_000))
    with pytest.raises(InputError, match="2,000 users and 2,000 items needs at least"):
        kd.RBMRecommender(hidden_units=500_000).fit(rows["user"], rows["item"], rows["rating"])


def test_an_estimator_refuses_in_its_own_terms():
    with pytest.raises(InputError, match=r"needs at least .* Lower `?hidden_units"):
        DBNClassifier(10**7).fit(X, X[:, 0] > 0)
    with pytest.raises(InputError, match=r"15,000 classes.*DBNRegressor"):
        DBNClassifier().fit(np.ones((30_000, 1)), np.arange(30_000) // 2)


def test_too_many_classes_are_named_before_a_split_complains():
    y = np.arange(30_000).astype(str)
    with pytest.raises(InputError, match=r"30,000 classes .* limit is 10,000"):
        pipeline.prepare(np.ones((len(y), 1)), y, Settings())
