"""Finished pieces of a long job, kept on disk so that the job can resume."""

import hashlib
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eran_driver.plumbing.writing import replacing, reported

Arrays = dict[str, NDArray[Any]]
VERSION = 1
_HASHED_VALUES = 1 << 24
"""In one call, during which Ctrl-C waits."""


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
                values = np.ravel(part)
                for start in range(0, part.size, _HASHED_VALUES):
                    digest.update(values[start : start + _HASHED_VALUES].data)
            else:
                digest.update(repr(part).encode())
        self._folder = root / digest.hexdigest()[:16]
        with reported(root):
            self._folder.mkdir(parents=True, exist_ok=True)

    def get(self, name: str, compute: Callable[[], Arrays], parts: Iterable[str]) -> Arrays:
        """The piece `name`, computed if it is absent, damaged or short of one of its `parts`.

        Its "seconds" is the CPU time that computing it took.
        """
        path = self._folder and self._folder / f"{name}.npz"
        if path and (stored := _read(path)).keys() == {*parts, "seconds"}:
            return stored
        start = time.process_time()
        piece = compute()
        piece.setdefault("seconds", np.array(time.process_time() - start))
        if path:
            with replacing(path) as file:
                np.savez(file, **piece)  # type: ignore[arg-type]
        return piece


def _read(path: Path) -> Arrays:
    """Nothing, unless every byte agrees with the archive's checksums."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
            return dict(stored) if stored.zip and stored.zip.testzip() is None else {}
    except Exception:  # Damage raises any of a dozen kinds, and all have one cure.
        return {}
