"""Loads the libraries, checks what is passed to them, and raises their errors."""

from __future__ import annotations

import ctypes
import functools
import math
import operator
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import _elina_types as types
import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

TREE = Path(__file__).resolve().parents[1]
AUX = ctypes.CDLL(str(TREE / "elina_auxiliary" / "libelinaux.so"))
FPPOLY = ctypes.CDLL(str(TREE / "fppoly" / "libfppoly.so"))
ZONOML = ctypes.CDLL(str(TREE / "zonoml" / "libzonoml.so"))
FCONV = ctypes.CDLL(str(TREE / "fconv" / "libfconv.so"))

_take_error = AUX["elina_error_take"]
_take_error.restype = ctypes.c_char_p
AUX["elina_error_set_quiet"](ctypes.c_bool(True))


def count(value: Any, limit: int = 2**64) -> int:
    """A Python, numpy or ctypes integer. ctypes alone would wrap one that is out of range."""
    number = operator.index(getattr(value, "value", value))
    if not 0 <= number < limit:
        raise ValueError(f"{number} is not between 0 and {limit - 1}")
    return number


class _Size:
    @staticmethod
    def from_param(value: Any) -> ctypes.c_size_t:
        return ctypes.c_size_t(count(value))


class _Dim:
    @staticmethod
    def from_param(value: Any) -> ctypes.c_uint:
        return ctypes.c_uint(count(value, 2**32))


class _Int:
    @staticmethod
    def from_param(value: Any) -> ctypes.c_int:
        return ctypes.c_int(count(value, 2**31))


class _Array:
    @staticmethod
    def from_param(array: NDArray[Any] | None) -> ctypes.c_void_p:
        return ctypes.c_void_p(None if array is None else array.ctypes.data)


# One letter for each kind of argument. An array (a) comes from doubles, sizes or rows below.
_KINDS: dict[str, Any] = {
    "m": types.ElinaManagerPtr,
    "e": types.ElinaAbstract0Ptr,
    "n": _Size,
    "u": _Dim,
    "i": _Int,
    "a": _Array,
    "b": ctypes.c_bool,
    "d": ctypes.c_double,
    "s": ctypes.c_char_p,
}


def _raise_error(result: Any, *_: object) -> Any:
    message = _take_error()
    if message:
        raise types.ElinaError(message.decode(errors="replace"))
    return result


@functools.cache
def bind(library: ctypes.CDLL, name: str, result: Any, *arguments: Any) -> Callable[..., Any]:
    """A C function that raises. Each of `arguments` is a ctypes type, or a string of kinds."""
    function: Any = library[name]
    function.restype = result
    function.argtypes = [
        kind
        for entry in arguments
        for kind in ([_KINDS[letter] for letter in entry] if isinstance(entry, str) else [entry])
    ]
    function.errcheck = _raise_error
    bound: Callable[..., Any] = function
    return bound


def guarded(function: Callable[..., Any]) -> Callable[..., Any]:
    """If the call fails before it reaches C, its element is spoiled all the same."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except BaseException as error:
            for argument in (*arguments, *named.values()):
                if isinstance(argument, types.ElinaAbstract0Ptr):
                    reason = f"{function.__name__}: {error}".encode(errors="replace")
                    bind(AUX, "elina_abstract0_spoil", None, "es")(argument, reason)
            if isinstance(error, ctypes.ArgumentError):
                raise TypeError(f"{function.__name__}: {error}") from None
            raise

    return wrapper


def _checked(array: Any, dtype: type[np.generic], name: str) -> NDArray[Any]:
    if not isinstance(array, np.ndarray) or array.dtype != dtype:
        found = array.dtype if isinstance(array, np.ndarray) else type(array).__name__
        raise TypeError(f"{name} must be a numpy array of {np.dtype(dtype)}, not {found}")
    return np.require(array, requirements=["C", "A"])


def doubles(array: Any, name: str, *shape: Any) -> NDArray[np.float64]:
    """A float64 array with as many values as the shape has."""
    values, size = _checked(array, np.float64, name), math.prod(map(count, shape))
    if values.size != size:
        raise ValueError(f"{name} has {values.size} values, but the call needs {size}")
    return values


def sizes(array: Any, name: str, *shape: Any) -> NDArray[np.uintp]:
    """The leading values of a numpy uintp array, or of a ctypes array of (or pointer to) size_t."""
    size = math.prod(map(count, shape))
    if isinstance(array, ctypes.POINTER(ctypes.c_size_t)):
        array = np.array([array[i] for i in range(size)], np.uintp)
    elif isinstance(array, ctypes.Array) and array._type_ is ctypes.c_size_t:
        array = np.frombuffer(memoryview(array), np.uintp)
    values = _checked(array, np.uintp, name).reshape(-1)
    if values.size < size:
        raise ValueError(f"{name} has {values.size} values, but the call needs {size}")
    return values[:size]


def sources(predecessors: Any, number: int) -> tuple[NDArray[np.uintp], int]:
    return sizes(predecessors, "predecessors", number), number


def rows(array: Any, name: str, height: Any, width: Any) -> NDArray[np.uintp]:
    """The addresses of a float64 matrix's rows. Their spacing is all that shows its type."""
    addresses = _checked(array, np.uintp, name)
    if addresses.shape != (count(height),):
        raise ValueError(f"{name} must hold the addresses of {count(height)} rows")
    if addresses.size > 1 and 0 < abs(int(addresses[1]) - int(addresses[0])) < 8 * count(width):
        raise ValueError(f"the rows of {name} are too close to hold {count(width)} float64 values")
    return addresses


def parameters(values: Any) -> tuple[NDArray[np.float64], int]:
    array = np.ascontiguousarray(values, np.float64)
    return array, array.size
