"""Takes an earlier run's files out of the way, before anything can refuse or kill this one."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from eran_driver.errors import InputError
from eran_driver.plumbing.writing import PREVIOUS, is_stream, reported, set_aside, write_text

UNFINISHED = "error\n"
"""VNN-COMP's word. It stands in the results file until the run has an answer."""

_READ = (
    "netname data epsfile feature_radii target input_box output_constraints vnn_lib_spec zonotope "
    "geometric_config"
)
_FOLDERS = {
    "save_counterexamples": ("npz", b"counterexample.npy"),
    "draw_counterexamples": ("png", b"IHDR\0\0\x03\xc0\0\0\x01\x54"),
}
"""The suffix of the files in each, and what shows near a file's start that a run wrote it: the
name of an array, or the size of the picture, which is 960 by 340."""
_START_BYTES = 512


def check_apart(flag: str, path: str | Path, flags: Mapping[str, str | None]) -> None:
    for other in _READ.split():
        read = flags.get(other)
        if read is not None and os.path.realpath(read) == os.path.realpath(path):
            raise InputError(f"--{flag} {path}: that is the file of --{other}; name another")


def clear(flags: Mapping[str, str | None]) -> list[str]:
    """Returns the files that were set aside, to be removed once this run has its own.

    One path that is refused does not keep the others from being cleared.
    """
    superseded: list[Path] = []
    refusals = []
    for flag in ("results_file", "json", *_FOLDERS):
        if (path := flags.get(flag)) is None:
            continue
        try:
            check_apart(flag, path, flags)
            with reported(f"--{flag} {path}"):
                superseded += _clear(flag, Path(path))
        except InputError as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return list(map(str, superseded))


def _clear(flag: str, path: Path) -> list[Path]:
    if flag in _FOLDERS:
        suffix, mark = _FOLDERS[flag]
        named = re.compile(rf"\d+\.{suffix}({re.escape(PREVIOUS)})?")
        files = [file for file in path.glob("*") if named.fullmatch(file.name)]
        ours = [file for file in files if mark in _start(file)]
        return [file if file.suffix == PREVIOUS else set_aside(file) for file in ours]
    if is_stream(path):
        return []
    worthless = _start(path) in (b"", UNFINISHED.encode())
    previous = set_aside(path, leave_empty=True, worthless=worthless)
    if flag == "results_file":
        write_text(path, UNFINISHED)
    return [previous]


def _start(path: Path) -> bytes:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(_START_BYTES)
    return b""
