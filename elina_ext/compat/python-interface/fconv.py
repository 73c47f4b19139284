"""Linear constraints that tie a few neurons' inputs to their outputs. fconv.h documents them."""

import functools as _functools
from typing import Any

import _elina_calls as _c
import numpy as np
from _elina_types import *

fconv_api = _c.FCONV


class MatDouble_c(Structure):
    _fields_ = (("rows", c_int), ("cols", c_int), ("data", POINTER(c_double)))


class MatInt_c(Structure):
    _fields_ = (("rows", c_int), ("cols", c_int), ("data", POINTER(c_int)))


def _take(matrix: Structure, release: str) -> Any:
    copy = np.ctypeslib.as_array(matrix.data, (matrix.rows, matrix.cols)).copy()
    _c.bind(_c.FCONV, release, None, type(matrix))(matrix)
    return copy


def _relax(name: str, inp_hrep: Any) -> Any:
    rows = np.ascontiguousarray(inp_hrep, np.float64)
    if rows.ndim != 2:
        raise ValueError(f"{name} takes a matrix, not an array of shape {rows.shape}")
    matrix = MatDouble_c(*rows.shape, rows.ctypes.data_as(POINTER(c_double)))
    return _take(_c.bind(_c.FCONV, name, MatDouble_c, MatDouble_c)(matrix), "free_MatDouble")


def fkrelu(inp_hrep: Any) -> Any:
    return _relax("fkrelu", inp_hrep)


def fkpool(inp_hrep: Any) -> Any:
    return _relax("fkpool", inp_hrep)


def fksigm(inp_hrep: Any) -> Any:
    return _relax("fksigm", inp_hrep)


def fktanh(inp_hrep: Any) -> Any:
    return _relax("fktanh", inp_hrep)


def fsigm_orthant(inp_hrep: Any) -> Any:
    return _relax("fsigm_orthant", inp_hrep)


def ftanh_orthant(inp_hrep: Any) -> Any:
    return _relax("ftanh_orthant", inp_hrep)


def krelu_with_cdd(inp_hrep: Any) -> Any:
    return _relax("krelu_with_cdd", inp_hrep)


def kpool_with_cdd(inp_hrep: Any) -> Any:
    return _relax("kpool_with_cdd", inp_hrep)


def ksigm_with_cdd(inp_hrep: Any) -> Any:
    return _relax("ksigm_with_cdd", inp_hrep)


def ktanh_with_cdd(inp_hrep: Any) -> Any:
    return _relax("ktanh_with_cdd", inp_hrep)


@_functools.lru_cache(maxsize=256)
def _cover(n: int, k: int, s: int) -> Any:
    call = _c.bind(_c.FCONV, "generate_sparse_cover", MatInt_c, "iii")
    return _take(call(n, k, s + k if s < 0 else s), "free_MatInt")


def generate_sparse_cover(n: int, k: int, s: int = -2) -> list[list[int]]:
    """The subsets, ordered by their largest member. A negative `s` counts back from `k`."""
    return sorted(_cover(n, k, s).tolist(), key=max)


def generate_sparse_cover_old(n: int, k: int, s: int = -2) -> list[list[int]]:
    """The same subsets, in lexicographic order."""
    return list(_cover(n, k, s).tolist())


def _line(name: str, kinds: str, *arguments: float) -> tuple[float, float]:
    slope, intercept = c_double(), c_double()
    _c.bind(_c.FCONV, name, None, POINTER(c_double), POINTER(c_double), kinds)(
        slope, intercept, *arguments
    )
    return slope.value, intercept.value


def S_curve_chord_bound(lb: float, ub: float, is_sigm: bool) -> tuple[float, float]:
    return _line("S_curve_chord_bound", "ddb", lb, ub, is_sigm)


def S_curve_tang_bound(x: float, is_sigm: bool) -> tuple[float, float]:
    return _line("S_curve_tang_bound", "db", x, is_sigm)
