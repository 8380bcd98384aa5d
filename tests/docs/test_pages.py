import re

import pytest
from manual import FENCED, PAGES, PATHS, ROOT, prose, section, spans, table_rows

each_page = pytest.mark.parametrize("page", PAGES)


@each_page
def test_every_block_is_of_a_kind_that_is_tested(page):
    # tests/cli/test_serving.py sends the JSON of that page through real exports.
    tested = {"", "python", *["json"] * (page == "serving.md")}
    assert {language for language, _ in FENCED.findall(PAGES[page])} <= tested
    assert not re.search("```|~~~", prose(page))


@each_page
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        target = PATHS[page].parent / path if path else PATHS[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(target.name), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


@each_page
def test_the_repositorys_files_that_a_page_names_exist(page):
    named = re.findall(r"\b(?:benchmarks|recipes|tests)/[a-z_/]+\.(?:py|flags)", PAGES[page])
    assert [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/(\w+\.md)\)", section("README.md", "## Manual"))
    assert {*listed, "README.md"} == PAGES.keys()


def test_the_manual_lists_every_recipe():
    rows = table_rows(section("training.md", "## Recipes"))
    listed = {name for row in rows for name in spans(row[0])}
    assert listed == {path.name for path in ROOT.glob("recipes/*.flags")}
