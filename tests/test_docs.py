"""The examples and links of the README and the manual."""

import re
from pathlib import Path

import pytest

from keras_dbn_cli import arguments, flags

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def run_examples(page):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(code, names)
    return names


def test_the_readmes_example_trains_and_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("README.md")
    assert (names["model"](names["x"]).numpy().argmax(axis=1) == names["y"]).mean() > 0.9
    assert (tmp_path / "saved_models/digits/1/saved_model.pb").exists()


def test_the_library_pages_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = run_examples("docs/library.md")
    assert -25 < names["likelihood"].value < -15
    assert names["codes"].shape == (1797, 8)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@pytest.mark.parametrize("recipe", sorted(ROOT.glob("recipes/*.flags")), ids=lambda path: path.stem)
def test_a_recipe_holds_valid_flags(recipe):
    values = flags.train_flags()
    assert values(["train", f"--flagfile={recipe}"]) == ["train"]
    assert arguments.for_training(values)["settings"].hidden_units
