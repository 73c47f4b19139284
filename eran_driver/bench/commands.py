"""Runs a whole command, and measures its time and its peak memory."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ERAN = (sys.executable, "-m", "eran_driver")


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    """Resident, in millions of bytes. The system counts the caller's own peak in, if greater."""


def ending(status: int, log: Path) -> str:
    """How a process ended, with the last thing that it said."""
    how = f"died ({signal.strsignal(-status)})" if status < 0 else f"exited with {status}"
    said = log.read_text(errors="replace").strip().splitlines()
    return f"{how}: {said[-1]}" if said else how


def measure(
    command: Sequence[str | Path], folder: Path | None = None, output: Path | None = None
) -> Usage:
    """Raises ChildProcessError unless the command succeeds."""
    with tempfile.NamedTemporaryFile() as log, open(output or os.devnull, "wb") as stdout:
        start = time.monotonic()
        process = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=stdout, stderr=log
        )
        _, status, used = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise ChildProcessError(ending(process.returncode, Path(log.name)))
    unit = 1 if sys.platform == "darwin" else 1024
    return Usage(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss * unit / 1e6)
