import importlib
import sys
from types import SimpleNamespace

import pytest

from eran_driver import elina_tree

MODULES = (
    *("fppoly", "zonoml", "fconv", "elina_abstract0", "elina_coeff", "elina_dimension"),
    *("elina_interval", "elina_linexpr0", "elina_manager", "elina_scalar"),
)


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("ELINA's libraries are built on Linux only")
    root = tmp_path_factory.mktemp("compat") / "ELINA"
    assert elina_tree.main([str(root)]) == 0
    return root


@pytest.fixture(scope="session")
def elina(tree):
    """Every name that star imports of the modules give."""
    sys.path.insert(0, str(tree / "python_interface"))
    names = {}
    for module in map(importlib.import_module, MODULES):
        names |= {name: value for name, value in vars(module).items() if not name.startswith("_")}
    sys.path.pop(0)
    return SimpleNamespace(**names)
