"""Passing arrays to the engine, and turning its status codes into exceptions."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from elina_ext._engine import ffi, lib
from elina_ext.graph import Floats


class Stopped(Exception):
    """The work was cancelled, or ran out of time."""


class Empty(ValueError):
    """A region is proved to hold no point."""


def check(status: int) -> None:
    if status == lib.EL_OK:
        return
    kinds = {
        lib.EL_ERROR_MEMORY: MemoryError,
        lib.EL_ERROR_ENVIRONMENT: FloatingPointError,
        lib.EL_STOPPED: Stopped,
        lib.EL_EMPTY: Empty,
    }
    raise kinds.get(status, ValueError)(ffi.string(lib.el_status_text(status)).decode())


def floats(values: ArrayLike, *shape: int) -> Floats:
    """`values` as a contiguous array of this shape, in which -1 stands for any length."""
    array = np.ascontiguousarray(values, np.float64)
    if array.ndim != len(shape) or any(
        wanted not in (-1, got) for wanted, got in zip(shape, array.shape, strict=True)
    ):
        raise ValueError(f"expected an array of shape {shape}, not {array.shape}")
    return array


def pointer(array: Floats | None) -> Any:
    """A view for C, which keeps the array alive for as long as the view itself is held."""
    return ffi.NULL if array is None else ffi.from_buffer("double[]", array)


def indices(values: ArrayLike, length: int) -> Any:
    array = np.ascontiguousarray(values, np.intp)
    if array.shape != (length,):
        raise ValueError(f"expected {length} indices, not an array of shape {array.shape}")
    if not np.array_equal(array, values):
        raise ValueError("indices must be whole numbers")
    return ffi.from_buffer("size_t[]", array)
