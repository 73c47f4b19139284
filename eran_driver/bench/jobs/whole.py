"""The whole `eran` command on images: its time from start to end, and its peak memory."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from eran_driver.bench.commands import ERAN, Usage, measure
from eran_driver.bench.jobs import upstream
from eran_driver.bench.jobs.flags import as_flags
from eran_driver.bench.sources import Source
from eran_driver.bench.tasks import LETTERS, Answer


def _verdicts(flags: list[str], scratch: Path) -> tuple[str, Usage]:
    lines = scratch / "results.jsonl"
    used = measure([*ERAN, *flags, f"--json={lines}"])
    with lines.open() as file:
        return "".join(LETTERS[json.loads(line)["verdict"]] for line in file), used


def _command(settings: dict[str, Any], sources: dict[str, Source], scratch: Path) -> Answer:
    flags = as_flags(settings, sources)
    verdicts, _ = _verdicts(flags, scratch)
    runs = [measure([*ERAN, *flags]) for _ in range(settings["repeats"])]
    best = min(runs, key=lambda used: used.seconds)
    figures = {"wall_s": best.seconds, "cpu_s": best.cpu_seconds, "peak_mb": best.peak_mb}
    if "peer" in settings:
        proved, used = upstream.run(settings, sources["netname"], len(verdicts), ["."])
        figures |= {"peer_verified": proved, "peer_wall_s": used.seconds}
        figures |= {"peer_peak_mb": used.peak_mb, "speedup": used.seconds / best.seconds}
    return Answer(verdicts, best.seconds, figures)


def _memory(settings: dict[str, Any], sources: dict[str, Source], scratch: Path) -> Answer:
    """A run on a tenth of the images shows whether memory grows with their number."""
    table, count = scratch / "images.csv", settings["num_tests"]
    runs = []
    for rows in (max(count // 10, 1), count):
        # In a process of its own: this one must stay smaller than what it measures.
        measure([sys.executable, "-m", __name__, sources["data"].path, str(rows), table])
        flags = as_flags(settings, sources | {"data": Source(table, {})})
        runs.append(_verdicts(flags, scratch))
    (_, few), (verdicts, every) = runs
    figures = {"wall_s": every.seconds, "peak_mb": every.peak_mb, "tenth_peak_mb": few.peak_mb}
    return Answer(verdicts, every.seconds, figures)


def _repeat_images(source: str, count: str, target: str) -> None:
    import numpy as np

    from eran_driver.samples.reading import read_samples

    samples = read_samples(source, count=int(count))
    rows = np.column_stack([samples.labels, samples.values])
    np.savetxt(target, np.resize(rows, (int(count), rows.shape[1])), "%d", delimiter=",")


def run(settings: dict[str, Any], sources: dict[str, Source]) -> list[Answer]:
    measurement = _command if settings["measure"] == "command" else _memory
    with tempfile.TemporaryDirectory() as scratch:
        return [measurement(settings, sources, Path(scratch))]


if __name__ == "__main__":
    _repeat_images(*sys.argv[1:])
