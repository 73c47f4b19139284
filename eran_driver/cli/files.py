"""The files that a run writes: the log, JSON lines and counterexamples."""

import contextlib
import importlib.util
import json
import math
import os
import time
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import numpy as np

from elina_ext.graph import Floats
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.verify.result import Result

FORMAT_VERSION = 1
_READ = "netname data epsfile target input_box output_constraints vnn_lib_spec zonotope"


def json_line(result: Result, *, radii: bool) -> str:
    def numbers(values: Floats) -> list[float | None]:
        return [value if math.isfinite(value) else None for value in values.tolist()]

    point = result.counterexample
    line: dict[str, object] = {"index": result.index, "verdict": result.verdict}
    if result.label is not None:
        line |= {"label": result.label, "predicted": result.predicted}
    if radii:
        line |= {"proved_radius": result.proved_radius, "broken_radius": result.broken_radius}
    line |= {
        "lower": numbers(result.lower),
        "upper": numbers(result.upper),
        "counterexample": None if point is None else point.tolist(),
        "seconds": result.seconds,
        "method": result.method,
        "timed_out": result.timed_out,
        "version": FORMAT_VERSION,
    }
    return json.dumps(line, allow_nan=False) + "\n"


@contextlib.contextmanager
def _writing(flag: str, path: str | Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"--{flag} {path}: cannot be written ({reason}); check the path") from None


class Files(contextlib.ExitStack):
    """Opens everything before the work begins, so that a bad path costs no time."""

    def __init__(self, flags: Namespace) -> None:
        super().__init__()
        self._flags = flags
        if flags.draw_counterexamples and importlib.util.find_spec("matplotlib") is None:
            raise InputError('--draw_counterexamples needs matplotlib: pip install ".[plot]"')
        for flag in ("logdir", "save_counterexamples", "draw_counterexamples"):
            if (folder := getattr(flags, flag)) is not None:
                with _writing(flag, folder):
                    Path(folder).mkdir(parents=True, exist_ok=True)

        log = None
        if flags.logdir is not None or flags.logname is not None:
            name = flags.logname or time.strftime("%Y-%m-%d_%H-%M-%S")
            log = Path(flags.logdir or ".", f"{name.removesuffix('.log')}.log")
        self._open("results_file", flags.results_file, "a")
        self.log = self._open("logdir", log, "a")
        self._json = self._open("json", flags.json, "w")

    def _open(self, flag: str, path: str | Path | None, mode: str) -> TextIO | None:
        if path is None:
            return None
        for other in _READ.split():
            read = getattr(self._flags, other)
            if read is not None and os.path.realpath(read) == os.path.realpath(path):
                raise InputError(f"--{flag} {path}: that is the file of --{other}; name another")
        with _writing(flag, path):
            file = open(path, mode, encoding="utf-8", errors="backslashreplace")  # noqa: SIM115
        self.callback(file.close)
        return file  # type: ignore[return-value]

    def record(self, result: Result) -> None:
        if self._json is not None:
            self._json.write(json_line(result, radii=self._flags.certified_radius))
            self._json.flush()

    def keep_counterexample(self, result: Result, original: Floats, model: Model) -> None:
        """`original` is the sample, or the centre of the region."""
        point, outputs = result.counterexample, result.counterexample_outputs
        assert point is not None and outputs is not None
        if (folder := self._flags.save_counterexamples) is not None:
            np.savez(
                Path(folder, f"{result.index}.npz"),
                version=FORMAT_VERSION,
                counterexample=point.reshape(model.input_shape),
                original=original.reshape(model.input_shape),
                outputs=outputs,
            )
        if (folder := self._flags.draw_counterexamples) is not None:
            from eran_driver.cli.picture import draw

            draw(Path(folder, f"{result.index}.png"), result, original, model)
