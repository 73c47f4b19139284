"""Running queries on worker threads, in order, while the caller's stays free for Ctrl-C."""

import math
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from typing import TypeVar

from elina_ext.core import Stop

T = TypeVar("T")

CHUNK_SECONDS = 0.06
"""CPU time: enough to hide Python's share of a chunk, while results still arrive steadily."""
HEARTBEAT_SECONDS = 1.0

heartbeat: ContextVar[Callable[[], object] | None] = ContextVar("heartbeat", default=None)
"""The waiting thread calls it so often. An exception in it stops the work."""


class Run:
    """The source of every `Stop` in one run, so that all can be cancelled at once."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._stops: weakref.WeakSet[Stop] = weakref.WeakSet()
        self.cancelled = False

    def stop(self, seconds: float = math.inf) -> Stop:
        made = Stop(max(seconds, 0.0))
        with self._lock:
            self._stops.add(made)
            if self.cancelled:
                made.request()
        return made

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            for stop in self._stops:
                stop.request()


def in_chunks(
    work: Callable[[range, Run], T], items: range, workers: int, largest: int
) -> Generator[T, None, None]:
    """Yields `work` on consecutive slices of `items`, each of at most `largest`.

    Only a few chunks are ever ahead of the consumer. When it stops, so does the work.
    """
    run = Run()
    pending: deque[Future[tuple[T, float]]] = deque()
    size = 1

    def timed(chunk: range) -> tuple[T, float]:
        started = time.thread_time()
        return work(chunk, run), (time.thread_time() - started) / len(chunk)

    pool = ThreadPoolExecutor(workers, thread_name_prefix="eran")
    try:
        while items or pending:
            while items and len(pending) <= workers:
                size = min(size, math.ceil(len(items) / workers))
                pending.append(pool.submit(timed, items[:size]))
                items = items[size:]
            while (beat := heartbeat.get()) and wait([pending[0]], HEARTBEAT_SECONDS).not_done:
                beat()
            done, each = pending.popleft().result()
            size = max(1, min(int(CHUNK_SECONDS / max(each, 1e-9)), 8 * size, largest))
            yield done
    finally:
        run.cancel()
        pool.shutdown(cancel_futures=True)


def alone(work: Callable[[Run], T]) -> T:
    """One piece of work, which stops when the waiting thread is interrupted."""
    (done,) = in_chunks(lambda _, run: work(run), range(1), 1, 1)
    return done
