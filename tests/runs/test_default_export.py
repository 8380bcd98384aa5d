import types

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

from keras_dbn.encoding import fit_encoder
from keras_dbn.runs.default_export import EXPORTS, export_by_name
from keras_dbn.serving import Serving

RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model(schema, assets=None):
    signature = (lambda inputs: {"y": inputs["x"]}, {"x": tf.TensorSpec([None])})
    serving = Serving({"serving_default": signature}, [], schema, assets or {})
    return types.SimpleNamespace(serving=lambda: serving)


def network(x, targets, classes):
    schema = {"task": "any", "target_names": targets} | fit_encoder(x, slice(None)).schema()
    return model(schema | ({"classes": list(classes)} if classes else {}))


def table(columns, target="y", classes="pq"):
    x = pd.DataFrame({name: RANDOM.normal(size=30) for name in columns})
    return network(x, list(target), classes)


def array(*shape, classes=(0, 1)):
    return network(RANDOM.integers(256, size=(30, *shape), dtype=np.uint8), [], classes)


def ratings(seed, rows=300, prefix=""):
    user, item = np.random.default_rng(seed).integers(50, size=(rows, 2)).astype(str).T
    pairs = pd.DataFrame({"user": user, "item": np.char.add(prefix, item)}, dtype="category")
    return model({"task": "recommend"}, {"histories.parquet": pairs.to_parquet()})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (table("a"), table("ab")),
        (table("abcd"), table("ABCe")),
        (table("ab"), table("ab", classes="pqr")),
        (table("ab"), table("aby", target="", classes=None)),
        (array(8, 8), array(64, classes=None)),
        (array(20), array(21, classes=(0, 1, 2))),
        (array(8, 8, classes="pq"), array(16, 16, classes="pq")),
        (ratings(0), ratings(0, rows=600)),
        (ratings(0, prefix="film"), ratings(1, prefix="film")),
    ],
)
def test_refreshed_data_or_another_task_gets_the_next_version(first, second):
    export_by_name(first, "train")
    assert export_by_name(second, "train") == (EXPORTS / "train" / "2", [])


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (table("a"), table("b"), "other columns"),
        (table("abc"), table("abd"), "other columns"),
        (table("ab"), table("ab", classes="st"), "other classes"),
        (table("ab"), table("ay", target="b"), "it predicts 'y'"),
        (array(20), network(RANDOM.normal(5e4, 1e3, (30, 20)), [], (0, 1)), "another size"),
        (table("ab"), array(2), "takes a table"),
        (array(8, 8), array(16, 16), "another shape"),
        (array(8, 8), array(8, 8, classes="pq"), "other classes"),
        (ratings(0), ratings(1), "other users and items"),
        (ratings(0, prefix="film"), ratings(0, prefix="book"), "other users and items"),
    ],
)
def test_other_data_gets_a_folder_of_its_own_and_keeps_it(first, second, reason):
    export_by_name(first, "train")
    version, (note,) = export_by_name(second, "train")
    assert version == EXPORTS / "train_2" / "1"
    assert reason in note
    assert export_by_name(second, "train")[0] == EXPORTS / "train_2" / "2"
    assert export_by_name(first, "train") == (EXPORTS / "train" / "2", [])


def test_a_folder_is_kept_when_an_earlier_one_is_freed():
    for columns in "abc":
        export_by_name(table(columns), "train")
    (EXPORTS / "train").rename(EXPORTS / "retired")
    assert export_by_name(table("c"), "train")[0] == EXPORTS / "train_3" / "2"


def test_an_export_that_does_not_describe_its_data_is_not_superseded():
    export_by_name(model({}), "train")
    assert export_by_name(table("a"), "train")[0] == EXPORTS / "train_2" / "1"
