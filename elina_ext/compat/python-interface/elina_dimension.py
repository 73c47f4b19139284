"""Changes of dimension. elina_aux.h documents each call."""

import _elina_calls as _c
from _elina_types import *

elina_dimchange_alloc = _c.bind(_c.AUX, "elina_dimchange_alloc", ElinaDimchangePtr, "nn")
elina_dimchange_free = _c.bind(_c.AUX, "elina_dimchange_free", None, ElinaDimchangePtr)
elina_dimchange_init = _c.bind(_c.AUX, "elina_dimchange_init", None, ElinaDimchangePtr, "nn")
elina_dimchange_clear = _c.bind(_c.AUX, "elina_dimchange_clear", None, ElinaDimchangePtr)
