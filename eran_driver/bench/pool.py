"""Runs tasks in worker processes, so that a crash or an overrun costs one task and no more."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import eran_driver
from eran_driver.bench.commands import ending
from eran_driver.bench.tasks import ERROR, TIMEOUT, Answer, Task

ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
Finished = Generator[tuple[str, list[Answer]], None, None]
"""Keys with their answers, as they end. Closing it abandons the rest."""


class _Worker:
    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="eran-", ignore_cleanup_errors=True)
        self._log = Path(self._scratch.name, "stderr")
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "eran_driver.bench.worker", self._scratch.name],
                cwd=Path(eran_driver.__path__[0]).parent,  # So that it runs this very copy.
                env=os.environ | dict.fromkeys(ONE_THREAD, "1"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                process_group=0,
            )

    def run(self, task: Task) -> list[Answer]:
        """After a crash or an overrun, the process has ended."""
        requests, replies = self.process.stdin, self.process.stdout
        assert requests and replies
        sources = {role: (str(s.path), s.hashes) for role, s in task.sources.items()}
        request = json.dumps({"job": task.job, "settings": task.settings, "in": sources})
        start = time.monotonic()
        with contextlib.suppress(BrokenPipeError):
            requests.write(request.encode() + b"\n")
            requests.flush()
        with selectors.PollSelector() as selector:
            selector.register(replies, selectors.EVENT_READ)
            in_time = selector.select(min(task.limit, 2e6))  # The longest wait that poll takes.
        line = replies.readline() if in_time else b""
        spent = time.monotonic() - start
        if line.endswith(b"\n"):
            reply = json.loads(line)
            if "error" in reply:
                return task.failed(ERROR, spent, reply["error"])
            return [Answer(**fields) for fields in reply["answers"]]
        self.kill()
        status = self.process.wait()
        if not in_time:
            return task.failed(TIMEOUT, spent, f"killed after {task.limit:g} s")
        return task.failed(ERROR, spent, ending(status, self._log))

    def kill(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.process.communicate()
        self._scratch.cleanup()


class Pool:
    """Keeps a worker for each thread that is in `run`, and replaces those that end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Worker] = []
        self._busy: set[_Worker] = set()
        self._closed = False

    def run(self, task: Task) -> list[Answer]:
        with self._lock:
            if self._closed:
                return task.failed(ERROR, 0, "the run was stopped")
            worker = self._idle.pop() if self._idle else _Worker()
            self._busy.add(worker)
        answers = worker.run(task)
        with self._lock:
            self._busy.remove(worker)
            if task.shares_worker and worker.process.returncode is None and not self._closed:
                self._idle.append(worker)
            else:
                worker.close()
        return answers

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()


def run_here(tasks: Mapping[str, Task], workers: int) -> Finished:
    pool = Pool()
    with ThreadPoolExecutor(workers) as threads, contextlib.closing(pool):
        keys = {threads.submit(pool.run, task): key for key, task in tasks.items()}
        for future in as_completed(keys):
            yield keys[future], future.result()
