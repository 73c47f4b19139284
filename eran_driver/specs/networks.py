"""Named networks, as VNN-COMP lists them from 2026: [('f', 'a.onnx'), ('g', 'b.onnx')]."""

import re
from collections.abc import Iterable

from eran_driver.errors import InputError
from eran_driver.plumbing.reading import quoted

_OPENING = re.compile(r"\s*\[\s*[(\[]\s*['\"]")
_MOST_CHARACTERS = 100_000


def named_networks(text: str) -> dict[str, str] | None:
    """The path of each network, or None if the text is no list and so is one path."""
    if not _OPENING.match(text):
        return None
    import ast
    import warnings

    try:
        with warnings.catch_warnings(action="error"):  # Such as a backslash that escapes nothing.
            pairs = ast.literal_eval(text[:_MOST_CHARACTERS].strip())
        if all(not isinstance(one, str) and [*map(type, one)] == [str, str] for one in pairs):
            return by_name(pairs)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        pass
    raise InputError(
        f"{quoted(text)} is no list of networks; write [('f', 'a.onnx'), ('g', 'b.onnx')]"
    )


def by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, path in pairs:
        if name in found:
            raise InputError(f"the network {quoted(name)} is given twice")
        found[name] = path
    return found
