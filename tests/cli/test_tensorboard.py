import io
import json

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import hparams_plugin
from tensorboard.util.tensor_util import make_ndarray
from werkzeug.test import Client


def events_of(run):
    events = plugin_event_multiplexer.EventMultiplexer(tensor_size_guidance={})
    events.AddRunsFromDirectory(str(run.folder / "logs")).Reload()
    return events


@pytest.mark.parametrize("stage", ["layer_1", "layer_2", "finetune"])
def test_each_stage_has_the_curves_of_history_csv(shared, stage):
    events, history = events_of(shared("pixels")), shared("pixels").table("history")
    for part, column in (("train", "loss"), ("validation", "val_loss")):
        logged = events.Tensors(f"{stage}/{part}", "epoch_loss")
        expected = history[column][history["stage"] == stage].to_numpy()
        values = [make_ndarray(event.tensor_proto) for event in logged]
        np.testing.assert_allclose(values, expected[[event.step for event in logged]], rtol=1e-5)
        assert logged[-1].step == len(expected) - 1


def test_each_layer_has_histograms_and_pictures(shared):
    events = events_of(shared("pixels"))
    usual = {"kernel", "visible_bias", "hidden_bias", "hidden_activity", "reconstructions"}
    assert set(events.Runs()["layer_1/rbm"]["tensors"]) == usual | {"filters"}
    assert set(events.Runs()["layer_2/rbm"]["tensors"]) == usual
    png = events.Tensors("layer_1/rbm", "filters")[-1].tensor_proto.string_val[2]
    assert Image.open(io.BytesIO(png)).size == (35, 35)  # Four by four filters, with gutters.


@pytest.mark.parametrize(
    ("name", "widths", "metric"),
    [("pixels", "16,12", "test_accuracy"), ("ratings", "6", "test_mae")],
)
def test_the_hparams_tab_shows_the_flags_beside_the_metrics(shared, name, widths, metric):
    run = shared(name)
    provider = data_provider.MultiplexerDataProvider(events_of(run), str(run.folder / "logs"))
    plugin = hparams_plugin.HParamsPlugin(base_plugin.TBContext(data_provider=provider))
    request = {"sliceSize": 9, "allowedStatuses": ["STATUS_UNKNOWN"]}
    response = Client(plugin.get_plugin_apps()["/session_groups"]).post(data=json.dumps(request))
    (group,) = response.json["sessionGroups"]
    assert group["hparams"]["hidden_units"] == widths
    assert f"--dataset={group['hparams']['dataset']}" in run.words
    shown = {each["name"]["tag"]: each["value"] for each in group["metricValues"]}
    assert shown[metric] == pytest.approx(run.metrics[metric])
