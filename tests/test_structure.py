"""The rules of docs/structure.md, checked on the source."""

import ast
import collections
import graphlib
import re
from pathlib import Path

import pytest

from keras_dbn.tasks import TASKS
from keras_dbn_settings import Settings

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "structure.md").read_text("utf-8").partition("## Where")[0]
ORDER = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\|(.*?)\|", PAGE, re.MULTILINE)))
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_bytes()
    )
    for path in ROOT.glob("keras_dbn*/**/*.py")
}
del TREES["keras_dbn"]  # It only gathers the public names.


def part_of(module):
    return module.removeprefix("keras_dbn.").partition(".")[0]


def imported_by(module):
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            named = (f"{node.module}.{each.name}" for each in node.names)
            yield from (name if name in TREES else node.module for name in named)


IMPORTS = {module: set(imported_by(module)) for module in TREES}


def rank(module):
    """The small modules that the page does not name stand with `errors`."""
    part = part_of(module)
    return ORDER.index(part if part in ORDER or (ROOT / "keras_dbn" / part).is_dir() else "errors")


def test_imports_point_down_the_table():
    pairs = [(module, other) for module in TREES for other in IMPORTS[module] & TREES.keys()]
    assert len(pairs) > 300
    assert [(module, other) for module, other in pairs if rank(other) < rank(module)] == []


def test_no_imports_form_a_cycle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) >= TREES.keys()


@pytest.mark.parametrize("part", ["columns", "keras_dbn_settings"])
def test_a_part_that_needs_no_tensorflow_imports_none(part):
    imported = {part_of(name) for each in TREES if part_of(each) == part for name in IMPORTS[each]}
    assert imported and imported.isdisjoint({"tensorflow", "keras"})


def test_no_two_files_share_a_name():
    names = collections.Counter(path.name for path in ROOT.glob("keras_dbn*/**/[!_]*.py"))
    assert [name for name, count in names.items() if count > 1] == []


def texts_in(module):
    """Yields the module's strings, but not its docstrings."""
    nodes = list(ast.walk(TREES[module]))
    statements = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if (
            isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and id(node) not in statements
        ):
            yield node.value


def test_only_the_command_line_spells_a_flag():
    library = [module for module in TREES if part_of(module) != "keras_dbn_cli"]
    found = [
        text
        for module in library
        for text in texts_in(module)
        if re.search("--(?!xla_)[a-z]{2}", text)
    ]
    assert found == []


def test_only_a_task_and_the_settings_spell_its_name():
    spelling = {module for module in TREES if TASKS.keys() & set(texts_in(module))}
    # A command has the name "recommend" too, and a recommender writes its own schema.
    others = {"keras_dbn_settings", "keras_dbn_cli.main", "keras_dbn.recommender.served"}
    assert spelling - others == {type(task).__module__ for task in TASKS.values()}
    assert Settings.__dataclass_fields__["task"].metadata["rule"].choices == tuple(TASKS)
