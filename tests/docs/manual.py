"""Finds the manual's pages, and the code and tables in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PATHS = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
PAGES = {name: path.read_text("utf-8") for name, path in PATHS.items()}
FENCED = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)


def blocks(page, language):
    """Returns the page's fenced blocks in a language. Shell commands have none."""
    return [code for found, code in FENCED.findall(PAGES[page]) if found == language]


def prose(page):
    return FENCED.sub("", PAGES[page])


def spans(text):
    """Returns the pieces of inline code."""
    return re.findall(r"`([^`]+)`", text)


def section(page, heading):
    """Returns the text under a heading, with its subsections."""
    _, _, rest = prose(page).partition(f"\n{heading}\n")
    return re.split(rf"\n#{{1,{heading.count('#')}}} ", rest)[0]


def table_rows(text):
    """Returns the cells of each table row that starts with code."""
    return [
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in text.splitlines()
        if line.startswith("| `")
    ]
