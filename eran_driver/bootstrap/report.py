"""What `eran bootstrap` prints and writes."""

import csv
import importlib.util
import io
import sys
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from eran_driver.bootstrap import estimator
from eran_driver.bootstrap.data import Split
from eran_driver.bootstrap.joint import Proof
from eran_driver.bootstrap.outcome import Figures, Outcome
from eran_driver.bootstrap.outputs import Outputs
from eran_driver.plumbing.writing import write_text
from eran_driver.specs.numbers import DECIMAL

_LOG_SECONDS = 15
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_COLUMNS = {
    "accuracy": ("Accuracy", ".2%"),
    "log_likelihood": ("Log-likelihood", ".1f"),
    "interval_length": ("Interval length", ".4f"),
    "replicates": ("Replicates", "d"),
    "cpu_seconds": ("CPU seconds", ".0f"),
}


@contextmanager
def progress() -> Iterator[estimator.Progress]:
    """A bar on a terminal; elsewhere, a line now and then."""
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

    with bar:
        yield tell


def _write_csv(path: Path, header: list[str], rows: Iterable[Iterable[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    write_text(path, text.getvalue())


def _cells(names: Iterable[object]) -> list[str]:
    """Users' text, with an apostrophe before any that a spreadsheet would run as a formula."""
    texts = map(str, names)
    return ["'" * (t.startswith(_FORMULA_STARTS) and not DECIMAL.fullmatch(t)) + t for t in texts]


def _can_draw() -> bool:
    return importlib.util.find_spec("matplotlib") is not None


def write_intervals(
    out: Outputs, test: Split, model: estimator.CCNN, outcome: Outcome, level: float
) -> None:
    """intervals.csv and intervals.png, if there are replicates."""
    if outcome.ends is None:
        return
    classes, fitted = model.classes_, outcome.probabilities
    names = [f"{part}_{label}" for label in classes for part in ("probability", "lower", "upper")]
    values = np.stack([fitted, *outcome.ends], axis=2).reshape(len(fitted), -1)
    columns = {
        "index": test.rows.tolist(),
        "label": _cells(test.labels),
        "predicted": _cells(classes[fitted.argmax(axis=1)]),
        **dict(zip(names, values.T.tolist(), strict=True)),
        **({"file": _cells(test.images)} if test.in_files else {}),
    }
    _write_csv(out.path("intervals.csv"), list(columns), zip(*columns.values(), strict=True))
    if not _can_draw():
        warnings.warn('the pictures need matplotlib: pip install ".[plot]"', stacklevel=1)
        return
    from eran_driver.bootstrap.picture import draw_intervals

    images = model._state().intake(test.images)
    draw_intervals(out.path("intervals.png"), test, images, classes, fitted, outcome.ends, level)


def write_selection(out: Outputs, outcomes: dict[str, Outcome]) -> None:
    """selection.csv and selection.png: the accuracy as the least certain samples are set aside."""
    count, percents = len(outcomes["ccnn"].right), np.arange(1, 101)
    last = -(-percents * count // 100) - 1
    curves = {
        (name, doubt): curve[last]
        for name, outcome in outcomes.items()
        for doubt, curve in outcome.curves.items()
    }
    rows = np.column_stack([percents / 100, *curves.values()]).tolist()
    _write_csv(out.path("selection.csv"), ["share_kept", *map("_by_".join, curves)], rows)
    if _can_draw():
        from eran_driver.bootstrap.picture import draw_selection

        draw_selection(out.path("selection.png"), percents, curves)


def reading(model: estimator.CCNN, train: int, test: int) -> str:
    """How the data was taken, and what was chosen for it."""
    fitted = model._state()
    kind = "images of {}x{}x{}".format(*fitted.shape)
    if fitted.shape[:2] == (1, 1):
        kind = f"rows of {fitted.shape[2]} values"
    chosen = ", chosen on held-out samples" if model.radius == "auto" else ""
    return (
        f"{train} training and {test} test {kind}, in {len(model.classes_)} classes. "
        f"The kernel is {fitted.features.settings.kernel}, "
        f"and the radius {model.radius_:g}{chosen}."
    )


def write_proof(path: Path, test: Split, proof: Proof) -> None:
    verdicts = np.where(proof.verified, "verified", "unknown")
    rows = zip(test.rows, _cells(test.labels), proof.kept.sum(axis=1), verdicts, strict=False)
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
