"""Imports TensorFlow, an extra, on first use, and keeps its logging off the terminal."""

import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from eran_driver.errors import InputError

OLDEST_KERAS = (3, 5)


@contextmanager
def quiet() -> Iterator[None]:
    """Discards what is written to the process's stderr, where TensorFlow's C++ side logs."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere, warnings.catch_warnings(action="ignore"):
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)


def require_tensorflow(purpose: str) -> None:
    """Call before importing a module that imports `tensorflow` or `keras`."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    try:
        with quiet():
            import_module("tensorflow")
            installed = import_module("keras").__version__
    except ImportError as error:
        raise InputError(
            f"{purpose} needs TensorFlow ({error}). "
            'Install it from the project\'s folder with: pip install ".[tensorflow]"'
        ) from error
    if tuple(map(int, re.findall(r"\d+", installed)[:2])) < OLDEST_KERAS:
        oldest = ".".join(map(str, OLDEST_KERAS))
        raise InputError(
            f"{purpose} needs Keras {oldest} or later, and {installed} is installed. "
            f'Upgrade it with: pip install "keras>={oldest}"'
        )


def summary(error: Exception) -> str:
    """TensorFlow's messages quote whole configs and stack traces, with the cause at one end."""
    text = " ".join(str(error).split())
    return text if len(text) <= 400 else f"{text[:200]} ... {text[-200:]}"
