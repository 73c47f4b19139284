"""One VNN-COMP instance, by the whole `eran` command, as the competition runs it."""

import tempfile
from pathlib import Path
from typing import Any

from eran_driver.bench.commands import ERAN, measure
from eran_driver.bench.jobs.flags import as_flags
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import TIMEOUT, UNKNOWN, UNSAFE, VERIFIED, Answer

RESULTS = {"unsat": VERIFIED, "sat": UNSAFE, "unknown": UNKNOWN, "timeout": TIMEOUT}


def run(settings: dict[str, Any], sources: dict[str, Source]) -> list[Answer]:
    with tempfile.TemporaryDirectory() as scratch:
        results = Path(scratch, "results.txt")
        flags = [*as_flags(settings, sources), "--attack", f"--results_file={results}"]
        used = measure([*ERAN, *flags])
        verdict = RESULTS[results.read_text().split()[0]]
    figures = {
        "limit_s": settings["timeout_complete"],
        "cpu_s": round(used.cpu_seconds, 3),
        "peak_mb": round(used.peak_mb, 1),
    }
    return [Answer(verdict, used.seconds, figures)]
