"""Where a run's words go: ERAN's lines to stdout, the rest to stderr, and both to the log."""

import contextlib
import sys
from typing import TextIO

from eran_driver.cli.terminal import ProgressBar


class Output:
    def __init__(self, log: TextIO | None) -> None:
        self._log = log
        self._bar: ProgressBar | None = None

    def lines(self, *lines: str) -> None:
        self._write(sys.stdout, lines)

    def notes(self, *lines: str) -> None:
        self._write(sys.stderr, lines)

    def warn(self, message: str) -> None:
        self.notes(f"eran: warning: {message}")

    def _write(self, stream: TextIO, lines: tuple[str, ...]) -> None:
        text = "".join(f"{line}\n" for line in lines)
        if self._log is not None:
            self._log.write(text)
            self._log.flush()
        with self._bar.hidden() if self._bar and stream.isatty() else contextlib.nullcontext():
            stream.write(text)
            stream.flush()

    def begin_progress(self, total: int) -> None:
        if sys.stderr.isatty():
            self._bar = ProgressBar(total if total > 1 else None)

    def progress(self, done: int, text: str) -> None:
        if self._bar is not None:
            self._bar.update(done, text)

    def end_progress(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
