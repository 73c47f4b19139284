"""Finished tasks, one line each, so that a run which was killed goes on where it stopped."""

import contextlib
import json
import os
from dataclasses import asdict
from pathlib import Path

from eran_driver.bench.tasks import ERROR, Answer
from eran_driver.plumbing.writing import locked

VERSION = 1


class Journal:
    """Answers by the key of their task. While it is open, no other run may use its folder."""

    def __init__(self, folder: Path) -> None:
        self.answers: dict[str, list[Answer]] = {}
        self._held = contextlib.ExitStack()
        self._file = self._held.enter_context(locked(folder / "journal.jsonl"))
        self._file.seek(0)
        line = b"\n"
        for line in self._file:
            self._recall(line)
        if not line.endswith(b"\n"):
            self._file.write(b"\n")

    def _recall(self, line: bytes) -> None:
        """A line that a kill cut short is passed over, and its task runs again."""
        try:
            entry = json.loads(line)
            if entry["version"] == VERSION:
                self.answers[entry["key"]] = [Answer(**fields) for fields in entry["answers"]]
        except (ValueError, KeyError, TypeError):
            pass

    def add(self, key: str, answers: list[Answer]) -> None:
        """Errors are left out, so that the next run tries them again."""
        if any(ERROR in answer.verdicts for answer in answers):
            return
        entry = {"version": VERSION, "key": key, "answers": [asdict(one) for one in answers]}
        self._file.write(json.dumps(entry).encode() + b"\n")
        self._file.flush()
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._held.close()
