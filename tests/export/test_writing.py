import errno
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorflow.core.protobuf import config_pb2

import keras_dbn as kd
from keras_dbn.errors import InputError
from keras_dbn.export import Export, Serving, export_saved_model, model_outputs
from keras_dbn.export.versions import add_version
from keras_dbn.formats import FORMAT

PIXELS = np.random.default_rng(0).integers(0, 256, (7, 2, 3)).astype("float32")

WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules["keras_dbn"] = None
import tensorflow as tf
serve = tf.saved_model.load(sys.argv[1]).signatures["serving_default"]
pixels = tf.constant(json.loads(sys.argv[2]))
print(json.dumps([serve(inputs=pixels[:n])["probabilities"].numpy().tolist() for n in (1, 7)]))
"""


def network(outputs=3, activation="softmax", name=None):
    keras.utils.set_random_seed(0)
    layers = [
        keras.Input((2, 3)),
        keras.layers.Flatten(),
        keras.layers.Dense(4, "sigmoid"),
        keras.layers.Dropout(0.5),
        keras.layers.Dense(outputs, activation),
    ]
    return keras.Sequential(layers, name=name)


def network_with(weight):
    model = network()
    model.layers[-1].bias.assign([0, weight, 0])
    return model


def two_inputs():
    inputs = [keras.Input((3,)), keras.Input((3,))]
    return keras.Model(inputs, keras.layers.Add()(inputs))


def subclass_of_two_inputs():
    class Sum(keras.Model):
        def call(self, inputs):
            return inputs["left"] + inputs["right"]

    model = Sum()
    model({"left": tf.ones((1, 3)), "right": tf.ones((1, 3))})
    return model


def served(path, inputs):
    return Export.open(path).run("serving_default", {"inputs": inputs})


class Doubler:
    def __init__(self, jit_compile=False):
        self.factor = keras.Variable(2.0)
        self.double = tf.function(lambda x: x * self.factor, jit_compile=jit_compile)

    def serving(self):
        specs = {"x": tf.TensorSpec([None])}
        signatures = {
            "serving_default": (lambda inputs: {"y": self.double(inputs["x"])}, specs),
            "sample": (
                lambda inputs: {"y": tf.ones([inputs["n"]])},
                {"n": tf.TensorSpec([], "int32")},
            ),
        }
        return Serving(signatures, [], {"task": "größer"}, {"note.txt": b"hello"})


def test_raw_pixels_are_served_in_a_process_without_the_package(tmp_path):
    model = network()
    path = export_saved_model(model, tmp_path, preprocessing=keras.layers.Rescaling(1 / 255))
    command = [sys.executable, "-c", WITHOUT_THE_PACKAGE, path, json.dumps(PIXELS.tolist())]
    one, seven = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert_allclose(seven, model(PIXELS / 255), rtol=1e-5)
    assert_allclose(one, seven[:1], rtol=1e-5)


def test_a_compiled_classifier_is_saved_with_its_labels_but_no_xla_or_slots(tmp_path):
    model = network()
    model.compile("adam", "mse", jit_compile=True)
    model.optimizer.build(model.trainable_variables)
    labels = np.array(["cat", "dög", "eel"])
    path = export_saved_model(model, tmp_path, labels=labels)
    outputs = served(path, PIXELS)
    assert_array_equal(outputs["label"], labels[np.argmax(model(PIXELS), axis=1)])
    assert_allclose(outputs["features"], model.layers[1](PIXELS.reshape(7, 6)), atol=1e-6)
    assert Export.open(path).schema == {"format": FORMAT, "classes": list(labels)}
    assert b"_XlaMustCompile" not in (path / "saved_model.pb").read_bytes()
    saved = tf.train.list_variables(str(path / "variables" / "variables"))
    assert sum(np.prod(shape) for _, shape in saved if shape) == model.count_params()


def test_a_users_own_model_has_the_outputs_of_its_kind_whatever_its_name():
    class Stack(keras.Model):
        def call(self, x):
            return x[:, 0]

        def reconstruct(self, x):
            return x

    halves = [network(name="encoder"), keras.Sequential([keras.layers.Dense(6)], name="decoder")]
    functional = keras.Model(pixels := keras.Input((2, 3)), network()(pixels))
    for model, names in [
        (network(3, "sigmoid", "classifier"), {"outputs"}),
        (functional, {"probabilities", "label", "features"}),
        (network(1, None, "regressor"), {"outputs"}),
        (keras.Sequential(halves, name="autoencoder"), {"outputs"}),
        (Stack(), {"features", "reconstruction"}),
        (network(2, None), {"outputs"}),
    ]:
        assert set(model_outputs(model, tf.constant(PIXELS))) == names


CLASSES, VALUE = {"probabilities", "label", "features"}, {"value", "features"}
CODES = {"features", "reconstruction"}


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (lambda dbn: dbn.to_classifier(3, margin=0.1), CLASSES),
        (lambda dbn: dbn.to_classifier(3, output_activation="sigmoid", loss="mse"), CLASSES),
        (lambda dbn: dbn.to_classifier(3, output_activation="linear", loss="mse"), CLASSES),
        (lambda dbn: dbn.to_regressor(3), VALUE),
        (lambda dbn: dbn.to_regressor(2, target_scale=[1, 5]), VALUE),
        (lambda dbn: dbn.to_autoencoder(), CODES),
    ],
)
def test_a_network_keeps_its_outputs_when_renamed_and_reloaded(make, names, tmp_path):
    dbn = kd.DBN([kd.BernoulliRBM(4)])
    dbn.build(PIXELS.shape)
    model = make(dbn)
    model.name = "mine"
    model.save(tmp_path / "model.keras")
    for each in (model, keras.saving.load_model(tmp_path / "model.keras")):
        assert set(model_outputs(each, tf.constant(PIXELS))) == names


@pytest.mark.parametrize(
    ("name", "names"), [("classifier", CLASSES), ("regressor", VALUE), ("autoencoder", CODES)]
)
def test_a_network_of_format_1_keeps_its_outputs(name, names):
    path = Path(__file__).parents[1] / f"stored/format_1/keras/{name}.keras"
    assert set(model_outputs(keras.saving.load_model(path), tf.ones((2, 5)))) == names


def test_a_copy_of_a_regressor_that_measures_accuracy_is_no_classifier():
    dbn = kd.DBN([kd.BernoulliRBM(4)])
    dbn.build(PIXELS.shape)
    model = keras.models.clone_model(dbn.to_regressor())
    model.compile("sgd", "mse", metrics=["accuracy"])
    assert set(model_outputs(model, tf.constant(PIXELS))) == VALUE


def test_logits_and_a_single_sigmoid_become_probabilities():
    model = network(3, None)
    outputs = model_outputs(model, PIXELS, labels=[1, 3, 7])
    assert_allclose(outputs["probabilities"], tf.nn.softmax(model(PIXELS)))
    model = network(1, "sigmoid")
    outputs = model_outputs(model, PIXELS, labels=[-1, 1])
    assert_array_equal(outputs["label"], np.where(model(PIXELS)[:, 0] > 0.5, 1, -1))


def test_preprocessing_may_take_other_inputs_and_hold_a_vocabulary(tmp_path):
    lookup = keras.layers.StringLookup(vocabulary=["a", "b"], output_mode="one_hot")
    words = keras.Input((1,), dtype="string")
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
    path = export_saved_model(model, tmp_path, preprocessing=keras.Model(words, lookup(words)))
    assert_allclose(served(path, [["?"], ["a"], ["b"]])["outputs"], model(np.eye(3)))


def test_an_object_brings_its_own_signatures_schema_and_assets(tmp_path):
    export = Export.open(export_saved_model(Doubler(), tmp_path / "new" / "folder"))
    assert_array_equal(export.run("serving_default", {"x": [1, 2]})["y"], [2, 4])
    assert_array_equal(export.run("sample", {"n": 3})["y"], [1, 1, 1])
    assert export.schema == {"format": 2, "task": "größer"}
    assert export.asset("note.txt").read_bytes() == b"hello"


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: Doubler(jit_compile=True), {}, "without XLA"),
        (Doubler, {"labels": [1]}, "brings its own"),
        (network, {"labels": ["a", "b"]}, "3 classes"),
        (lambda: keras.Sequential([keras.layers.Dense(1)]), {}, "built model"),
        (lambda: network_with(np.nan), {}, "not finite"),
        (lambda: network_with(-np.inf), {}, "not finite"),
        (two_inputs, {}, "one input, but .* takes 2"),
        (subclass_of_two_inputs, {}, "one input, but .* takes 2"),
        (network, {"preprocessing": two_inputs()}, "one input, but .* takes 2"),
        (object, {}, "needs a Keras model"),
    ],
)
def test_what_cannot_be_served_is_refused_before_anything_is_written(
    tmp_path, make, options, message
):
    with pytest.raises(InputError, match=message):
        export_saved_model(make(), tmp_path, **options)
    assert not os.listdir(tmp_path)


def test_each_export_is_the_next_number_and_the_newest_is_opened(tmp_path):
    for name in ("2", "9", "notes"):
        (tmp_path / name).mkdir()
    assert export_saved_model(Doubler(), tmp_path) == tmp_path / "10"
    assert Export.open(tmp_path).path == tmp_path / "10"


def test_two_exports_that_choose_one_number_get_two_versions(tmp_path, monkeypatch):
    both_chose, rename = threading.Barrier(2, timeout=60), Path.rename

    def rename_together(scratch, version):
        if version.name == "1":
            both_chose.wait()
        return rename(scratch, version)

    def add(name):
        return add_version(tmp_path, lambda folder: (folder / name).touch())

    monkeypatch.setattr(Path, "rename", rename_together)
    with ThreadPoolExecutor(2) as pool:
        assert [os.listdir(path) for path in pool.map(add, "ab")] == [["a"], ["b"]]
    assert sorted(os.listdir(tmp_path)) == ["1", "2"]


def test_a_full_disk_gives_a_clear_error_and_never_shows_a_version(tmp_path, monkeypatch):
    def fill_disk(path, content):
        assert not any(name.isdigit() for name in os.listdir(tmp_path))
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_disk)
    with pytest.raises(InputError, match=r"No space left.*`directory`"):
        export_saved_model(Doubler(), tmp_path)
    assert not os.listdir(tmp_path)


def test_all_of_an_export_is_synced_before_it_has_a_number(tmp_path, monkeypatch):
    synced = set()

    def note(descriptor):
        if not (tmp_path / "1").exists():
            synced.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", note)
    path = export_saved_model(Doubler(), tmp_path)
    assert synced == {each.stat().st_ino for each in (path, *path.rglob("*"))}


def test_the_graph_itself_refuses_another_shape(tmp_path):
    path = export_saved_model(network(), tmp_path)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        loaded = tf.compat.v1.saved_model.load(session, ["serve"], str(path))
        signature = loaded.signature_def["serving_default"]
        # Unlike `Session.run`, this checks no shape in Python, and so is what a server does.
        options = config_pb2.CallableOptions(
            feed=[signature.inputs["inputs"].name], fetch=[signature.outputs["label"].name]
        )
        serve = session._make_callable_from_options(options)
        assert serve(PIXELS)[0].shape == (7,)
        for shape in (1, 2, 3, 3), (1, 3, 2), (6,):
            with pytest.raises(tf.errors.InvalidArgumentError, match="expected shape"):
                serve(np.ones(shape, "float32"))


def test_a_folder_that_cannot_be_made_gives_a_clear_error(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="Cannot write an export"):
        export_saved_model(Doubler(), tmp_path / "file")
