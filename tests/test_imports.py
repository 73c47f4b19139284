"""No modules import one another in a circle, even from inside a function or for types only."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def imports_under(root, *packages):
    """For each module, those of the packages that it names in an import."""
    files = {
        ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__"): path
        for package in packages
        for path in (root / package).rglob("*.py")
    }
    found = {module: set() for module in files}
    for module, path in files.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                found[module].update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                above = path.relative_to(root).parts[: -node.level] if node.level else ()
                source = ".".join(filter(None, [*above, node.module]))
                names = (f"{source}.{alias.name}" for alias in node.names)
                found[module].update(name if name in files else source for name in names)
    return {module: named & files.keys() for module, named in found.items()}


def test_the_packages_have_no_import_circle():
    imports = imports_under(ROOT, "eran_driver", "elina_ext", "eran_check")
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert order.index("elina_ext.core") < order.index("eran_driver.api")


def test_the_engine_has_no_include_circle():
    """A header and the source file of its name count as one module."""
    root, includes = ROOT / "elina_ext" / "src", {}
    for path in root.rglob("*.[ch]"):
        module = path.relative_to(root).with_suffix("").as_posix()
        named = set(re.findall(r'#include "(.+)\.h"', path.read_text())) - {module}
        includes.setdefault(module, set()).update(named)
    order = list(graphlib.TopologicalSorter(includes).static_order())
    assert order.index("graph/operator") < order.index("search/search")


def test_plumbing_knows_nothing_of_the_product():
    imports = imports_under(ROOT, "eran_driver", "elina_ext")
    used = set().union(*(named for module, named in imports.items() if ".plumbing" in module))
    assert {name for name in used if ".plumbing" not in name} == {"eran_driver.errors"}


def test_a_circle_through_a_function_is_found(tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/a.py").write_text("from p import b")
    (tmp_path / "p/b.py").write_text("def f():\n    from .a import x")
    with pytest.raises(graphlib.CycleError):
        graphlib.TopologicalSorter(imports_under(tmp_path, "p")).prepare()
