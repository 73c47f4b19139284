"""How the engine is compiled. `setup.py` reads this before the package exists."""

import os
import re
from pathlib import Path

from cffi import FFI

PACKAGE = Path(__file__).resolve().parent
HEADERS = sorted((PACKAGE / "include").glob("*.h"))
SOURCES = sorted((PACKAGE / "src").rglob("*.c"))
INCLUDES = [PACKAGE / "include", PACKAGE / "src"]

# They come after the user's CFLAGS, and so undo any flag that would break directed rounding.
# ELINA_EXT_STRICT=1 turns warnings into errors.
FLAGS = [
    "-std=gnu11",
    "-O3",
    "-g0",
    "-fno-fast-math",
    "-frounding-math",
    "-ffp-contract=off",
    "-fno-math-errno",
    "-fvisibility=hidden",
    "-pthread",
    "-Wall",
    "-Wextra",
    *(["-Werror"] if os.environ.get("ELINA_EXT_STRICT") == "1" else []),
]


def relative(paths: list[Path]) -> list[str]:
    """Paths from the project's root, as setuptools wants them."""
    return [path.relative_to(PACKAGE.parent).as_posix() for path in paths]


def binding() -> FFI:
    ffi = FFI()
    for header in HEADERS:
        ffi.cdef(re.sub(r"(?m)^#.*$", "", header.read_text(encoding="utf-8")))
    ffi.set_source(
        "elina_ext._engine",
        "".join(f'#include "{header.name}"\n' for header in HEADERS),
        sources=relative(SOURCES),
        depends=relative(sorted(PACKAGE.rglob("*.h"))),
        include_dirs=relative(INCLUDES),
        libraries=["m"],
        extra_compile_args=FLAGS,
        extra_link_args=["-pthread"],
        py_limited_api=True,
    )
    return ffi
