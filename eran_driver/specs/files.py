"""Reads a property's file, which may be far longer than any other text that users bring."""

from pathlib import Path

from eran_driver.plumbing.reading import read_text

MAX_TEXT_BYTES = 1 << 30
"""VNN-COMP's nn4sys has properties of around a hundred megabytes."""


def read_property(path: str | Path) -> str:
    return read_text(path, MAX_TEXT_BYTES)
