"""Writes files so that a failure or a kill leaves the old file or the new one, never a part."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from eran_driver.errors import InputError

_DESCRIPTORS = ("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")
_LONGEST_ENDING = 40
"""Of a name, in its draft's: enough for any suffix, and short of the limit on a file's name."""


@contextlib.contextmanager
def reported(path: str | Path) -> Iterator[None]:
    """Turns a failure to write `path` into an InputError. A closed pipe is not the user's error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cure = "free some space" if full else "check the path"
        raise InputError(f"{path}: cannot be written ({error.strerror or error}); {cure}") from None


def is_stream(path: str | Path) -> bool:
    """Whether it is a pipe, a device or an open descriptor, which cannot be replaced."""
    special = os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
    return special or os.path.abspath(path).startswith(_DESCRIPTORS)


@contextlib.contextmanager
def drafted(path: str | Path) -> Iterator[Path]:
    """A name to write to, with the suffix of `path`, whose place it takes if the block ends well.

    This is for libraries that want a name. A link is followed, and permissions are kept.
    """
    with reported(path):
        if is_stream(path):
            yield Path(path)
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".part-{os.urandom(4).hex()}-{target.name[-_LONGEST_ENDING:]}")
        if target.exists():
            target.open("ab").close()  # A folder or a read-only file is refused.
        try:
            yield draft
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            with contextlib.suppress(FileNotFoundError, PermissionError):
                draft.chmod(target.stat().st_mode & 0o777)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: str | Path) -> Iterator[BinaryIO]:
    """An open file, which takes the place of `path` if the block ends well."""
    with drafted(path) as draft, draft.open("ab" if is_stream(draft) else "wb") as file:
        yield file


def write_bytes(path: str | Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


def write_text(path: str | Path, text: str) -> None:
    """As UTF-8, with the line ends that the text has."""
    write_bytes(path, text.encode(errors="replace"))


@contextlib.contextmanager
def locked(path: Path) -> Iterator[BinaryIO]:
    """Opens a file to read and append, and so keeps other runs out of its folder.

    The lock ends with the block or the process, however that dies.
    """
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{path.parent}: another run is writing here; wait, or change --out"
            ) from None
        yield file
