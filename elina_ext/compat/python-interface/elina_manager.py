"""Managers. elina_aux.h documents each call."""

import _elina_calls as _c
from _elina_types import *

elina_manager_free = _c.bind(_c.AUX, "elina_manager_free", None, "m")
elina_auxiliary_api = _c.AUX
