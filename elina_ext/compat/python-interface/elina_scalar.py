"""Scalars, which are always doubles. elina_aux.h documents each call."""

import _elina_calls as _c
from _elina_types import *

elina_scalar_alloc = _c.bind(_c.AUX, "elina_scalar_alloc", ElinaScalarPtr)
elina_scalar_alloc_set_double = _c.bind(
    _c.AUX, "elina_scalar_alloc_set_double", ElinaScalarPtr, "d"
)
elina_scalar_free = _c.bind(_c.AUX, "elina_scalar_free", None, ElinaScalarPtr)
elina_scalar_set_double = _c.bind(_c.AUX, "elina_scalar_set_double", None, ElinaScalarPtr, "d")
elina_scalar_set_infty = _c.bind(_c.AUX, "elina_scalar_set_infty", None, ElinaScalarPtr, c_int)
elina_scalar_infty = _c.bind(_c.AUX, "elina_scalar_infty", c_int, ElinaScalarPtr)
elina_scalar_fprint = _c.bind(_c.AUX, "elina_scalar_fprint", None, c_void_p, ElinaScalarPtr)
