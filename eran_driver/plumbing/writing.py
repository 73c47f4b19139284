"""Writes files so that a failure or a kill leaves the old file or the new one, never a part."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from eran_driver.errors import InputError

PREVIOUS = ".previous"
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


def _is_pinned(path: Path) -> bool:
    """Whether a file can be written but not renamed, as when a container mounts it alone."""
    return path.is_file() and (os.path.ismount(path) or not os.access(path.parent, os.W_OK))


@contextlib.contextmanager
def drafted(path: str | Path, *, durable: bool = True) -> Iterator[Path]:
    """A name to write to, with the suffix of `path`, whose place it takes if the block ends well.

    This is for libraries that want a name. A link is followed, and permissions are kept. A file
    that need not be `durable` is written sooner, and may be lost if the machine fails.
    """
    with reported(path):
        target = Path(os.path.realpath(path))
        if is_stream(path) or _is_pinned(target):
            yield Path(path)
            return
        draft = target.with_name(f".part-{os.urandom(4).hex()}-{target.name[-_LONGEST_ENDING:]}")
        if target.exists():
            target.open("ab").close()  # A folder or a read-only file is refused.
        try:
            yield draft
            if durable:
                with draft.open("rb") as file:
                    os.fsync(file.fileno())
            with contextlib.suppress(FileNotFoundError, PermissionError):
                draft.chmod(target.stat().st_mode & 0o777)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing(path: str | Path, *, durable: bool = True) -> Iterator[BinaryIO]:
    """An open file, which takes the place of `path` if the block ends well."""
    with (
        drafted(path, durable=durable) as draft,
        draft.open("ab" if is_stream(draft) else "wb") as file,
    ):
        yield file


def write_bytes(path: str | Path, data: bytes, *, durable: bool = True) -> None:
    with replacing(path, durable=durable) as file:
        file.write(data)


def write_text(path: str | Path, text: str) -> None:
    """As UTF-8, with the line ends that the text has."""
    write_bytes(path, text.encode(errors="replace"))


def append(file: BinaryIO, text: str) -> None:
    """Adds all of the text to an unbuffered file or, if that fails, none of it."""
    data, done = text.encode(errors="backslashreplace"), 0
    with reported(file.name):
        try:
            while done < len(data):
                done += file.write(data[done:])
        except OSError:
            if done and file.seekable():
                file.truncate(file.tell() - done)
            raise


def set_aside(path: Path, *, leave_empty: bool = False, worthless: bool = False) -> Path:
    """Renames an earlier run's file, so that it neither passes for this run's nor is lost.

    Returns the new name, which the caller removes once it has results of its own. With
    `leave_empty`, an empty file with the same permissions takes its place. A `worthless` one is
    not kept, so that it displaces nothing better.
    """
    target = Path(os.path.realpath(path))
    previous = target.with_name(target.name + PREVIOUS)
    if is_stream(path) or not target.is_file():
        return previous
    target.open("ab").close()  # A read-only file is refused.
    if worthless or _is_pinned(target):
        target.write_bytes(b"")
    else:
        target.replace(previous)
        if leave_empty:
            target.touch(previous.stat().st_mode & 0o777)
    return previous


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
