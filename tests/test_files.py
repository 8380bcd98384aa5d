import os
from pathlib import Path

import pytest

import keras_dbn as kd
from keras_dbn.errors import InputError
from keras_dbn.files import leftovers_in, require_local, written_whole


def test_a_file_is_synced_whole_before_it_has_its_name(tmp_path, monkeypatch):
    path, seen = tmp_path / "a.txt", []
    monkeypatch.setattr(os, "fsync", lambda fd: seen.append((os.fstat(fd).st_size, path.exists())))
    with written_whole(path) as scratch:
        scratch.write_text("four")
        assert leftovers_in(tmp_path) == [scratch]
    assert (seen, path.read_text()) == ([(4, False)], "four")


def test_a_read_only_file_is_never_replaced(tmp_path):
    path = tmp_path / "a.txt"
    path.touch(0o444)
    with pytest.raises(PermissionError, match="read-only"), written_whole(path):
        pass


@pytest.mark.parametrize("url", ["unknown://bucket/a", Path("unknown://bucket/a")])
def test_a_url_is_refused_and_nothing_is_made(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for use in (
        kd.load_run,
        lambda folder: kd.export_saved_model(None, folder),
        lambda folder: kd.RBMRecommender().fit([1, 2], [1, 2], checkpoint_dir=folder),
    ):
        with pytest.raises(InputError, match="is a URL"):
            use(url)
    assert not os.listdir()


@pytest.mark.parametrize("path", ["C:/runs", "C:\\runs", "runs/12:30/a", "rate:0.1", None])
def test_a_colon_alone_makes_no_url(path):
    require_local("--run_dir", path)
