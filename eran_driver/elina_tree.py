"""`eran elina-tree DIR`: lays out our libraries where a built ELINA checkout has its own."""

import argparse
import sys
from importlib.resources import files
from pathlib import Path

from eran_driver.errors import InputError
from eran_driver.plumbing.writing import write_bytes

_LIBRARIES = {
    "elina_auxiliary": "libelinaux.so",
    "fppoly": "libfppoly.so",
    "zonoml": "libzonoml.so",
    "fconv": "libfconv.so",
}
_PARTS = ("abstract0", "coeff", "dimension", "interval", "linexpr0", "manager", "scalar")

# ELINA spreads its declarations over more files than we do. Each of these leads to ours.
_HEADER_ALIASES = {f"elina_{part}.h": "elina_aux.h" for part in (*_PARTS, "generic")}
_MODULE_ALIASES = {
    **{f"elina_{part}_h": "_elina_types" for part in _PARTS},
    **{f"{name}_imports": name for name in ("fppoly", "zonoml", "fconv")},
    "elina_auxiliary_imports": "elina_manager",
}

# Its presence is what allows a later run to replace the files in a folder that is not empty.
_MARKER = "elina_auxiliary/elina_aux.h"


def _contents() -> dict[str, bytes]:
    source = Path(str(files("elina_ext.compat")))
    if not all((source / name).is_file() for name in _LIBRARIES.values()):
        raise InputError(
            f"{source}: ELINA's libraries are not in this installation; "
            "they are built when the package is installed on Linux"
        )
    common = (source / "include" / "elina_aux.h").read_bytes()
    contents = {_MARKER: common}
    for folder, name in _LIBRARIES.items():
        contents[f"{folder}/{name}"] = (source / name).read_bytes()
        contents[f"{folder}/elina_aux.h"] = common
    for header in ("fppoly", "zonoml", "fconv"):
        contents[f"{header}/{header}.h"] = (source / "include" / f"{header}.h").read_bytes()
    for alias, header in _HEADER_ALIASES.items():
        contents[f"elina_auxiliary/{alias}"] = f'#include "{header}"\n'.encode()
    for module in (source / "python-interface").glob("*.py"):
        contents[f"python_interface/{module.name}"] = module.read_bytes()
    for alias, name in _MODULE_ALIASES.items():
        contents[f"python_interface/{alias}.py"] = f"from {name} import *\n".encode()
    return contents


def _write_tree(root: Path) -> None:
    if root.is_dir() and any(root.iterdir()) and not (root / _MARKER).is_file():
        raise InputError(
            f"{root}: this folder holds other files; move it aside, or name a new or empty one"
        )
    for name, data in _contents().items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # A new file, since a running program may have the old library mapped.
        write_bytes(path, data)


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="eran elina-tree",
        description="Write a drop-in replacement for a built ELINA checkout: "
        "its four neural-network libraries, C headers and python_interface.",
    )
    parser.add_argument(
        "directory", type=Path, help="a new or empty folder, or one that this command wrote before"
    )
    root = parser.parse_args(argv).directory
    try:
        _write_tree(root)
    except OSError as error:
        raise InputError(
            f"{error.filename or root}: {error.strerror}; name a folder that can be written"
        ) from error
    print(f"Wrote ELINA's libraries, headers and Python modules to {root}", file=sys.stderr)
    return 0
