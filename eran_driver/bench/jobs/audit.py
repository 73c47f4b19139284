"""Keeps count of a task's certificates, and of what the checker says of them."""

import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self


class Audit:
    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(settings.get("certificate", self._scratch.name))
        self.figures = dict.fromkeys(("confirmed", "refused", "certificate_kb", "check_s"), 0.0)
        self.notes: list[str] = []
        """The first refusal, if there is one."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def check(self, index: int, examine: Callable[[Path, int], str]) -> None:
        """Of a verified query. `examine` gives the checker's words."""
        started, finding = time.monotonic(), examine(self.folder, index)
        self.figures["check_s"] += time.monotonic() - started
        self.figures["confirmed" if finding == "proved" else "refused"] += 1
        if finding == "proved":
            self.figures["certificate_kb"] += (self.folder / f"{index}.cert").stat().st_size / 1000
        elif not self.notes:
            self.notes.append(f"query {index} is verified, but {finding}")
