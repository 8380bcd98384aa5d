"""Puts each shell line through its program's own parser, and runs the README's pair in full."""

import argparse
import json
import os
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from manual import PAGES, ROOT, blocks, prose, section, spans, table_rows

from keras_dbn_cli import main

OTHER_PROGRAMS = {"curl", "docker", "pytest", "saved_model_cli", "source", "tensorboard"}
RIVALS = ["surprise"]  # A benchmark imports these, but they are not installed for the tests.


def commands(page):
    """Returns the words of each shell line, with `python train.py` as `keras-dbn train`."""
    script = "".join(blocks(page, "")).replace("\\\n", " ")
    lines = script.replace("python train.py", "keras-dbn train").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


def parse_ours(*words):
    with mock.patch.object(main, "_run", return_value=0):
        assert main.main(words) == 0


def parse_benchmark(script, *words):
    class Parsed(Exception):
        pass

    def stop(parser, *_):
        assert parser.parse_known_args(words)[1] == []
        raise Parsed

    with (
        mock.patch.object(argparse.ArgumentParser, "parse_args", stop),
        mock.patch.object(sys, "path", [str((ROOT / script).parent), *sys.path]),
        pytest.raises(Parsed),
    ):
        runpy.run_path(str(ROOT / script), run_name="__main__")


def parse_make(target, *_):
    assert f"\n{target}:" in (ROOT / "Makefile").read_text()


def parse_pip(*words):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for extras in re.findall(r"\.\[(.*?)\]", " ".join(words)):
        assert set(extras.split(",")) <= project["optional-dependencies"].keys()


def parse_export(assignment):
    name, _, os.environ[name] = assignment.partition("=")


PARSERS = {
    "keras-dbn": parse_ours,
    "python": parse_benchmark,
    "make": parse_make,
    "pip": parse_pip,
    "export": parse_export,
}


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_every_shell_line_is_accepted(page, readers_folder, monkeypatch):
    for name in RIVALS:
        monkeypatch.setitem(sys.modules, name, mock.Mock())
    with mock.patch.dict(os.environ):
        for program, *words in commands(page):
            if program not in OTHER_PROGRAMS:
                PARSERS[program](*words)


@pytest.mark.parametrize("page", PAGES)
def test_the_flags_in_the_text_exist(page):
    known = {"help", "flagfile"}
    for command in main.COMMANDS.values():
        values = command.flags()
        known |= {*values, *(f"no{name}" for name in values if values[name].boolean)}
    for script in ROOT.glob("benchmarks/*.py"):
        known.update(re.findall(r'"--(\w+)"', script.read_text()))
    assert set(re.findall(r"--(\w+)", " ".join(spans(prose(page))))) <= known


def test_the_readmes_table_is_trained_on_and_scored(readers_folder):
    train, predict = (words for words in commands("README.md") if "plants" in " ".join(words))
    assert [main.main(words[1:]) for words in (train, predict)] == [0, 0]
    assert pd.read_csv("scored.csv")["label"].tolist() == ["moss", "fern", "pine"] * 3

    (run,) = Path("runs/plants").iterdir()
    rows = table_rows(section("reference.md", "## The run folder"))
    files = {name.rstrip("/") for row in rows for name in spans(row[0])}
    files = {name for name in files if not name.endswith("_machine.keras")}  # Unsupervised runs'.
    assert files - {"recommender.npz", "forecaster.npz", ".lock"} == {
        file.name for file in run.glob("[!.]*")
    }

    text = section("reference.md", "## `metrics.json`")
    word = f"({'|'.join(spans(text))})"
    keys = [key for row in table_rows(text) for key in spans(row[0])]
    documented = re.compile(re.sub("NAME|MEASURE", word, "|".join(keys)))
    metrics = json.loads((run / "metrics.json").read_text())
    assert [key for key in metrics if not documented.fullmatch(key)] == []
