"""Intervals. elina_aux.h documents each call."""

import _elina_calls as _c
from _elina_types import *

elina_interval_alloc = _c.bind(_c.AUX, "elina_interval_alloc", ElinaIntervalPtr)
elina_interval_free = _c.bind(_c.AUX, "elina_interval_free", None, ElinaIntervalPtr)
elina_interval_set_double = _c.bind(
    _c.AUX, "elina_interval_set_double", None, ElinaIntervalPtr, "dd"
)
elina_interval_set_top = _c.bind(_c.AUX, "elina_interval_set_top", None, ElinaIntervalPtr)
elina_interval_is_top = _c.bind(_c.AUX, "elina_interval_is_top", c_bool, ElinaIntervalPtr)
elina_interval_is_bottom = _c.bind(_c.AUX, "elina_interval_is_bottom", c_bool, ElinaIntervalPtr)
elina_interval_fprint = _c.bind(_c.AUX, "elina_interval_fprint", None, c_void_p, ElinaIntervalPtr)
elina_interval_array_alloc = _c.bind(_c.AUX, "elina_interval_array_alloc", ElinaIntervalArray, "n")
elina_interval_array_free = _c.bind(
    _c.AUX, "elina_interval_array_free", None, ElinaIntervalArray, "n"
)
