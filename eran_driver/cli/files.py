"""The files that a run writes: the log, JSON lines and counterexamples."""

import contextlib
import importlib.util
import json
import math
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from elina_ext.graph import Floats
from eran_driver.cli.earlier import check_apart
from eran_driver.cli.overdue import FORMAT_VERSION, Standing
from eran_driver.errors import InputError
from eran_driver.model import Model
from eran_driver.plumbing.writing import append, replacing, reported
from eran_driver.verify.result import Result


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
        "margin": result.margin if math.isfinite(result.margin) else None,
        "counterexample": None if point is None else point.tolist(),
        "seconds": result.seconds,
        "method": result.method,
        "timed_out": result.timed_out,
        "version": FORMAT_VERSION,
    }
    if result.reached_lower is not None and result.reached_upper is not None:
        line["reached_lower"] = numbers(result.reached_lower)
        line["reached_upper"] = numbers(result.reached_upper)
    if result.counterexample_parameters is not None:
        line["counterexample_parameters"] = result.counterexample_parameters.tolist()
    if result.note is not None:
        line["note"] = result.note
    return json.dumps(line, allow_nan=False) + "\n"


class Files(contextlib.ExitStack):
    """Opens everything before the work begins, so that a bad path costs no time."""

    def __init__(self, flags: Namespace, superseded: list[str]) -> None:
        super().__init__()
        self._flags, self._superseded = flags, superseded
        if flags.draw_counterexamples and importlib.util.find_spec("matplotlib") is None:
            raise InputError('--draw_counterexamples needs matplotlib: pip install ".[plot]"')
        for flag in ("logdir", "save_counterexamples", "draw_counterexamples"):
            if (folder := getattr(flags, flag)) is not None:
                with reported(f"--{flag} {folder}"):
                    Path(folder).mkdir(parents=True, exist_ok=True)

        self._log_path = None
        if flags.logdir is not None or flags.logname is not None:
            name = flags.logname or time.strftime("%Y-%m-%d_%H-%M-%S")
            self._log_path = str(Path(flags.logdir or ".", f"{name.removesuffix('.log')}.log"))
        self.log, self._json = self._open("logdir", self._log_path), self._open("json", flags.json)

    def _open(self, flag: str, path: str | None) -> Callable[[str], None] | None:
        """What appends to the file."""
        if path is None:
            return None
        check_apart(flag, path, vars(self._flags))
        with reported(f"--{flag} {path}"):
            file = self.enter_context(open(path, "ab", buffering=0))  # noqa: SIM115
        return lambda text: append(file, text)

    def standing(
        self,
        lines: list[str],
        notes: list[str],
        answer: str | None,
        unanswered: range,
        outputs: int,
        seconds: float,
    ) -> Standing:
        return Standing(
            lines=lines,
            notes=notes,
            answer=answer,
            unanswered=(unanswered.start, unanswered.stop),
            outputs=outputs,
            seconds=seconds,
            results_file=self._flags.results_file,
            json=self._flags.json,
            log=self._log_path,
            superseded=self._superseded,
        )

    def drop_superseded(self) -> None:
        for path in self._superseded:
            Path(path).unlink(missing_ok=True)

    def record(self, result: Result) -> None:
        if self._json is not None:
            self._json(json_line(result, radii=self._flags.certified_radius))

    def keep_counterexample(
        self, result: Result, original: Floats, model: Model, caption: str | None
    ) -> None:
        """`original` is the sample, or the centre of the region."""
        point, outputs = result.counterexample, result.counterexample_outputs
        assert point is not None and outputs is not None
        if (folder := self._flags.save_counterexamples) is not None:
            parameters = result.counterexample_parameters
            more: dict[str, Any] = {} if parameters is None else {"parameters": parameters}
            with replacing(Path(folder, f"{result.index}.npz")) as file:
                np.savez(
                    file,
                    version=FORMAT_VERSION,
                    counterexample=point.reshape(model.input_shape),
                    original=original.reshape(model.input_shape),
                    outputs=outputs,
                    **more,
                )
        if (folder := self._flags.draw_counterexamples) is not None:
            from eran_driver.cli.picture import draw

            draw(Path(folder, f"{result.index}.png"), result, original, model, caption)
