"""The calls that are common to the domains. elina_aux.h documents them."""

from typing import Any

import _elina_calls as _c
from _elina_types import *


@_c.guarded
def elina_abstract0_copy(man: Any, a1: Any) -> Any:
    call = _c.bind(_c.AUX, "elina_abstract0_copy", ElinaAbstract0Ptr, "me")
    return call(man, a1)


def elina_abstract0_free(man: Any, a: Any) -> None:
    call = _c.bind(_c.AUX, "elina_abstract0_free", None, "me")
    call(man, a)


@_c.guarded
def elina_abstract0_dimension(man: Any, a: Any) -> Any:
    call = _c.bind(_c.AUX, "elina_abstract0_dimension", ElinaDimension, "me")
    return call(man, a)


@_c.guarded
def elina_abstract0_to_box(man: Any, a: Any) -> Any:
    call = _c.bind(_c.AUX, "elina_abstract0_to_box", ElinaIntervalArray, "me")
    return call(man, a)


@_c.guarded
def elina_abstract0_bound_dimension(man: Any, a: Any, dim: int) -> Any:
    call = _c.bind(_c.AUX, "elina_abstract0_bound_dimension", ElinaIntervalPtr, "meu")
    return call(man, a, dim)


@_c.guarded
def elina_abstract0_bound_linexpr(man: Any, a: Any, linexpr: Any) -> Any:
    call = _c.bind(
        _c.AUX, "elina_abstract0_bound_linexpr", ElinaIntervalPtr, "me", ElinaLinexpr0Ptr
    )
    return call(man, a, linexpr)


@_c.guarded
def elina_abstract0_add_dimensions(
    man: Any, destructive: bool, a1: Any, dimchange: Any, project: bool
) -> Any:
    call = _c.bind(
        _c.AUX, "elina_abstract0_add_dimensions", ElinaAbstract0Ptr, "mbe", ElinaDimchangePtr, "b"
    )
    return call(man, destructive, a1, dimchange, project)


@_c.guarded
def elina_abstract0_remove_dimensions(man: Any, destructive: bool, a1: Any, dimchange: Any) -> Any:
    call = _c.bind(
        _c.AUX, "elina_abstract0_remove_dimensions", ElinaAbstract0Ptr, "mbe", ElinaDimchangePtr
    )
    return call(man, destructive, a1, dimchange)


@_c.guarded
def elina_abstract0_assign_linexpr_array(
    man: Any, destructive: bool, org: Any, tdim: Any, linexpr_array: Any, size: int, dest: Any
) -> Any:
    call = _c.bind(
        _c.AUX,
        "elina_abstract0_assign_linexpr_array",
        ElinaAbstract0Ptr,
        "mbe",
        ElinaDimPtr,
        ElinaLinexpr0Array,
        "ne",
    )
    return call(man, destructive, org, tdim, linexpr_array, size, dest)
