"""Where a run's words go: ERAN's lines to stdout, the rest to stderr, and both to the log."""

import contextlib
import sys
from collections.abc import Callable
from typing import TextIO

from eran_driver.cli.terminal import ProgressBar


class Output:
    def __init__(self, log: Callable[[str], None] | None, *, quiet: bool) -> None:
        self._log, self._quiet = log, quiet
        self._bar: ProgressBar | None = None

    def lines(self, *lines: str) -> None:
        if not self._quiet:
            self._write(sys.stdout, lines)

    def closing(self, line: str) -> None:
        self._write(sys.stdout, (line,))

    def notes(self, *lines: str) -> None:
        self._write(sys.stderr, lines)

    def warn(self, message: str) -> None:
        self.notes(f"eran: warning: {message}")

    def _write(self, stream: TextIO, lines: tuple[str, ...]) -> None:
        text = "".join(f"{line}\n" for line in lines)
        if self._log is not None:
            self._log(text)
        with self._bar.hidden() if self._bar and stream.isatty() else contextlib.nullcontext():
            stream.write(text)
            stream.flush()

    def begin_progress(self, total: int) -> None:
        if sys.stderr.isatty() and not self._quiet:
            self._bar = ProgressBar(total if total > 1 else None)

    def progress(self, done: int, text: str) -> None:
        if self._bar is not None:
            self._bar.update(done, text)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
