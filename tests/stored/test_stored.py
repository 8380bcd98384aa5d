"""Files that a release wrote give the answers that they gave then."""

import json
import re
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest
from stored_questions import QUESTIONS

from keras_dbn.formats import FORMAT

HERE = Path(__file__).parent
ANSWERS = {path.parent.name: json.loads(path.read_text()) for path in HERE.glob("*/answers.json")}
# Another CPU rounds otherwise. Training adds that up, and `recommend` prints three decimals.
ROUGH = ("unfinished", "checkpoints", "recommend", "exported_again-recommend")
# What each earlier format's release had registered.
CLASSES = {
    "format_1": {
        *("RBMLayer", "BernoulliRBM", "GaussianRBM", "CategoricalRBM", "RBMModel", "DBN"),
        *("Bernoulli", "Gaussian", "Categorical", "NoisyReLU", "Mixed"),
        *("ContrastiveDivergence", "PersistentCD", "ParallelTempering"),
    }
}


@pytest.mark.parametrize(
    ("folder", "question"), [(folder, name) for folder in sorted(ANSWERS) for name in QUESTIONS]
)
def test_a_stored_file_gives_its_answers(folder, question, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    found, tolerance = QUESTIONS[question](HERE / folder), 2e-3 if question in ROUGH else 1e-4
    assert ANSWERS[folder][question]
    for name, stored in ANSWERS[folder][question].items():
        if np.asarray(stored).dtype.kind == "f":
            np.testing.assert_allclose(found[name], stored, 1e-4, tolerance, err_msg=name)
        else:
            assert np.asarray(found[name]).tolist() == stored, name


@pytest.mark.parametrize("folder", sorted(ANSWERS))
def test_every_class_that_a_format_had_is_in_a_stored_file_and_still_registered(folder):
    pattern, stored = r"keras_dbn>(\w+)", set()
    for path in (HERE / folder).glob("keras/*.keras"):
        with zipfile.ZipFile(path) as archive:
            stored |= set(re.findall(pattern, archive.read("config.json").decode()))
    registered = set(re.findall(pattern, " ".join(keras.saving.get_custom_objects())))
    assert stored == (registered if folder == f"format_{FORMAT}" else CLASSES[folder])
    assert stored <= registered
