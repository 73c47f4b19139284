"""Finished pieces of a long job, kept on disk so that the job can resume."""

import hashlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
VERSION = 1


class Checkpoints:
    """The pieces of the job that `identity` (arrays, and values with a full repr) describes.

    Each identity has a folder of its own, so other data or settings never meet a stale piece.
    Without a `root`, nothing is kept.
    """

    def __init__(self, root: Path | None, *identity: object) -> None:
        self._folder: Path | None = None
        if root is None:
            return
        digest = hashlib.sha256()
        for part in (VERSION, *identity):
            if isinstance(part, np.ndarray):
                digest.update(f"{part.dtype}{part.shape}".encode())
                digest.update(np.ascontiguousarray(part).data)
            else:
                digest.update(repr(part).encode())
        self._folder = root / digest.hexdigest()[:16]
        self._folder.mkdir(parents=True, exist_ok=True)

    def get(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """The piece `name`, computed if it is absent. Its "seconds" is the CPU time that took."""
        path = self._folder and self._folder / f"{name}.npz"
        if path and path.exists():
            with np.load(path) as stored:
                return dict(stored)
        start = time.process_time()
        piece = compute()
        piece.setdefault("seconds", np.array(time.process_time() - start))
        if path:
            unfinished = path.with_suffix(".part")
            with unfinished.open("wb") as file:
                np.savez(file, **piece)  # type: ignore[arg-type]
            unfinished.replace(path)
        return piece
