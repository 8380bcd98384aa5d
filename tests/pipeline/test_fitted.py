import dataclasses
import gc
import weakref
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from keras_dbn import pipeline
from keras_dbn_settings import Settings

TABLE = pd.DataFrame({"size": np.arange(30.0), "colour": ["red", "green", "blue"] * 10})


@pytest.fixture
def fitted():
    settings = Settings(hidden_units=[4], pretrain_epochs=0)
    return pipeline.fit(pipeline.prepare(TABLE, None, settings)).fitted


@pytest.mark.parametrize("method", ["predict", "transform"])
def test_any_number_of_rows_is_answered_by_one_trace(fitted, method):
    with mock.patch.object(fitted.encoder, "encode", wraps=fitted.encoder.encode) as encode:
        for rows in (1, 30, 0, 7):
            assert getattr(fitted, method)(TABLE[:rows]).shape == (rows, 4)
    assert encode.call_count == 1


def test_answers_follow_new_weights_and_a_new_threshold(fitted):
    assert not fitted.outputs(TABLE)["is_anomaly"].all()
    fitted.alarm = dataclasses.replace(fitted.alarm, threshold=0.0)
    assert fitted.outputs(TABLE)["is_anomaly"].all()
    before = fitted.transform(TABLE)
    fitted.dbn.rbms[0].hidden.bias.assign_add(np.ones(4))
    assert (fitted.transform(TABLE) > before).all()


def test_many_models_draw_no_warning_of_retracing_and_are_freed(fitted, caplog):
    copies = [dataclasses.replace(fitted) for _ in range(6)]
    for model in copies:
        model.outputs(TABLE, keep=["features"])
    assert "retracing" not in caplog.text
    first = weakref.ref(copies.pop(0))
    gc.collect()
    assert first() is None
