"""Carries a plan out: takes what the journal has, and runs the rest with a view of progress."""

import contextlib
import datetime
import os
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from eran_driver.bench.cluster import run_on_cluster
from eran_driver.bench.journal import Journal
from eran_driver.bench.pool import run_here
from eran_driver.bench.provenance import software
from eran_driver.bench.results import Record, join
from eran_driver.bench.sources import file_hash
from eran_driver.bench.tasks import Plan, title

LOG_SECONDS = 5


def say(message: str) -> None:
    print(f"eran bench: {message}", file=sys.stderr, flush=True)


@contextlib.contextmanager
def _progress(done: int, total: int) -> Iterator[Callable[[str], None]]:
    """A bar on a terminal; in a log, a line every few seconds."""
    last = time.monotonic()

    def log(name: str) -> None:
        nonlocal done, last
        done += 1
        if time.monotonic() - last >= LOG_SECONDS:
            last = time.monotonic()
            say(f"{done} of {total} tasks done, the last {name}")

    if not sys.stderr.isatty():
        yield log
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
        line = bar.add_task("tasks", completed=done, total=total)
        yield lambda _: bar.advance(line)


def carry_out(
    plan: Plan, journal: Journal, config: Path, cpus: int, scheduler: str | None
) -> tuple[list[Record], dict[str, Any]]:
    """The records, in the order of the plan, and their provenance."""
    started, installed, config_hash = time.monotonic(), software(), file_hash(config)
    keys = [task.key(installed) for task in plan.tasks]
    lost = {key for key, task in zip(keys, plan.tasks, strict=True) if task.lacks_files}
    answers = {key: journal.answers[key] for key in {*keys} - lost if key in journal.answers}
    waiting = {key: task for key, task in zip(keys, plan.tasks, strict=True) if key not in answers}
    reused, total = len(answers), len(answers) + len(waiting)
    say(f"{total} tasks" + (f", of which {reused} are done already" if reused else ""))
    if scheduler:
        finished = run_on_cluster(waiting, scheduler, say)
    else:
        finished = run_here(waiting, cpus if plan.side_by_side else 1)
    with contextlib.closing(finished), _progress(reused, total) as advance:
        for key, found in finished:
            journal.add(key, found)
            answers[key] = found
            advance(title(waiting[key].cases[0].labels))

    files = {
        os.path.relpath(source.path.parent / name, config.parent): digest
        for task in plan.tasks
        for source in task.sources.values()
        for name, digest in source.hashes.items()
    }
    provenance = {
        "date": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "seconds": round(time.monotonic() - started, 2),
        "tasks": {"run": len(waiting), "reused": reused},
        "software": installed,
        "machines": sorted({one.machine for found in answers.values() for one in found} - {""}),
        "sha256": {config.name: config_hash} | files,
    }
    pairs = (
        pair
        for key, task in zip(keys, plan.tasks, strict=True)
        for pair in zip(task.cases, answers[key], strict=True)
    )
    return join(pairs), provenance
