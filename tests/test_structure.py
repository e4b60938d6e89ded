"""Rules of the package's layout that import-linter cannot hold."""

import ast
from pathlib import Path

import clnb

PACKAGE = Path(clnb.__file__).parent
MODULES = [path for path in PACKAGE.rglob("*.py") if "node_modules" not in path.parts]


def test_no_folder_has_over_twenty_modules():
    folders = [path.parent for path in MODULES]
    assert [each for each in set(folders) if folders.count(each) > 20] == []


def test_nothing_writes_the_private_fields_of_another_object():
    writes = [
        f"{path.relative_to(PACKAGE)}:{node.lineno}"
        for path in MODULES
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute)
        and isinstance(node.ctx, ast.Store)
        and node.attr.startswith("_")
        and not node.attr.endswith("__")
        and ast.unparse(node.value) not in ("self", "cls")
    ]
    assert writes == []


def test_nothing_below_the_notebook_names_it():
    above = {"notebook", "commands", "cli.py", "__init__.py"}
    below = [path for path in MODULES if path.relative_to(PACKAGE).parts[0] not in above]
    assert [path for path in below if "clnb.notebook" in path.read_text("utf-8")] == []
