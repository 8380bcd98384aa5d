import os
import shutil
from pathlib import Path

import pytest
from cli_runs import BRIEF, call, snapshot, train


@pytest.fixture
def refused(files):
    """Lays out some inputs, and gives a function that returns a refused command's message."""
    shutil.copy(files / "plants.csv", "new.csv")
    shutil.copytree(files / "photos", "photos")
    Path("model/1/assets").mkdir(parents=True)
    Path("kept.csv").touch(0o444)
    os.symlink("new.csv", "link.csv")
    os.link("new.csv", "hard.csv")
    os.symlink(".", "here")
    os.symlink("../new.csv", "model/link.csv")
    Path("old/logs").mkdir(parents=True)
    shutil.copy("new.csv", "old/logs/new.csv")
    Path("mine").mkdir()
    shutil.copy("new.csv", "mine/history.csv")

    def run(words):
        before = snapshot(Path())
        result = call(*words.split())
        assert (result.status, snapshot(Path())) == (1, before)
        return result.err

    return run


@pytest.mark.parametrize(
    ("source", "output", "message"),
    [
        ("new.csv", "absent/../new.csv", "would replace --input"),
        ("new.csv", "here/new.csv", "would replace --input"),
        ("new.csv", "hard.csv", "would replace --input"),
        ("new.csv", "link.csv", "would replace --input"),
        ("link.csv", "new.csv", "would replace --input"),
        ("new.csv", "model/1/assets/histories.parquet", "inside --model"),
        ("kept.csv", "model/link.csv", "inside --model"),
        ("new.csv", "kept.csv", "read-only"),
        ("new.csv", "absent/../kept.csv", "read-only"),
    ],
)
def test_predict_replaces_nothing_that_it_reads(refused, source, output, message):
    assert message in refused(f"predict --model=model --input={source} --output={output}")


def test_predict_may_write_beside_the_files_of_an_input_folder(files, shared):
    shutil.copytree(files / "idx", "idx")
    model = shared("digit_model").exports
    assert call("predict", f"--model={model}", "--input=idx", "--output=idx/out.csv").status == 0


def test_a_run_may_go_beside_idx_files(files):
    shutil.copytree(files / "idx", "idx")
    assert train(Path("idx"), "idx", BRIEF).metrics


def test_sample_replaces_nothing_that_it_reads(refused, shared):
    shutil.copytree(shared("plant_model").exports, "plants")
    assert "inside --model" in refused("sample --model=plants --output=plants/1/out.csv")
    assert "read-only" in refused("sample --model=plants --output=kept.csv")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dataset=mine/history.csv --run_dir=mine", "holds history.csv"),
        ("--dataset=mine/history.csv --run_dir=absent/../mine", "holds history.csv"),
        ("--dataset=new.csv --test_dataset=old/logs/new.csv --run_dir=old", "replace --test_"),
        ("--dataset=photos --run_dir=photos/run", "inside --dataset"),
        ("--dataset=photos --export_dir=here/photos", "inside --dataset"),
    ],
)
def test_train_replaces_nothing_that_it_reads(refused, flags, message):
    assert message in refused(f"train {BRIEF} {flags}")


@pytest.mark.parametrize(
    "words",
    [
        "train --run_dir",
        "train --export_dir",
        "train --pretrained",
        "predict --input=new.csv --output=out.csv --model",
        "predict --input=new.csv --model=model --output",
        "sample --model",
        "recommend --user=1 --model",
    ],
)
def test_a_url_is_refused_before_anything_is_made(refused, words):
    message = refused(f"{words}=unknown://bucket/a.csv")
    assert f"{words.split()[-1]} must be a local path" in message
