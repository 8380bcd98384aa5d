import errno
import json
import os
import shlex
import shutil
import signal
import socket
from pathlib import Path

import cli_data
import cli_driver
import pytest
from cli_driver import Child
from cli_runs import BRIEF, SHARED, call, snapshot, train, train_words, weights

from keras_dbn.encoding import ids
from keras_dbn.runs import folder, job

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


def test_a_run_that_kept_a_row_number_says_how_to_resume_and_loses_nothing(tmp_path, monkeypatch):
    table = cli_data.plants().assign(line=range(240))
    table.to_csv("numbered.csv", index=False)
    flags = f"{BRIEF} --target=species"
    with monkeypatch.context() as patch:
        patch.setattr(ids, "is_row_number", lambda *_, **__: False)
        run = train(tmp_path, "numbered.csv", flags)
    (run.folder / "metrics.json").unlink()
    before, trained = snapshot(run.folder / "checkpoints"), weights(run.folder)

    refused = train(tmp_path, "numbered.csv", flags, status=1)
    assert "Row numbers, left out: 'line'" in refused.out
    assert "--numeric_columns keeps it" in refused.err
    assert snapshot(run.folder / "checkpoints") == before
    train(tmp_path, "numbered.csv", f"{flags} --numeric_columns=line")
    assert weights(run.folder) == trained


def test_a_folder_with_someone_elses_files_is_refused(files, tmp_path):
    Path("run").mkdir()
    Path("run/model.keras").write_text("mine")
    assert "holds model.keras" in train(tmp_path, files / "pixels.npz", BRIEF, status=1).err
    assert os.listdir("run") == ["model.keras"]


def test_two_jobs_cannot_share_a_folder(shared, tmp_path):
    run = shared("pixels")
    stored = json.loads((run.folder / "run.json").read_text())
    with folder.claimed(tmp_path / "run", folder.Identity(stored["flags"], stored["data"])):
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
