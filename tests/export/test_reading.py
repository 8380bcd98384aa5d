import json
import shutil

import keras
import numpy as np
import pytest

from keras_dbn.errors import InputError
from keras_dbn.export import Export, export_saved_model
from keras_dbn.formats import FORMAT


@pytest.fixture(scope="module")
def version(tmp_path_factory):
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    return export_saved_model(model, tmp_path_factory.mktemp("export"))


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize(
    "file", ["saved_model.pb", "assets/schema.json", "variables/*.index", "variables/*.data*"]
)
def test_a_truncated_export_is_called_damaged(version, tmp_path, file, kept):
    (path,) = shutil.copytree(version, tmp_path / "1").glob(file)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match="damaged"):
        Export.open(tmp_path)


def test_a_newer_export_asks_for_an_upgrade_though_its_graph_cannot_be_read(version, tmp_path):
    copy = shutil.copytree(version, tmp_path / "1")
    (copy / "assets/schema.json").write_text(json.dumps({"format": FORMAT + 1}))
    (copy / "saved_model.pb").write_bytes(b"another kind of graph")
    with pytest.raises(InputError, match=f"has format {FORMAT + 1}, from a newer") as caught:
        Export.open(copy)
    assert "damaged" not in str(caught.value)


@pytest.mark.parametrize("schema", ["[]", '{"format": "two"}'])
def test_a_schema_of_nonsense_is_called_damaged(version, tmp_path, schema):
    (shutil.copytree(version, tmp_path / "1") / "assets/schema.json").write_text(schema)
    with pytest.raises(InputError, match="is damaged"):
        Export.open(tmp_path)


def test_a_missing_empty_or_foreign_folder_is_not_an_export(version, tmp_path):
    foreign = shutil.copytree(
        version, tmp_path / "foreign", ignore=shutil.ignore_patterns("*.json")
    )
    for path in (tmp_path / "missing", tmp_path, foreign, version / "saved_model.pb"):
        with pytest.raises(InputError, match="not an export"):
            Export.open(path)


@pytest.mark.parametrize(
    ("signature", "inputs", "message"),
    [
        ("sample", {}, "no 'sample' signature"),
        ("serving_default", {"x": np.ones((1, 3))}, r"takes \['inputs'\]"),
        ("serving_default", {"inputs": np.ones((1, 4))}, r"not \(1, 4\)"),
    ],
)
def test_a_wrong_request_is_refused(version, signature, inputs, message):
    with pytest.raises(InputError, match=message):
        Export.open(version).run(signature, inputs)
