"""What `eran bootstrap` prints and writes."""

import csv
import importlib.util
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from eran_driver.bootstrap import estimator
from eran_driver.bootstrap.comparison import Figures
from eran_driver.bootstrap.data import Split
from eran_driver.bootstrap.joint import Proof
from eran_driver.bootstrap.solver import Doubles

_LOG_SECONDS = 15
_COLUMNS = {
    "accuracy": ("Accuracy", ".2%"),
    "log_likelihood": ("Log-likelihood", ".1f"),
    "interval_length": ("Interval length", ".4f"),
    "replicates": ("Replicates", "d"),
    "cpu_seconds": ("CPU seconds", ".0f"),
}


@contextmanager
def progress() -> Iterator[estimator.Progress]:
    """A bar on a terminal; elsewhere, a line now and then. Warnings become plain lines."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task, last_stage, last_line = bar.add_task("starting", total=None), "", time.monotonic()

    def tell(stage: str, done: int, total: int) -> None:
        nonlocal last_stage, last_line
        if stage != last_stage:
            bar.reset(task, description=stage, total=total)
        bar.update(task, completed=done)
        last_stage = stage
        if bar.disable and (done == total or time.monotonic() > last_line + _LOG_SECONDS):
            print(f"{stage}: {done} of {total}", file=sys.stderr)
            last_line = time.monotonic()

    def warn(message: object, *where: object, **more: object) -> None:
        print(f"eran: warning: {message}", file=sys.stderr)

    with bar, warnings.catch_warnings():
        warnings.showwarning = warn
        yield tell


def _write_csv(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header, *rows])


def write_intervals(
    out: Path, test: Split, classes: NDArray[Any], fitted: Doubles, ends: Doubles, level: float
) -> None:
    """intervals.csv and intervals.png."""
    names = [f"{part}_{label}" for label in classes for part in ("probability", "lower", "upper")]
    values = np.stack([fitted, *ends], axis=2).reshape(len(fitted), -1).tolist()
    rows = zip(test.rows, test.labels, classes[fitted.argmax(axis=1)], values, strict=True)
    lines = ([*start, *numbers] for *start, numbers in rows)
    _write_csv(out / "intervals.csv", ["index", "label", "predicted", *names], lines)
    if importlib.util.find_spec("matplotlib") is None:
        warnings.warn('the picture needs matplotlib: pip install ".[plot]"', stacklevel=1)
        return
    from eran_driver.bootstrap.picture import draw

    draw(out / "intervals.png", test, classes, fitted, ends, level)


def write_proof(path: Path, test: Split, proof: Proof) -> None:
    verdicts = np.where(proof.verified, "verified", "unknown")
    rows = zip(test.rows, test.labels, proof.kept.sum(axis=1), verdicts, strict=False)
    _write_csv(path, ["index", "label", "replicates_proved", "verdict"], rows)


def table(methods: dict[str, Figures]) -> str:
    """In Markdown, padded so that it also reads as plain text."""
    rows = [["Method", *(title for title, _ in _COLUMNS.values())]]
    for name, figures in methods.items():
        cells = ((figures[key], form) for key, (_, form) in _COLUMNS.items())
        rows.append([name, *("-" if value is None else f"{value:{form}}" for value, form in cells)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
