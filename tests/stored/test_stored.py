import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import keras_dbn as kd
from keras_dbn_cli.main import main

VERSIONS = sorted(path.parent for path in Path(__file__).parent.glob("*/expected.json"))


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text())


def test_there_are_stored_files():
    assert VERSIONS


def test_a_stored_run_gives_its_answers(folder, expected):
    fitted, rows = kd.load_run(folder / "run"), kd.data.load(folder / "rows.csv").x
    assert fitted.predict(rows).tolist() == expected["labels"]
    np.testing.assert_allclose(fitted.predict_proba(rows), expected["probabilities"], atol=1e-5)


def test_a_stored_export_gives_its_answers(folder, expected, tmp_path):
    paths = {"model": folder / "export", "input": folder / "rows.csv", "output": tmp_path / "a.csv"}
    assert main(["predict", *(f"--{name}={path}" for name, path in paths.items())]) == 0
    scored = pd.read_csv(paths["output"])
    assert scored["label"].tolist() == expected["labels"]
    np.testing.assert_allclose(scored.iloc[:, -2:], expected["probabilities"], atol=1e-5)


def test_a_stored_recommender_gives_its_answers(folder, expected):
    recommender = kd.RBMRecommender.load(folder / "recommender.npz")
    assert recommender.predict([0, 1, 2], [3, 4, 5]) == pytest.approx(expected["ratings"], abs=1e-4)
    found = recommender.recommend(0, k=3)
    assert found["item"].tolist() == expected["list"]["item"]
    assert found["score"].tolist() == pytest.approx(expected["list"]["score"], abs=1e-4)
