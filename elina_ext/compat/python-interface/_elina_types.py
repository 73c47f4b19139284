"""The structs and enums of elina_aux.h, as ctypes sees them.

ELINA's callers rely on star imports for these and for ctypes itself, so there is no `__all__`.
"""

import ctypes as ctypes
from ctypes import *
from enum import IntEnum


class CtypesEnum(IntEnum):
    @classmethod
    def from_param(cls, member: int) -> int:
        return cls(member).value


class ElinaScalarDiscr(CtypesEnum):
    ELINA_SCALAR_DOUBLE = 0
    ELINA_SCALAR_MPQ = 1
    ELINA_SCALAR_MPFR = 2


class ElinaCoeffDiscr(CtypesEnum):
    ELINA_COEFF_SCALAR = 0
    ELINA_COEFF_INTERVAL = 1


class ElinaLinexprDiscr(CtypesEnum):
    ELINA_LINEXPR_DENSE = 0
    ELINA_LINEXPR_SPARSE = 1


ElinaDim = c_uint
ElinaDimPtr = POINTER(ElinaDim)
ELINA_DIM_MAX = ElinaDim(-1)


class ElinaScalarUnion(Union):
    _fields_ = (("dbl", c_double), ("mpq_ptr", c_void_p), ("mpfr_ptr", c_void_p))


class ElinaScalar(Structure):
    _fields_ = (("discr", c_uint), ("val", ElinaScalarUnion))


ElinaScalarPtr = POINTER(ElinaScalar)


class ElinaInterval(Structure):
    _fields_ = (("inf", ElinaScalarPtr), ("sup", ElinaScalarPtr))


ElinaIntervalPtr = POINTER(ElinaInterval)
ElinaIntervalArray = POINTER(ElinaIntervalPtr)


class ElinaCoeffUnion(Union):
    _fields_ = (("scalar", ElinaScalarPtr), ("interval", ElinaIntervalPtr))


class ElinaCoeff(Structure):
    _fields_ = (("discr", c_uint), ("val", ElinaCoeffUnion))


ElinaCoeffPtr = POINTER(ElinaCoeff)


class ElinaLinterm(Structure):
    _fields_ = (("dim", ElinaDim), ("coeff", ElinaCoeff))


ElinaLintermPtr = POINTER(ElinaLinterm)


class ElinaLinexprUnion(Union):
    _fields_ = (("coeff", ElinaCoeffPtr), ("linterm", ElinaLintermPtr))


class ElinaLinexpr0(Structure):
    _fields_ = (
        ("cst", ElinaCoeff),
        ("discr", c_uint),
        ("size", c_size_t),
        ("p", ElinaLinexprUnion),
    )


ElinaLinexpr0Ptr = POINTER(ElinaLinexpr0)
ElinaLinexpr0Array = POINTER(ElinaLinexpr0Ptr)


class ElinaDimension(Structure):
    _fields_ = (("intdim", c_size_t), ("realdim", c_size_t))


class ElinaDimchange(Structure):
    _fields_ = (("dim", ElinaDimPtr), ("intdim", c_size_t), ("realdim", c_size_t))


ElinaDimchangePtr = POINTER(ElinaDimchange)


class ElinaManager(Structure):
    """Opaque."""


ElinaManagerPtr = POINTER(ElinaManager)


class ElinaAbstract0(Structure):
    _fields_ = (("value", c_void_p), ("man", ElinaManagerPtr))


ElinaAbstract0Ptr = POINTER(ElinaAbstract0)


class ElinaError(ValueError):
    """A library refused a call."""


libc = CDLL(None)
cstdout = c_void_p.in_dll(libc, "stdout")
