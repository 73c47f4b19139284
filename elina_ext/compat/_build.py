"""How ELINA's four libraries are built. `setup.py` reads this before the package exists.

They are declared as extensions so that wheels and editable installs carry them, but none uses
Python. Each takes the objects that were compiled for the engine's own extension.
"""

import sys
from pathlib import Path

from setuptools import Extension
from setuptools.command.build_ext import build_ext

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PACKAGE = "elina_ext.compat"

ONE_PASS = (
    *("numbers", "support", "kernels", "activations"),
    *("graph", "operators", "regions", "domains"),
)

# For each library: its folder under src/, and the folders of the engine that it links.
LIBRARIES = {
    "libelinaux": ("aux", ONE_PASS),
    "libfppoly": ("fppoly", ()),
    "libzonoml": ("zonoml", ()),
    "libfconv": ("fconv", ("numbers", "support", "activations")),
}

# An old-style rpath comes before LD_LIBRARY_PATH, which may still lead to upstream's libelinaux.
LINK_FLAGS = [
    "-pthread",
    "-Wl,--no-undefined",
    "-Wl,-Bsymbolic-functions",
    "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../elina_auxiliary",
]


def relative(folder: Path, pattern: str) -> list[str]:
    return sorted(path.relative_to(ROOT).as_posix() for path in folder.rglob(pattern))


def libraries() -> list[Extension]:
    if sys.platform != "linux":
        return []
    return [
        Extension(
            f"{PACKAGE}.{name}",
            relative(HERE / "src" / folder, "*.c"),
            include_dirs=[
                (HERE / part).relative_to(ROOT).as_posix() for part in ("include", "src")
            ],
            libraries=["m"],
            extra_link_args=[*LINK_FLAGS, f"-Wl,-soname,{name}.so"],
        )
        for name, (folder, _) in LIBRARIES.items()
    ]


class BuildWithLibraries(build_ext):
    def get_ext_filename(self, fullname: str) -> str:
        *package, name = fullname.split(".")
        if name in LIBRARIES:
            return str(Path(*package, f"{name}.so"))
        filename: str = super().get_ext_filename(fullname)  # type: ignore[no-untyped-call]
        return filename

    def build_extensions(self) -> None:
        ours = [library for library in self.extensions if library.name.startswith(PACKAGE)]
        (engine,) = (other for other in self.extensions if other not in ours)
        self.build_extension(engine)
        for library in ours:
            _, folders = LIBRARIES[library.name.rpartition(".")[2]]
            linked = [source for source in engine.sources if set(Path(source).parts) & set(folders)]
            library.extra_objects = self.compiler.object_filenames(linked, False, self.build_temp)
            if library is not ours[0]:
                library.extra_objects.append(self.get_ext_fullpath(ours[0].name))
            library.depends = [*engine.depends, *library.extra_objects]
            library.include_dirs += engine.include_dirs
            library.extra_compile_args = [*engine.extra_compile_args, "-fvisibility=default"]
            self.build_extension(library)
