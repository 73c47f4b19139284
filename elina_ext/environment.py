"""The floating-point environment for Python code that prepares numbers for the engine."""

from collections.abc import Iterator
from contextlib import contextmanager

from elina_ext._engine import lib


@contextmanager
def default_environment() -> Iterator[None]:
    """Rounds to nearest and keeps subnormals, whatever the calling thread had set.

    Threads that start meanwhile inherit it. It serves as a decorator too.
    """
    saved = lib.el_environment_reset()
    if not saved:
        raise FloatingPointError("the default floating-point environment cannot be set")
    try:
        yield
    finally:
        lib.el_environment_restore(saved)
