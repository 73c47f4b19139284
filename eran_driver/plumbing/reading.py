"""Opens users' files, within stated limits. Every failure is an InputError."""

import contextlib
import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, cast

from eran_driver.errors import InputError

MAX_TEXT_BYTES = 64 << 20
MAX_ARRAY_BYTES = 4 << 30
ENCODING = "utf-8-sig"


@contextlib.contextmanager
def opened(path: str | Path) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed if its name ends in .gz."""
    try:
        with gzip.open(path) if str(path).lower().endswith(".gz") else open(path, "rb") as file:
            yield cast(IO[bytes], file)
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: is not a whole gzip file ({error}); copy it again") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}); check the path") from None


def read_text(path: str | Path, limit: int = MAX_TEXT_BYTES) -> str:
    with opened(path) as file:
        blocks, size = [], 0
        while block := file.read(min(limit + 1, MAX_TEXT_BYTES)):
            blocks.append(block)
            if (size := size + len(block)) > limit:
                raise InputError(f"{path}: is past the limit of {limit >> 20} MiB of text")
        data = b"".join(blocks)
        blocks.clear()
        return data.decode(ENCODING)


def quoted(text: str) -> str:
    """The start of a user's text, fit for a message."""
    return repr(text if len(text) <= 40 else f"{text[:40]}...")
