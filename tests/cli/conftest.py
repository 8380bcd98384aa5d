import functools
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parent))

import cli_data
import cli_runs


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    cli_data.write_all(folder)
    return folder


@pytest.fixture(scope="session")
def shared(files, tmp_path_factory):
    """Gives one of `cli_runs.SHARED` by name, trained when first needed. Do not change it."""

    @functools.cache
    def run(name):
        source, _, flags = cli_runs.SHARED[name].partition(" ")
        return cli_runs.train(tmp_path_factory.mktemp(name), files / source, flags, report=True)

    return run
