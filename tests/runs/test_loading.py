import json
import pickle
import shutil
import zipfile
from pathlib import Path

import keras
import numpy as np
import pytest

import keras_dbn as kd

STORED_RUN = Path(__file__).parents[1] / "stored" / "format_1" / "classify" / "run"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A copy of a run. Any code that a file of it manages to run here makes the file `ran`."""
    monkeypatch.chdir(tmp_path)
    yield shutil.copytree(STORED_RUN, Path("run"))
    assert not Path("ran").exists()


class Payload:
    def __reduce__(self):
        return open, ("ran", "w")


def replace_member(path, name, content):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()} | {name: content}
    with zipfile.ZipFile(path, "w") as archive:
        for each, data in members.items():
            archive.writestr(each, data)


def refusal(run):
    with pytest.raises(kd.InputError) as caught:
        kd.load_run(run)
    return str(caught.value)


@pytest.mark.parametrize("name", ["dbn.keras", "model.keras", "model.json"])
@pytest.mark.parametrize("damage", ["cut", "flipped", "pickle", "archive", "list"])
def test_a_damaged_or_foreign_file_is_named(run, name, damage):
    content = (run / name).read_bytes()
    middle = len(content) // 2
    np.savez("other.npz", x=[1])
    contents = {
        "cut": content[:middle],
        "flipped": content[:middle] + b"\xff" * 64 + content[middle + 64 :],
        "pickle": pickle.dumps(Payload()),
        "archive": Path("other.npz").read_bytes(),
        "list": b"[]",
    }
    (run / name).write_bytes(contents[damage])
    assert f"{run / name} is damaged or is not keras-dbn's" in refusal(run)


@pytest.mark.parametrize(
    ("member", "content"),
    [("config.json", "[]"), ("config.json", "{}"), ("model.weights.h5", "no")],
)
def test_a_sound_archive_of_nonsense_is_refused(run, member, content):
    replace_member(run / "model.keras", member, content)
    assert "model.keras is damaged" in refusal(run)


def test_a_pickle_is_not_a_recommender(run):
    np.savez(run / "recommender.npz", **dict.fromkeys(["header", "config"], np.array([Payload()])))
    assert "recommender.npz" in refusal(run)


def test_another_runs_network_is_refused(run):
    keras.Sequential([keras.Input((99,)), keras.layers.Dense(2)]).save(run / "model.keras")
    assert "belongs to another run" in refusal(run)


def test_a_lambda_is_not_run(run):
    layer = keras.layers.Lambda(lambda x: (open("ran", "w").close(), x)[1])
    keras.Sequential([keras.Input((2,)), layer]).save(run / "model.keras")
    Path("ran").unlink()
    assert "Lambda" in refusal(run)


@pytest.mark.parametrize("name", ["dbn.keras", "model.keras"])
def test_a_module_that_a_config_names_is_not_imported(run, monkeypatch, name):
    Path("planted.py").write_text("open('ran', 'w').close()\nclass Planted: pass")
    monkeypatch.syspath_prepend(Path.cwd())
    config = {"module": "planted", "class_name": "Planted", "config": {}, "registered_name": None}
    replace_member(run / name, "config.json", json.dumps(config))
    assert f"{name} is damaged" in refusal(run)


def test_a_newer_format_asks_for_an_upgrade(run):
    schema = json.loads((run / "model.json").read_bytes())
    (run / "model.json").write_text(json.dumps(schema | {"format": 99}))
    assert "upgrade" in refusal(run)
