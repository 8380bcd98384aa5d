from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from cli_runs import call, train, train_words

import keras_dbn as kd
from keras_dbn.export import Export
from keras_dbn.runs import job
from keras_dbn_cli.progress import Progress

FLAGS = "--target=load --group_column=site --horizon=3 --lags=5 --pretrain_epochs=6"
FLAGS += " --pretrain_rate=0.03"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    random, hours = np.random.default_rng(0), pd.date_range("2024-01-01", periods=300, freq="h")
    heat = random.normal(size=600)
    table = pd.DataFrame({"site": np.repeat(["=north", "south"], 300), "Time": [*hours, *hours]})
    table = table.assign(heat=heat, load=5 * abs(np.roll(heat, 3)) + random.normal(0, 0.1, 600))
    path = tmp_path_factory.mktemp("series") / "loads.csv"
    table[::-1].to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def run(source, tmp_path_factory):
    return train(tmp_path_factory.mktemp("forecast"), source, FLAGS, report=True)


def test_a_run_has_its_measures_baselines_and_pictures(run):
    assert "--task=forecast" in run.out
    scored = run.table("test_predictions")
    squares = (scored["value"] - scored["truth"]) ** 2
    assert run.metrics["test_rmse"] == pytest.approx(squares.mean() ** 0.5)
    by_step = squares.groupby(scored["step"]).mean() ** 0.5
    assert run.metrics["test_rmse_by_step"] == pytest.approx(list(by_step))
    assert {f"baseline_{who}_rmse" for who in ("persistence", "linear", "trees")} <= {*run.metrics}
    page = (run.folder / "report.html").read_text()
    assert "Forecasts against the truth" in page and "Error by step" in page
    assert "Reconstruction error" not in page


def test_the_command_the_loaded_run_and_the_signature_agree(run, source):
    words = [f"--model={run.exports}", f"--input={source}"]
    assert call("forecast", *words, "--output=next.parquet").status == 0
    written, rows = pd.read_parquet("next.parquet"), pd.read_csv(source)
    pd.testing.assert_frame_equal(written, kd.load_run(run.folder).forecast(rows), atol=1e-5)

    export, south = Export.open(run.exports), rows[:300].rename(columns=str.lower)
    served = export.run("serving_default", dict(south.items()))
    assert list(served["time"]) == [f"2024-01-13T{hour}:00:00" for hour in (12, 13, 14)]
    for name in ("value", "lower", "upper"):
        np.testing.assert_array_equal(served[name][:, 0], written.query("site == 'south'")[name])
    with pytest.raises(tf.errors.InvalidArgumentError, match="one series"):
        export.run("serving_default", dict(rows.rename(columns=str.lower).items()))

    assert "would replace --input" in call("forecast", *words, f"--output={source}").err
    assert "Use `keras-dbn forecast`" in call("predict", *words, "--output=next.csv").err


def test_a_stopped_run_resumes_to_the_same_model(run, source, tmp_path):
    begin = Progress.on_epoch_begin

    def stop(self, epoch, logs=None):
        if (self._title, epoch) == ("Training", 2):
            raise KeyboardInterrupt
        begin(self, epoch, logs)

    words = [word for word in train_words(tmp_path, source, FLAGS) if "export_dir" not in word]
    with mock.patch.object(Progress, "on_epoch_begin", stop):
        assert call(*words).status == 130
    kd.export_saved_model(kd.load_run(run.folder), "saved_models/loads")
    with mock.patch.object(job, "write_report"):
        assert "Training: resuming after epoch 2." in call(*words).out
    models = [kd.load_run(folder).rbm.get_weights() for folder in (run.folder, tmp_path / "run")]
    assert all(map(np.array_equal, *models))
    assert Path("saved_models/loads/2").is_dir()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--horizon=2 --group_column=site", "Name the column to forecast in --target"),
        ("--target=load --horizon=2", "as --group_column"),
        ("--target=load --lags=5", "--lags is for --task=forecast"),
        ("--target=load --horizon=2 --task=regress", "--horizon is for --task=forecast"),
    ],
)
def test_flags_that_do_not_fit_are_refused(source, tmp_path, flags, message):
    assert message in train(tmp_path, source, flags, status=1).err
