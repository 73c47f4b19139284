"""The progress bar: one line at the foot of a terminal, redrawn by a thread of its own."""

import contextlib
import sys
import threading
from collections.abc import Iterator

_ERASE = "\r\x1b[2K"
_REDRAW_SECONDS = 0.1


class ProgressBar:
    """Unlike rich's own live display, it leaves ERAN's lines on stdout, byte for byte."""

    def __init__(self, total: int | None) -> None:
        from rich import progress
        from rich.console import Console

        self._console = Console(stderr=True)
        counted = (progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
        self._progress = progress.Progress(
            progress.BarColumn(bar_width=24),
            *(counted if total else (progress.TimeElapsedColumn(),)),
            progress.TextColumn("{task.description}"),
            console=self._console,
        )
        self._task = self._progress.add_task("", total=total)
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._drawn = False
        self._thread = threading.Thread(target=self._redraw, daemon=True)
        self._thread.start()

    def update(self, done: int, text: str) -> None:
        self._progress.update(self._task, completed=done, description=text)

    def _redraw(self) -> None:
        while not self._console.is_dumb_terminal:
            with self._console.capture() as captured:
                self._console.print(self._progress.get_renderable(), width=self._console.width - 1)
            with self._lock:
                sys.stderr.write(_ERASE + captured.get().partition("\n")[0])
                sys.stderr.flush()
                self._drawn = True
            if self._closed.wait(_REDRAW_SECONDS):
                return

    @contextlib.contextmanager
    def hidden(self) -> Iterator[None]:
        """Makes way for other output to the terminal."""
        with self._lock:
            if self._drawn:
                sys.stderr.write(_ERASE)
                sys.stderr.flush()
                self._drawn = False
            yield

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        with self.hidden():
            pass
