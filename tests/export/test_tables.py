import json
import tempfile

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keras_dbn.columns import Column, read_columns
from keras_dbn.encoding import encoder_from_config, fit_encoder
from keras_dbn.export import Export, Serving, export_saved_model

ROWS = 12
AWKWARD_NAMES = [
    *("fixed acidity", "Größe", "class", "pH", "ph", "self", "name", "inputs", "unknown", ""),
    *("unknown_0", "args", "kwargs", "visible", "a/b:0", "1", 2, "None", "saver_filename"),
]
CELLS = [
    st.floats(-1e150, 1e150),
    st.integers(-3, 3),
    st.sampled_from([-1.5, 2.5]),
    st.booleans(),
    st.sampled_from(["a", "A", " a", "NA", "3", 3.0, "é", "=1+1"]) | st.text(max_size=3),
    st.datetimes(),
    st.dates(),
]
COLUMNS = st.one_of([st.lists(cell | st.none(), min_size=ROWS, max_size=ROWS) for cell in CELLS])
TABLES = st.lists(
    st.tuples(st.sampled_from(AWKWARD_NAMES) | st.text(max_size=8), COLUMNS),
    min_size=2,
    max_size=5,
    unique_by=lambda column: str(column[0]),
).map(dict)


class Served:
    def __init__(self, encoder):
        self.encoder = encoder

    def outputs(self, inputs):
        visible = self.encoder.encode(inputs)
        novelty = self.encoder.novelty(inputs)
        return {"visible": visible, "decoded": self.encoder.decode(visible), "novelty": novelty}

    def serving(self):
        signature = (self.outputs, self.encoder.input_specs)
        return Serving({"serving_default": signature}, [], self.encoder.schema())


@settings(derandomize=True, deadline=None, max_examples=15, database=None)
@given(columns=TABLES, visible_units=st.sampled_from([None, "bernoulli", "gaussian"]))
@example({name: np.arange(ROWS) ** (1 + i) % 23 for i, name in enumerate(AWKWARD_NAMES)}, None)
def test_training_and_the_export_agree_on_any_table(columns, visible_units):
    table = pd.DataFrame(columns | {"always useful": np.arange(ROWS) % 3})
    read = read_columns(
        table, {str(name): Column("text") for name in table if table[name].dtype == "str"}
    )
    table, encoder = (
        read.values,
        fit_encoder(read, np.arange(ROWS - 3), visible_units=visible_units),
    )
    expected = Served(encoder).outputs(encoder.inputs(table))
    assert expected["visible"].shape == (ROWS, encoder.width)
    assert not np.any(np.abs(expected["visible"]) > 8)
    assert np.isnan(expected["visible"][:-3]).any() <= encoder.has_gaps

    with tempfile.TemporaryDirectory() as directory:
        export = Export.open(export_saved_model(Served(encoder), directory))
    json.dumps(export.schema, allow_nan=False)
    reloaded = encoder_from_config(export.schema["encoder"])
    assert reloaded == encoder
    for rows in (slice(None), slice(-1, None)):
        outputs = export.run("serving_default", reloaded.inputs(table.iloc[rows, ::-1]))
        for name, tensor in expected.items():
            assert_allclose(outputs[name], tensor[rows], rtol=1e-5, atol=1e-6)
    frame = reloaded.to_frame(outputs["decoded"])
    assert [str(name) for name in frame] == export.schema["decoded_columns"]


def test_a_bare_model_takes_raw_columns_through_an_encoder(tmp_path):
    table = pd.DataFrame({"Sown on": pd.date_range("2020-01-01", periods=4), "n": [1, 2, 4, 8]})
    encoder = fit_encoder(read_columns(table, {}), np.arange(4))
    model = keras.Sequential([keras.Input((encoder.width,)), keras.layers.Dense(2)])
    export = Export.open(export_saved_model(model, tmp_path, preprocessing=encoder))
    assert export.schema["columns"]["Sown on"] == {"key": "sown_on", "kind": "date"}
    outputs = export.run("serving_default", {"sown_on": ["2020-01-01"], "n": [1]})
    assert_allclose(outputs["outputs"], model(encoder.encode(encoder.inputs(table[:1]))), 1e-5)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Expected a date.*1/2/2020"):
        export.run("serving_default", {"sown_on": ["1/2/2020"], "n": [1]})
