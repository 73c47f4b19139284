"""Refuses, by name, the questions that the checker cannot be asked."""

import contextlib
import os
from collections.abc import Iterator, Mapping

from eran_check.errors import Unsupported
from eran_driver.errors import InputError

_OUT_OF_SCOPE = (
    *("certified_radius", "quant_step", "tolerance", "zonotope"),
    *("geometric", "spatial", "transform", "input_shape", "output_name"),
)


def refuse_options(given: Mapping[str, object], prefix: str = "") -> None:
    """Flags, keywords and the keys of a config have the same names, but for a prefix."""
    for name in _OUT_OF_SCOPE:
        if given.get(name) is not None and given[name] is not False:
            raise InputError(f"certificates do not cover {prefix}{name}")
    if (arithmetic := given.get("arithmetic", "real")) != "real":
        raise InputError(f"certificates do not cover {prefix}arithmetic {arithmetic}")


def refuse_version(path: str | os.PathLike[str]) -> None:
    from eran_driver.specs.files import read_property
    from eran_driver.specs.vnnlib.header import is_versioned

    if is_versioned(read_property(os.fspath(path))):
        raise InputError(f"{path}: certificates do not cover VNN-LIB 2.0; state it in version 1.0")


@contextlib.contextmanager
def in_scope(what: object) -> Iterator[None]:
    try:
        yield
    except Unsupported as error:
        raise InputError(f"certificates do not cover {what}: {error}") from None
