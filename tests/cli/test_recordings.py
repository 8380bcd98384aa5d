import dataclasses
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cli_driver import Child
from cli_runs import BRIEF, TUNED, call, train, train_words, weights
from scipy.io import wavfile

import keras_dbn as kd
from keras_dbn.encoding import fit_encoder
from keras_dbn.export import Export

FLAGS = f"--window=32 --hop=8 {TUNED} --filters=4 --finetune_epochs=6"
PERIODS = {"hum": 16.3, "whine": 5.1}


def sound(period, seed, length=1600):
    """The second channel is noise, on another scale and origin."""
    noise = np.random.default_rng(seed).normal(size=(length, 2)) * [0.05, 0.01] + [0, 0.5]
    noise[:, 0] += 0.5 * np.sin(2 * np.pi * np.arange(length) / period)
    return noise.astype("f4")


def write_sounds(folder, seed=0):
    for at, (name, period) in enumerate(PERIODS.items()):
        (folder / name).mkdir(parents=True)
        wavfile.write(folder / name / "1.wav", 8000, sound(period, seed + at))
    return folder


@pytest.fixture(scope="module")
def sounds(tmp_path_factory):
    return write_sounds(tmp_path_factory.mktemp("sounds"))


@pytest.fixture(scope="module")
def run(sounds, tmp_path_factory):
    return train(tmp_path_factory.mktemp("run"), sounds, FLAGS, report=True)


def test_the_latest_windows_are_tested(run):
    assert run.metrics["test_accuracy"] > 0.9
    starts = run.table("test_predictions").groupby("file")["start"].agg(["min", "max"])
    assert starts.loc[["hum/1.wav", "whine/1.wav"]].values.tolist() == [[1264, 1568]] * 2


def test_a_channel_has_one_mean_and_scale_and_is_no_image(run):
    encoder, samples = kd.load_run(run.folder).encoder, sound(9, 5)[:33]
    encoder = dataclasses.replace(encoder, centred=[False, False])
    windows = np.stack([samples[:32], samples[1:]])
    units = encoder.encode(encoder.inputs(windows))
    first, second = np.reshape(units, (2, 32, 2))
    np.testing.assert_array_equal(first[1:], second[:-1])
    np.testing.assert_allclose([first.mean(axis=0), first.std(axis=0)], [[0, 0], [1, 1]], atol=0.35)
    np.testing.assert_allclose(encoder.decode(units), windows, atol=1e-6)
    assert encoder.image_shape is None and encoder.unit_type().unbounded


def test_a_small_offset_is_taken_off_each_window_and_a_level_that_moves_is_kept(tmp_path):
    samples = np.random.default_rng(0).normal(size=(8000, 2))
    samples[:, 1] += np.arange(8000) / 1000
    np.save(tmp_path / "a.npy", samples)
    x = kd.data.load(tmp_path / "a.npy", options=kd.data.ReadOptions(window=200, hop=200)).x
    encoder = fit_encoder(x, slice(None), has_targets=True)
    windows = np.asarray(x)
    windows[0, 0] = np.nan
    plain, moved = (
        np.reshape(encoder.encode(encoder.inputs(windows + by)), x.shape) for by in (0, 0.1)
    )
    np.testing.assert_allclose(moved[..., 0], plain[..., 0], atol=1e-5)
    assert np.isnan(plain).sum() == 2
    assert np.nanmin(moved[..., 1] - plain[..., 1]) > 0.01


def test_predict_gives_each_window_what_the_export_gives_it(run, tmp_path):
    words = ["predict", f"--model={run.exports}", f"--input={write_sounds(tmp_path / 'new', 7)}"]
    assert call(*words, "--output=a.csv").status == 0
    rows = pd.read_csv("a.csv").query("file == 'whine/1.wav'")
    assert rows["start"].tolist() == list(range(0, 1569, 8))
    assert (rows["label"] == "whine").mean() > 0.9
    windows = [sound(5.1, 8)[start : start + 32] for start in rows["start"]]
    served = Export.open(run.exports).run("serving_default", {"inputs": windows})
    np.testing.assert_allclose(rows["probability_hum"], served["probabilities"][:, 0], atol=1e-5)

    assert call(*words, "--output=a.csv", "--hop=800").status == 0
    assert pd.read_csv("a.csv")["start"].tolist() == [0, 800] * 2
    assert "is inside --input" in call(*words, "--output=new/hum/a.csv").err
    wavfile.write("new/hum/1.wav", 4000, sound(9, 0))
    assert "the model was trained on 8,000" in call(*words, "--output=a.csv").err


def test_a_stopped_run_ends_bit_for_bit(run, sounds, tmp_path):
    words = train_words(tmp_path, sounds, FLAGS)
    for moment in ("Layer 1", 1), ("Fine-tuning", 3):
        child = Child(tmp_path / "log", words, stop=(signal.SIGKILL, moment))
        assert child.finish()[0] == -signal.SIGKILL
    resumed = train(tmp_path, sounds, FLAGS)
    assert "resuming after epoch 3" in resumed.out
    assert weights(resumed.folder) == weights(run.folder)


def test_a_streamed_run_is_cross_validated_and_tested_on_other_recordings(sounds, tmp_path):
    other = write_sounds(tmp_path / "other", 7)
    flags = f"--window=32 --hop=8 {BRIEF} --filters=8 --stream_above_mb=0 --folds=2"
    flags += f" --test_dataset={other}"
    streamed = train(tmp_path, sounds, flags)
    assert min(streamed.metrics["test_accuracy"], streamed.metrics["cv_accuracy_mean"]) > 0.85
    assert len(streamed.table("test_predictions")) == 2 * 197


def test_a_pretrained_run_keeps_away_from_the_same_test_windows(run, sounds, tmp_path):
    flags = f"--pretrained={run.folder} --finetune_epochs=1 --validation_rows=0"
    again = train(tmp_path, sounds, flags)
    assert again.table("test_predictions")["row"].equals(run.table("test_predictions")["row"])
    # Three windows of each file overlap the 39 that are tested.
    assert len(np.load(again.folder / "seen_rows.npz")["hashes"]) == 2 * (197 - 39 - 3)


def test_a_model_of_healthy_recordings_flags_another_tone_of_the_same_loudness(tmp_path):
    np.save("healthy.npy", sound(16.3, 0, 6000)[:, 0])
    flags = "--window=32 --hop=4 --hidden_units=16 --pretrain_epochs=8 --likelihood_steps=0"
    model = train(tmp_path, "healthy.npy", flags).exports
    Path("new").mkdir()
    for name, period in PERIODS.items():
        np.save(f"new/{name}.npy", sound(period, 3)[:, 0])
    assert call("predict", f"--model={model}", "--input=new", "--output=a.csv").status == 0
    flagged = pd.read_csv("a.csv").groupby("file")["is_anomaly"].mean()
    assert flagged["hum.npy"] < 0.15 and flagged["whine.npy"] == 1


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--members=3", "--members is for tables"),
        ("--binarize", "Recordings have Gaussian units"),
        ("--group_column=a", "--group_column is not for recordings"),
        ("--window=2000", "shorter than the window of 2,000"),
    ],
)
def test_flags_that_do_not_fit_are_refused(sounds, tmp_path, flag, message):
    assert message in train(tmp_path, sounds, f"{FLAGS} {flag}", status=1).err
