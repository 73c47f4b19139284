"""Linear expressions. elina_aux.h documents each call."""

import _elina_calls as _c
from _elina_types import *

elina_linexpr0_alloc = _c.bind(
    _c.AUX, "elina_linexpr0_alloc", ElinaLinexpr0Ptr, ElinaLinexprDiscr, "n"
)
elina_linexpr0_free = _c.bind(_c.AUX, "elina_linexpr0_free", None, ElinaLinexpr0Ptr)
elina_linexpr0_size = _c.bind(_c.AUX, "elina_linexpr0_size", c_size_t, ElinaLinexpr0Ptr)
elina_linexpr0_cstref = _c.bind(_c.AUX, "elina_linexpr0_cstref", ElinaCoeffPtr, ElinaLinexpr0Ptr)
elina_linexpr0_coeffref = _c.bind(
    _c.AUX, "elina_linexpr0_coeffref", ElinaCoeffPtr, ElinaLinexpr0Ptr, "u"
)
elina_linexpr0_set_cst_scalar_double = _c.bind(
    _c.AUX, "elina_linexpr0_set_cst_scalar_double", None, ElinaLinexpr0Ptr, "d"
)
elina_linexpr0_set_cst_interval_double = _c.bind(
    _c.AUX, "elina_linexpr0_set_cst_interval_double", None, ElinaLinexpr0Ptr, "dd"
)
elina_linexpr0_set_coeff_scalar_double = _c.bind(
    _c.AUX, "elina_linexpr0_set_coeff_scalar_double", c_bool, ElinaLinexpr0Ptr, "ud"
)
elina_linexpr0_set_coeff_interval_double = _c.bind(
    _c.AUX, "elina_linexpr0_set_coeff_interval_double", c_bool, ElinaLinexpr0Ptr, "udd"
)
elina_linexpr0_fprint = _c.bind(
    _c.AUX, "elina_linexpr0_fprint", None, c_void_p, ElinaLinexpr0Ptr, POINTER(c_char_p)
)
elina_linexpr0_print = _c.bind(
    _c.AUX, "elina_linexpr0_print", None, ElinaLinexpr0Ptr, POINTER(c_char_p)
)
elina_linexpr0_array_alloc = _c.bind(_c.AUX, "elina_linexpr0_array_alloc", ElinaLinexpr0Array, "n")
elina_linexpr0_array_free = _c.bind(
    _c.AUX, "elina_linexpr0_array_free", None, ElinaLinexpr0Array, "n"
)
