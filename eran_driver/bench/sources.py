"""The files that a task reads, with the hashes that tie its answers to them."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import opened

NAMED = "network "
"""Opens the role of a network that a query names."""


def file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from None


def value_hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


@dataclass(frozen=True)
class Source:
    """A file or folder that the user named, and every file that is read with it."""

    path: Path
    hashes: dict[str, str]
    """By path from the folder that holds `path`."""

    @classmethod
    def of(cls, path: Path, *beside: Path) -> "Source":
        files = [p for p in sorted(path.rglob("*")) if p.is_file()] if path.is_dir() else [path]
        hashes = {p.relative_to(path.parent).as_posix(): file_hash(p) for p in (*files, *beside)}
        return cls(path, hashes)

    @classmethod
    def of_network(cls, path: Path) -> "Source":
        return cls.of(path, *_weight_files(path))

    def check_unchanged(self) -> None:
        for name, digest in self.hashes.items():
            if file_hash(self.path.parent / name) != digest:
                raise InputError(f"{self.path.parent / name}: changed during the run; run again")


def _weight_files(path: Path) -> list[Path]:
    """A checkpoint's files, or the files that hold an ONNX model's external tensors."""
    name, folder = path.name.lower(), path.parent
    if name.endswith(".meta"):
        return sorted(
            p for kind in ("checkpoint", "*.index", "*.data-*") for p in folder.glob(kind)
        )
    if not name.endswith((".onnx", ".onnx.gz")):
        return []
    with opened(path) as file:
        data = file.read()
    if b"location" not in data:  # Spares the slow import.
        return []
    import onnx
    from google.protobuf.message import DecodeError

    try:
        names = set(_external_names(onnx.load_from_string(data)))
    except DecodeError:
        return []  # The loader says what is wrong with it, as with the names left out below.
    inside = [Path(n) for n in sorted(names) if not Path(n).is_absolute()]
    return [folder / n for n in inside if ".." not in n.parts and (folder / n).is_file()]


def _external_names(message: Any) -> Iterator[str]:
    for field, value in message.ListFields():
        if field.name == "external_data":
            yield from (entry.value for entry in value if entry.key == "location")
        elif field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                yield from _external_names(inner)
