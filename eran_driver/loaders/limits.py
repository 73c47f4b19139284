"""The largest networks that are read. Each limit is tested before the memory is taken."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from eran_driver.errors import InputError

FILE_BYTES = 2**30
"""A file, a file once decompressed, or all the side files of a model."""
LAYER_NEURONS = 2**23
NETWORK_NEURONS = 2**25
"""In all nodes together."""
WEIGHTS = 2**28
"""In one layer or constant, and in all layers together."""
LINKS = 2**25
"""Pairs of an input and an output in one pool or other sparse layer."""
NODES = 100_000
ROUNDS = 4096
"""Of one loop, and tensors in one sequence."""
RESIZED_AXIS = 2**16
"""Its coordinates are computed one by one, as fractions."""


class Unsupported(InputError):
    """A network that cannot be read. `load` puts the file's name before the message."""


def require(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise Unsupported(f"{count:,} {what} are past the limit of {limit:,}")


@contextmanager
def concerning(what: str) -> Iterator[None]:
    """Puts the name of a node or a weight before any refusal."""
    try:
        yield
    except Unsupported as error:
        raise Unsupported(str(error) if what in str(error) else f"{what}: {error}") from None


def read_bytes(path: Path) -> bytes:
    """The contents of a file, decompressed if its name ends in .gz."""
    require(path.stat().st_size, FILE_BYTES, "bytes")
    if not path.is_file():
        raise Unsupported("not a regular file")
    if path.suffix.lower() != ".gz":
        return path.read_bytes()
    try:
        with path.open("rb") as file, gzip.open(file) as stream:
            file.seek(max(path.stat().st_size - 4, 0))
            stated = int.from_bytes(file.read(), "little")  # Of its last member, modulo 2**32.
            file.seek(0)
            if stated <= FILE_BYTES and len(data := stream.read(stated + 1)) <= stated:
                return data
            # Seeking decompresses and discards, so the size is known before any of it is kept.
            if stream.seek(FILE_BYTES + 1) > FILE_BYTES:
                raise Unsupported(f"decompressed, it is past the limit of {FILE_BYTES:,} bytes")
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Unsupported(f"not a whole gzip file ({error}); copy it again") from None
