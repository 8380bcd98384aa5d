import json
import zipfile

import keras
import pytest

import keras_dbn as kd
from keras_dbn.formats import FORMAT

HOLDERS = {
    "BernoulliRBM": lambda rbm: keras.Sequential([rbm]),
    "RBMModel": kd.RBMModel,
    "DBN": lambda rbm: kd.DBN([rbm]),
}


@pytest.mark.parametrize("name", HOLDERS)
def test_a_newer_keras_file_asks_for_an_upgrade(name, tmp_path):
    model = HOLDERS[name](kd.BernoulliRBM(2))
    model.build((None, 3))
    model.save(tmp_path / "model.keras")
    with zipfile.ZipFile(tmp_path / "model.keras") as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    whole = json.loads(members["config.json"])
    ours = whole["config"]["layers"][-1] if name == "BernoulliRBM" else whole
    assert ours["config"]["format"] == FORMAT

    ours["config"] = {"format": FORMAT + 1, "an_argument_to_come": 1}
    with zipfile.ZipFile(tmp_path / "newer.keras", "w") as archive:
        for member, content in (members | {"config.json": json.dumps(whole)}).items():
            archive.writestr(member, content)
    with pytest.raises(kd.InputError, match=f"^The stored {name} has format {FORMAT + 1}, from a"):
        keras.saving.load_model(tmp_path / "newer.keras")
