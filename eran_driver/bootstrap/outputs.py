"""The folder of results: one run at a time, and nothing of an earlier run passed off as this one's.

Reports are set aside as a run begins, and removed once it has ended. Networks are what users keep
and load, so each stays until its successor is whole; one with no successor is set aside at the end.
"""

import contextlib
import json
from pathlib import Path
from typing import Any, get_args

from eran_driver.bootstrap.transfer import Recipe
from eran_driver.plumbing.writing import locked, reported, set_aside, write_text

_SUMMARY = "summary.json"
_REPORTS = (
    _SUMMARY,
    "intervals.csv",
    "intervals.png",
    "selection.csv",
    "selection.png",
    "proof.csv",
)
_NETWORKS = (
    "replicates.onnx",
    "replicates.keras",
    *(f"backbone_{recipe}.keras" for recipe in get_args(Recipe)),
)


class Outputs(contextlib.ExitStack):
    """Holds the folder's lock from `claim` to the end of its `with` block."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder, self.checkpoints = folder, folder / "checkpoints"
        self._claimed = False
        self._written: list[str] = []
        self._superseded: list[Path] = []

    def claim(self) -> None:
        if not self._claimed:
            with reported(self.folder):
                self.folder.mkdir(parents=True, exist_ok=True)
                self.enter_context(locked(self.folder / ".lock"))
                self._superseded = [set_aside(self.folder / name) for name in _REPORTS]
            self._claimed = True

    def path(self, name: str) -> Path:
        """Where to write a file of this run."""
        self._written.append(name)
        return self.folder / name

    def finish(self, summary: dict[str, Any], backbone: str | Path | None) -> None:
        """Writes the summary, whose presence says that the run ended. `backbone` was an input."""
        for name in _NETWORKS:
            used = (
                backbone is not None and Path(backbone).resolve() == (self.folder / name).resolve()
            )
            if name not in self._written and not used:
                set_aside(self.folder / name)
        text = json.dumps(summary | {"files": self._written}, indent=2)
        write_text(self.folder / _SUMMARY, text + "\n")
        for path in self._superseded:
            path.unlink(missing_ok=True)
