"""One VNN-COMP instance, by the whole `eran` command, as the competition runs it."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from eran_driver.bench.commands import ERAN, measure
from eran_driver.bench.jobs.audit import Audit
from eran_driver.bench.jobs.flags import as_flags
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import TIMEOUT, UNKNOWN, UNSAFE, VERIFIED, Answer

RESULTS = {"unsat": VERIFIED, "sat": UNSAFE, "unknown": UNKNOWN, "timeout": TIMEOUT}


def run(settings: dict[str, Any], sources: dict[str, Source]) -> list[Answer]:
    query, certified = as_flags(settings, sources), settings.get("certificates", False)
    with tempfile.TemporaryDirectory() as scratch, Audit(settings) as audit:
        results = Path(scratch, "results.txt")
        flags = ["--attack", f"--results_file={results}"]
        used = measure([*ERAN, *query, *flags, *[f"--certificate={audit.folder}"] * certified])
        verdict = RESULTS[results.read_text().split()[0]]
        if certified and verdict == VERIFIED:
            audit.check(0, partial(_finding, query, Path(scratch, "check.txt")))
    figures = {
        "limit_s": settings["timeout_complete"],
        "cpu_s": round(used.cpu_seconds, 3),
        "peak_mb": round(used.peak_mb, 1),
    }
    figures |= audit.figures if certified else {}
    return [Answer(verdict, used.seconds, figures, "; ".join(audit.notes))]


def _finding(query: list[str], output: Path, folder: Path, _: int) -> str:
    """What `eran check` says."""
    try:
        measure([*ERAN, "check", folder, *query], output=output)
    except ChildProcessError as error:
        return output.read_text().partition("\n")[0].partition(": ")[2] or str(error)
    return "proved"
