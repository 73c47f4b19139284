"""DeepPoly, one layer at a time. fppoly.h documents each call.

Arrays of numbers are numpy float64; `weights` is a numpy uintp array of row addresses.
"""

from typing import Any

import _elina_calls as _c
import numpy as np  # noqa: F401 (callers get it by star import)
from _elina_types import *
from _fppoly_layers import *

fppoly_api = _c.FPPOLY


@_c.guarded
def fppoly_manager_alloc() -> Any:
    call = _c.bind(_c.FPPOLY, "fppoly_manager_alloc", ElinaManagerPtr, "")
    return call()


@_c.guarded
def fppoly_from_network_input(
    man: Any, intdim: int, realdim: int, inf_array: Any, sup_array: Any
) -> Any:
    total = _c.count(intdim) + _c.count(realdim)
    call = _c.bind(_c.FPPOLY, "fppoly_from_network_input", ElinaAbstract0Ptr, "mnnaa")
    return call(
        man,
        intdim,
        realdim,
        _c.doubles(inf_array, "inf_array", total),
        _c.doubles(sup_array, "sup_array", total),
    )


@_c.guarded
def fppoly_set_network_input_box(
    man: Any, element: Any, intdim: int, realdim: int, inf_array: Any, sup_array: Any
) -> None:
    total = _c.count(intdim) + _c.count(realdim)
    call = _c.bind(_c.FPPOLY, "fppoly_set_network_input_box", None, "mennaa")
    call(
        man,
        element,
        intdim,
        realdim,
        _c.doubles(inf_array, "inf_array", total),
        _c.doubles(sup_array, "sup_array", total),
    )


@_c.guarded
def fppoly_from_network_input_poly(
    man: Any,
    intdim: int,
    realdim: int,
    inf_array: Any,
    sup_array: Any,
    lexpr_weights: Any,
    lexpr_cst: Any,
    lexpr_dim: Any,
    uexpr_weights: Any,
    uexpr_cst: Any,
    uexpr_dim: Any,
    expr_size: int,
    spatial_indices: Any,
    spatial_neighbors: Any,
    spatial_size: int,
    spatial_gamma: float,
) -> Any:
    total = _c.count(intdim) + _c.count(realdim)
    call = _c.bind(
        _c.FPPOLY, "fppoly_from_network_input_poly", ElinaAbstract0Ptr, "mnnaaaaaaaanaand"
    )
    return call(
        man,
        intdim,
        realdim,
        _c.doubles(inf_array, "inf_array", total),
        _c.doubles(sup_array, "sup_array", total),
        _c.doubles(lexpr_weights, "lexpr_weights", total, expr_size),
        _c.doubles(lexpr_cst, "lexpr_cst", total),
        _c.sizes(lexpr_dim, "lexpr_dim", total, expr_size),
        _c.doubles(uexpr_weights, "uexpr_weights", total, expr_size),
        _c.doubles(uexpr_cst, "uexpr_cst", total),
        _c.sizes(uexpr_dim, "uexpr_dim", total, expr_size),
        expr_size,
        _c.sizes(spatial_indices, "spatial_indices", spatial_size),
        _c.sizes(spatial_neighbors, "spatial_neighbors", spatial_size),
        spatial_size,
        spatial_gamma,
    )


@_c.guarded
def handle_sign_layer(
    man: Any, element: Any, num_neurons: int, predecessors: Any, num_predecessors: int
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_sign_layer", None, "menan")
    call(man, element, num_neurons, *_c.sources(predecessors, num_predecessors))


@_c.guarded
def handle_parabola_layer(
    man: Any, element: Any, num_neurons: int, predecessors: Any, num_predecessors: int
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_parabola_layer", None, "menan")
    call(man, element, num_neurons, *_c.sources(predecessors, num_predecessors))


@_c.guarded
def handle_log_layer(
    man: Any, element: Any, num_neurons: int, predecessors: Any, num_predecessors: int
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_log_layer", None, "menan")
    call(man, element, num_neurons, *_c.sources(predecessors, num_predecessors))


@_c.guarded
def handle_relu_layer(
    man: Any,
    element: Any,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    use_default_heuristics: bool,
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_relu_layer", None, "menanb")
    call(
        man,
        element,
        num_neurons,
        *_c.sources(predecessors, num_predecessors),
        use_default_heuristics,
    )


@_c.guarded
def handle_round_layer(
    man: Any,
    element: Any,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    use_default_heuristics: bool,
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_round_layer", None, "menanb")
    call(
        man,
        element,
        num_neurons,
        *_c.sources(predecessors, num_predecessors),
        use_default_heuristics,
    )


@_c.guarded
def handle_sigmoid_layer(
    man: Any,
    element: Any,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    use_default_heuristic: bool,
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_sigmoid_layer", None, "menanb")
    call(
        man,
        element,
        num_neurons,
        *_c.sources(predecessors, num_predecessors),
        use_default_heuristic,
    )


@_c.guarded
def handle_tanh_layer(
    man: Any,
    element: Any,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    use_default_heuristic: bool,
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_tanh_layer", None, "menanb")
    call(
        man,
        element,
        num_neurons,
        *_c.sources(predecessors, num_predecessors),
        use_default_heuristic,
    )


@_c.guarded
def handle_elu_layer(
    man: Any,
    element: Any,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    use_default_heuristic: bool,
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_elu_layer", None, "menanb")
    call(
        man,
        element,
        num_neurons,
        *_c.sources(predecessors, num_predecessors),
        use_default_heuristic,
    )


@_c.guarded
def handle_leakyrelu_layer(
    man: Any,
    element: Any,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    alpha: float,
    use_default_heuristics: bool,
) -> None:
    sources = _c.sources(predecessors, num_predecessors)
    call = _c.bind(_c.FPPOLY, "handle_leakyrelu_layer", None, "menandb")
    call(man, element, num_neurons, *sources, alpha, use_default_heuristics)


@_c.guarded
def handle_elu_alpha_layer(
    man: Any,
    element: Any,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    alpha: float,
    use_default_heuristic: bool = True,
) -> None:
    sources = _c.sources(predecessors, num_predecessors)
    call = _c.bind(_c.FPPOLY, "handle_elu_alpha_layer", None, "menandb")
    call(man, element, num_neurons, *sources, alpha, use_default_heuristic)


@_c.guarded
def handle_clip_layer(
    man: Any,
    element: Any,
    min_input: float,
    max_input: float,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    use_default_heuristics: bool,
) -> None:
    sources = _c.sources(predecessors, num_predecessors)
    call = _c.bind(_c.FPPOLY, "handle_clip_layer", None, "meddnanb")
    call(man, element, min_input, max_input, num_neurons, *sources, use_default_heuristics)


@_c.guarded
def handle_activation_layer(
    man: Any,
    element: Any,
    num_neurons: int,
    predecessors: Any,
    num_predecessors: int,
    name: str,
    parameters: Any = (),
    use_default_heuristic: bool = True,
) -> None:
    sources, values = _c.sources(predecessors, num_predecessors), _c.parameters(parameters)
    call = _c.bind(_c.FPPOLY, "handle_activation_layer", None, "menansanb")
    call(man, element, num_neurons, *sources, name.encode(), *values, use_default_heuristic)


@_c.guarded
def is_greater(man: Any, element: Any, y: int, x: int, use_area_heuristic: bool = True) -> bool:
    call = _c.bind(_c.FPPOLY, "is_greater", c_bool, "meuu")
    return bool(call(man, element, y, x))


@_c.guarded
def get_num_neurons_in_layer(man: Any, element: Any, layerno: int) -> int:
    call = _c.bind(_c.FPPOLY, "get_num_neurons_in_layer", c_size_t, "men")
    return int(call(man, element, layerno))


@_c.guarded
def box_for_layer(man: Any, element: Any, layerno: int) -> Any:
    call = _c.bind(_c.FPPOLY, "box_for_layer", ElinaIntervalArray, "men")
    return call(man, element, layerno)


@_c.guarded
def box_for_neuron(man: Any, element: Any, layerno: int, neuron_no: int) -> Any:
    call = _c.bind(_c.FPPOLY, "box_for_neuron", ElinaIntervalPtr, "menn")
    return call(man, element, layerno, neuron_no)


@_c.guarded
def get_upper_bound_for_linexpr0(
    man: Any, element: Any, linexpr0: Any, size: int, layerno: int
) -> Any:
    call = _c.bind(
        _c.FPPOLY, "get_upper_bound_for_linexpr0", POINTER(c_double), "me", ElinaLinexpr0Array, "nn"
    )
    return call(man, element, linexpr0, size, layerno)


@_c.guarded
def backsubstituted_expr_for_layer(man: Any, element: Any, layerno: int, is_lower: bool) -> Any:
    call = _c.bind(_c.FPPOLY, "backsubstituted_expr_for_layer", ElinaLinexpr0Array, "menb")
    return call(man, element, layerno, is_lower)


@_c.guarded
def get_lexpr_for_output_neuron(man: Any, element: Any, i: int) -> Any:
    call = _c.bind(_c.FPPOLY, "get_lexpr_for_output_neuron", ElinaLinexpr0Ptr, "men")
    return call(man, element, i)


@_c.guarded
def get_uexpr_for_output_neuron(man: Any, element: Any, i: int) -> Any:
    call = _c.bind(_c.FPPOLY, "get_uexpr_for_output_neuron", ElinaLinexpr0Ptr, "men")
    return call(man, element, i)


@_c.guarded
def get_output_lexpr_defined_over_previous_layers(man: Any, element: Any, i: int, prev: int) -> Any:
    call = _c.bind(
        _c.FPPOLY, "get_output_lexpr_defined_over_previous_layers", ElinaLinexpr0Ptr, "meii"
    )
    return call(man, element, i, prev)


@_c.guarded
def get_output_uexpr_defined_over_previous_layers(man: Any, element: Any, i: int, prev: int) -> Any:
    call = _c.bind(
        _c.FPPOLY, "get_output_uexpr_defined_over_previous_layers", ElinaLinexpr0Ptr, "meii"
    )
    return call(man, element, i, prev)


@_c.guarded
def update_bounds_for_neuron(
    man: Any, element: Any, layerno: int, neuron_no: int, lb: float, ub: float
) -> None:
    call = _c.bind(_c.FPPOLY, "update_bounds_for_neuron", None, "menndd")
    call(man, element, layerno, neuron_no, lb, ub)


@_c.guarded
def update_activation_lower_bound_for_neuron(
    man: Any, element: Any, layerno: int, neuron_no: int, coeff: Any, dim: Any, size: int
) -> None:
    line = _c.doubles(coeff, "coeff", _c.count(size) + 1), _c.sizes(dim, "dim", size)
    call = _c.bind(_c.FPPOLY, "update_activation_lower_bound_for_neuron", None, "mennaan")
    call(man, element, layerno, neuron_no, *line, size)


@_c.guarded
def update_activation_upper_bound_for_neuron(
    man: Any, element: Any, layerno: int, neuron_no: int, coeff: Any, dim: Any, size: int
) -> None:
    line = _c.doubles(coeff, "coeff", _c.count(size) + 1), _c.sizes(dim, "dim", size)
    call = _c.bind(_c.FPPOLY, "update_activation_upper_bound_for_neuron", None, "mennaan")
    call(man, element, layerno, neuron_no, *line, size)


@_c.guarded
def set_activation_neuron_to_zero(man: Any, element: Any, layerno: int, neuron_no: int) -> None:
    call = _c.bind(_c.FPPOLY, "set_activation_neuron_to_zero", None, "menn")
    call(man, element, layerno, neuron_no)


@_c.guarded
def create_lstm_layer(
    man: Any, element: Any, h: int, predecessors: Any, num_predecessors: int
) -> None:
    call = _c.bind(_c.FPPOLY, "create_lstm_layer", None, "menan")
    call(man, element, h, None, 0)


@_c.guarded
def handle_lstm_layer(
    man: Any,
    element: Any,
    weights: Any,
    bias: Any,
    d: int,
    h: int,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_lstm_layer", None, "meaannan")
    call(man, element, None, None, d, h, None, 0)


@_c.guarded
def free_non_lstm_layer_expr(man: Any, element: Any, layerno: int) -> None:
    call = _c.bind(_c.FPPOLY, "free_non_lstm_layer_expr", None, "men")
    call(man, element, layerno)
