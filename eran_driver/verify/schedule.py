"""Shares out a run's queries: each thread its own chunk, or all threads on one query."""

import contextlib
from collections.abc import Callable, Generator

from eran_driver.model import Model
from eran_driver.verify.queries import Job
from eran_driver.verify.result import Result
from eran_driver.verify.settings import Settings, thread_count
from eran_driver.verify.workers import Run, in_chunks

_CHUNK_VALUES = 1 << 17
"""Caps the numbers in a chunk's boxes and rows, and with them the memory of a run."""

Results = Generator[Result, None, None]
"""In order, as they end. Closing it stops the work."""


def scheduled(
    model: Model, settings: Settings, count: int, work: Callable[[Job, range], list[Result]]
) -> Results:
    """Runs `work` on chunks of range(count)."""
    threads = thread_count(settings)
    workers = 1 if settings.complete else max(1, min(threads, count))
    largest = 1 if settings.complete else _CHUNK_VALUES // (model.inputs + 4 * model.outputs)
    _ = model.network  # Built once, before the threads race for it.

    def run_chunk(chunk: range, run: Run) -> list[Result]:
        return work(Job(model, settings, threads // workers, run), chunk)

    with contextlib.closing(in_chunks(run_chunk, range(count), workers, largest)) as chunks:
        for results in chunks:
            yield from results
