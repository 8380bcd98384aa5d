"""What a value means is decided in one place, which the parts above it share."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "keras_dbn"


def imported_by(part):
    nodes = [
        n for path in (PACKAGE / part).rglob("*.py") for n in ast.walk(ast.parse(path.read_bytes()))
    ]
    names = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    names += [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    return {name.removeprefix("keras_dbn.").partition(".")[0] for name in names}


@pytest.mark.parametrize(
    ("part", "barred"),
    [
        ("columns", {"tensorflow", "keras", "data", "encoding", "pipeline"}),
        ("data", {"encoding", "pipeline"}),
        ("encoding", {"pipeline"}),
    ],
)
def test_imports_point_down(part, barred):
    assert "columns" in imported_by(part)
    assert imported_by(part).isdisjoint(barred)
