"""Coefficients. elina_aux.h documents each call."""

import _elina_calls as _c
from _elina_types import *

elina_coeff_alloc = _c.bind(_c.AUX, "elina_coeff_alloc", ElinaCoeffPtr, ElinaCoeffDiscr)
elina_coeff_free = _c.bind(_c.AUX, "elina_coeff_free", None, ElinaCoeffPtr)
elina_coeff_set_scalar_double = _c.bind(
    _c.AUX, "elina_coeff_set_scalar_double", None, ElinaCoeffPtr, "d"
)
elina_coeff_set_interval_double = _c.bind(
    _c.AUX, "elina_coeff_set_interval_double", None, ElinaCoeffPtr, "dd"
)
elina_coeff_fprint = _c.bind(_c.AUX, "elina_coeff_fprint", None, c_void_p, ElinaCoeffPtr)
