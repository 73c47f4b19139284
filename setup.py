"""Compiles the engine; `pyproject.toml` describes the package."""

import runpy

from setuptools import setup

compat = runpy.run_path("elina_ext/compat/_build.py")

setup(
    cffi_modules=["elina_ext/_build.py:binding"],
    ext_modules=compat["libraries"](),
    cmdclass={"build_ext": compat["BuildWithLibraries"]},
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
