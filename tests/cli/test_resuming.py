import errno
import json
import os
import shlex
import shutil
import signal
import socket
from pathlib import Path
from unittest import mock

import cli_data
import cli_driver
import pandas as pd
import pytest
import tensorflow as tf
from cli_driver import Child
from cli_runs import BRIEF, SHARED, call, snapshot, train, train_words, weights

import keras_dbn as kd
from keras_dbn.pipeline import defaults, problem
from keras_dbn.recommender import plans
from keras_dbn.runs import folder, job
from keras_dbn.runs.record import Identity
from keras_dbn.tasks import Classify

PIXELS = SHARED["pixels"].partition(" ")[2]


def resuming_command(printed):
    program, *words = shlex.split(printed.rpartition("To resume:\n")[2])
    assert program == "keras-dbn"
    return words


def test_a_run_that_is_stopped_again_and_again_ends_bit_for_bit(shared, files, tmp_path):
    words, run_dir = train_words(tmp_path, files / "pixels.npz", PIXELS), tmp_path / "run"
    stops = [
        (signal.SIGKILL, ("Layer 1", 2), "Starting the run"),
        (signal.SIGKILL, ("Layer 2", 0), "Layer 1 (64-16): resuming after epoch 2."),
        (signal.SIGINT, ("Layer 2", 2), "Resuming the run"),
        (signal.SIGTERM, ("Fine-tuning", 3), "Layer 2 (16-12): resuming after epoch 2."),
        (signal.SIGKILL, ("Fine-tuning", 7), "Fine-tuning: resuming after epoch 3."),
        (signal.SIGKILL, "export", "Fine-tuning: resuming after epoch 6."),
    ]
    for number, moment, said in stops:
        if moment == "export":
            newest = max(run_dir.glob("checkpoints/finetune/*.npz"))
            newest.write_bytes(newest.read_bytes()[:-100])
        status, printed = Child(tmp_path / "log", words, stop=(number, moment)).finish()
        assert said in printed
        assert "Traceback" not in printed
        assert status == (-number if number == signal.SIGKILL else 128 + number)
        assert not [*run_dir.glob("metrics.json"), *tmp_path.glob("exports/[0-9]*")]
        if number != signal.SIGKILL:
            words = resuming_command(printed)
    assert f"{newest} is damaged" in printed
    assert len(list(tmp_path.glob("exports/.partial-*"))) == 1

    resumed, whole = train(tmp_path, files / "pixels.npz", PIXELS), shared("pixels")
    assert weights(resumed.folder) == weights(whole.folder)
    for name in ("history", "test_predictions"):
        assert resumed.table(name).equals(whole.table(name))
    assert resumed.out.endswith(f"{resumed.exports / '1'}\n")
    source = f"--input={files / 'flat.npy'}"
    assert call("predict", f"--model={resumed.exports}", source, "--output=a.csv").status == 0


@pytest.mark.parametrize("name", ["pixels", "plants", "ratings"])
def test_a_finished_run_says_so_and_changes_nothing(shared, name):
    run = shared(name)
    before = snapshot(run.folder.parent)
    result = call(*run.words)
    assert (result.status, result.err) == (0, "")
    assert "has finished already" in result.out
    assert snapshot(run.folder.parent) == before


@pytest.mark.parametrize(
    ("flag", "difference"),
    [
        ("--batch_size=21", "--batch_size was 20 and is now 21"),
        ("--sampler=pcd", "--sampler was not given and is now pcd"),
        ("--export_dir=elsewhere", "--export_dir was "),
    ],
)
def test_other_flags_are_refused_with_the_difference(shared, flag, difference):
    run = shared("pixels")
    before = snapshot(run.folder.parent)
    result = call(*run.words, flag)
    assert result.status == 1
    assert difference in result.err
    assert snapshot(run.folder.parent) == before


PLANTS = "--target=species --pretrain_epochs=1 --finetune_epochs=2 --patience=0"
PLANTS += " --members=1 --visible_units=gaussian"  # As in format 1.


@pytest.fixture(scope="module")
def begun(files, tmp_path_factory):
    """A run that leaves most choices to the defaults, and that was stopped at its very end."""
    place = tmp_path_factory.mktemp("begun")
    run = train(place, shutil.copy(files / "plants.csv", place), PLANTS)
    (run.folder / "metrics.json").unlink()
    return run


@pytest.fixture
def resume(begun, monkeypatch):
    """Copies that run to `run`, and gives a function that runs its command there."""
    shutil.copytree(begun.folder, "run")
    monkeypatch.setattr(job, "write_report", lambda *_: None)
    # This run began with today's defaults. tests/stored has one that began with format 1's.
    monkeypatch.setattr(problem, "with_format_1_defaults", lambda task, settings, _: settings)
    return lambda *flags: call(*begun.words, "--run_dir=run", "--export_dir=exports", *flags)


def rewrite_record(**entries):
    """With `format=1`, it leaves only what that format had."""
    stored = json.loads(Path("run/run.json").read_text()) | entries
    names = ("format", "flags", "data") if stored["format"] == 1 else stored
    Path("run/run.json").write_text(json.dumps({name: stored[name] for name in names}))


def checkpoints(run_dir):
    found = Path(run_dir, "checkpoints").rglob("*.npz")
    return {path.relative_to(run_dir): path.read_bytes() for path in found}


def test_a_run_keeps_its_choices_when_the_defaults_change(begun, resume, monkeypatch):
    monkeypatch.setattr(Classify, "hidden_units", lambda *_: (5,))
    monkeypatch.setattr(defaults, "batch_size", lambda settings, *_: settings.batch_size or 7)
    monkeypatch.setattr(problem, "choose_encoder", None)
    result = resume()
    assert (result.status, "starts again" in result.out) == (0, False)
    assert result.out.partition("Resuming")[0] == begun.out.partition("Starting")[0]
    assert weights("run") == weights(begun.folder)
    stored = json.loads(Path("run/run.json").read_text())
    assert (stored["format"], stored["settings"]["validation_rows"]) == (2, 38)


@pytest.mark.parametrize("name", SHARED)
def test_every_task_resumes_from_its_stored_choices(shared, name, monkeypatch):
    run = shared(name)
    shutil.copytree(run.folder, "run", ignore=shutil.ignore_patterns("metrics.json"))
    monkeypatch.setattr(job, "write_report", lambda *_: None)
    result = call(*run.words, "--run_dir=run", "--export_dir=exports")
    assert result.status == 0, result.err
    assert checkpoints("run") == checkpoints(run.folder)
    assert run.table("test_predictions").equals(pd.read_csv("run/test_predictions.csv"))


def test_a_format_1_run_resumes_if_its_network_and_encoded_rows_are_the_same(begun, resume):
    rewrite_record(format=1, data="the fingerprint of values that were read in another way")
    assert resume().status == 0
    assert checkpoints("run") == checkpoints(begun.folder)
    assert not list(Path("run").glob("earlier*"))


@pytest.mark.parametrize("cause", ["the weights' shapes", "x was"])
def test_a_format_1_run_that_differs_keeps_its_checkpoints_and_starts_again_once(
    begun, resume, monkeypatch, cause
):
    rewrite_record(format=1)
    record = json.loads(Path("run/run.json").read_text())
    if cause == "x was":
        monkeypatch.setattr(defaults, "validation_rows", lambda *_: 30)
    else:
        monkeypatch.setattr(Classify, "hidden_units", lambda *_: (5,))
    logs = {path.name for path in Path("run/logs").rglob("events*")}
    with mock.patch.object(job, "export_saved_model", side_effect=KeyboardInterrupt):
        stopped = resume()
    assert stopped.status == 130
    assert cause in stopped.out
    assert "kept in run/earlier_1, and it starts again" in stopped.out
    assert checkpoints("run/earlier_1") == checkpoints(begun.folder)
    assert {path.name for path in Path("run/earlier_1/logs").rglob("events*")} == logs

    result = resume()
    assert (result.status, "starts again" in result.out) == (0, False)
    assert json.loads(Path("run/earlier_1/run.json").read_text()) == record
    assert weights("run") != weights(begun.folder)


@pytest.mark.parametrize(
    ("entries", "flags", "message"),
    [
        ({"format": 3}, [], "from a newer keras-dbn"),
        ({"settings": None}, [], "run.json is damaged"),
        ({"data": "0" * 64}, [], "the data has changed since."),
        ({"format": 1}, ["--numeric_columns=Größe"], "--numeric_columns was not given"),
    ],
)
def test_an_unfinished_run_that_is_not_this_one_is_left_alone(resume, entries, flags, message):
    rewrite_record(**entries)
    before = snapshot(Path("run"))
    assert message in resume(*flags).err
    assert snapshot(Path("run")) == before


def test_a_finished_format_1_run_is_never_started_again(begun, resume):
    rewrite_record(format=1, data="0" * 64)
    Path("run/metrics.json").write_text("{}")
    assert "holds another run: the data" in resume(f"--export_dir={begun.exports}").err


def test_data_that_no_longer_fits_the_stored_encoding_is_named_as_changed(resume):
    cli_data.plants().drop(columns="colour").to_csv("other.csv", index=False)
    flags = json.loads(Path("run/run.json").read_text())["flags"]
    rewrite_record(flags=flags | {"dataset": os.path.abspath("other.csv")})
    assert "the data has changed since" in resume("--dataset=other.csv").err


def test_a_recommender_whose_plans_have_changed_starts_again(files, tmp_path, monkeypatch):
    run = train(tmp_path, files / "ratings.csv", "--pretrain_epochs=1 --like_threshold=3")
    (run.folder / "metrics.json").unlink()
    monkeypatch.setattr(plans, "_USUAL_BATCH", 30)
    again = train(tmp_path, files / "ratings.csv", "--pretrain_epochs=1 --like_threshold=3")
    assert "starts again" in again.out


def test_only_our_own_leftovers_are_cleared(resume):
    mine = [Path("run", name) for name in (".partial-notes", ".partial-20240101-notes.txt")]
    ours = Path("run/.partial-keras-dbn-0123abcd-history.csv")
    mine.append(Path("exports/.partial-mine/notes"))
    mine[-1].parent.mkdir(parents=True)
    for path in (*mine, ours):
        path.touch()
    assert resume().status == 0
    assert [path.exists() for path in (*mine, ours)] == [True, True, True, False]


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor with shape[9]"),
        tf.errors.InternalError(None, None, "Out of memory allocating 9 bytes."),
    ],
)
def test_a_run_out_of_memory_does_not_offer_to_resume(resume, error):
    with mock.patch("keras_dbn.pipeline.fit", side_effect=error):
        result = resume()
    assert result.status == 1
    assert "Out of memory. Use fewer rows" in result.err
    assert "To resume" not in result.err


def test_a_folder_with_someone_elses_files_is_refused(files, tmp_path):
    Path("run").mkdir()
    Path("run/model.keras").write_text("mine")
    assert "holds model.keras" in train(tmp_path, files / "pixels.npz", BRIEF, status=1).err
    assert os.listdir("run") == ["model.keras"]


def test_two_jobs_cannot_share_a_folder(shared, tmp_path):
    run = shared("pixels")
    stored = json.loads((run.folder / "run.json").read_text())
    with folder.claimed(tmp_path / "run", Identity(stored["flags"], stored["data"])):
        result = call(*run.words, "--run_dir=run")
    assert result.status == 1
    assert "Another job is using run" in result.err


def test_after_a_full_disk_the_run_resumes_into_another_export_folder(shared, monkeypatch):
    run = shared("plants")
    shutil.copytree(run.folder, "run", ignore=shutil.ignore_patterns("metrics.json", "*.keras"))
    words = [*run.words, "--run_dir=run", "--export_dir=roomy"]
    monkeypatch.setattr(job, "write_report", lambda *_: None)

    def fail(path, **_):
        Path(path).write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr("keras.Model.save", lambda _, path: fail(path))
        result = call(*words)
    assert result.status == 1
    assert "No space left on device\nTo resume:" in result.err
    assert not list(Path("run").glob("*.keras"))
    assert call(*words).status == 0
    assert weights("run") == weights(run.folder)
    assert os.listdir("roomy") == ["1"]


def test_a_disk_that_fills_during_training_gets_a_message(files, tmp_path):
    words = train_words(tmp_path, files / "pixels.npz", f"{BRIEF} --hidden_units=500")
    status, printed = Child(tmp_path / "log", words, prepare=cli_driver.small_files).finish()
    assert status == 1
    assert "Error: Cannot write a checkpoint in" in printed
    assert resuming_command(printed)[-1] == f"--run_dir={tmp_path / 'run'}"
    assert not list(tmp_path.glob("run/checkpoints/*/*"))


SPREAD = f"{BRIEF} --pretrain_epochs=3 --sampler=pcd --num_chains=20"


def test_two_devices_train_and_export(files, tmp_path):
    words = train_words(tmp_path, files / "pixels.npz", f"{SPREAD} --strategy=mirrored")
    status, printed = Child(tmp_path / "log", words, prepare=cli_driver.two_devices).finish()
    assert status == 0, printed
    assert "with 2 replicas" in printed
    assert json.loads(Path("run/metrics.json").read_text())["test_accuracy"] > 0.85
    source = f"--input={files / 'flat.npy'}"
    assert call("predict", "--model=exports", source, "--output=a.csv").status == 0


def workers(tmp_path, words, stops=(None, None)):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    configs = [{"cluster": cluster, "task": {"type": "worker", "index": n}} for n in range(2)]
    return [
        Child(tmp_path / f"log_{n}", words, stop=stop, variables={"TF_CONFIG": json.dumps(config)})
        for n, (stop, config) in enumerate(zip(stops, configs, strict=True))
    ]


def test_two_workers_resume_after_one_is_killed_and_only_the_chief_writes(files, tmp_path):
    words = train_words(tmp_path, files / "pixels.npz", f"{SPREAD} --strategy=multi_worker")
    chief, other = workers(tmp_path, words, [(signal.SIGKILL, ("Layer 1", 2)), None])
    assert chief.finish()[0] == -signal.SIGKILL
    status, printed = other.finish()
    assert status == 1, printed
    assert "Another worker stopped answering" in printed

    (status, printed), silent = (worker.finish() for worker in workers(tmp_path, words))
    assert (status, silent) == (0, (0, "")), printed
    assert "resuming after epoch 2" in printed
    assert os.listdir("exports") == ["1"]
    assert len(list(Path("run/logs/finetune/train").iterdir())) == 1
    assert json.loads(Path("run/metrics.json").read_text())["test_accuracy"] > 0.85


def test_two_workers_start_again_together(files, tmp_path):
    words = train_words(tmp_path, files / "pixels.npz", f"{SPREAD} --strategy=multi_worker")
    train(tmp_path, files / "pixels.npz", f"{SPREAD} --hidden_units=5")
    Path("run/metrics.json").unlink()
    flags = json.loads(Path("run/run.json").read_text())["flags"]
    rewrite_record(format=1, flags=flags | {"hidden_units": "12", "strategy": "multi_worker"})

    (status, printed), silent = (worker.finish() for worker in workers(tmp_path, words))
    assert (status, silent) == (0, (0, "")), printed
    assert [path.name for path in Path("run").glob("earlier*")] == ["earlier_1"]
    assert kd.load_run("run").dbn.rbms[0].units == 12
