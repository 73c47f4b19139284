"""Compiles the engine; `pyproject.toml` describes the package."""

from setuptools import setup

setup(
    cffi_modules=["elina_ext/_build.py:binding"],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
