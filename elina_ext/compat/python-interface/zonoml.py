"""DeepZ on a flat vector of dimensions. zonoml.h documents each call.

Arrays of numbers are numpy float64; `weights` is a numpy uintp array of row addresses.
"""

from typing import Any

import _elina_calls as _c
import numpy as np  # noqa: F401 (callers get it by star import)
from _elina_types import *

zonoml_api = _c.ZONOML


@_c.guarded
def zonoml_manager_alloc() -> Any:
    call = _c.bind(_c.ZONOML, "zonoml_manager_alloc", ElinaManagerPtr, "")
    return call()


@_c.guarded
def zonotope_from_network_input(
    man: Any, intdim: int, realdim: int, inf_array: Any, sup_array: Any
) -> Any:
    total = _c.count(intdim) + _c.count(realdim)
    call = _c.bind(_c.ZONOML, "zonotope_from_network_input", ElinaAbstract0Ptr, "mnnaa")
    return call(
        man,
        intdim,
        realdim,
        _c.doubles(inf_array, "inf_array", total),
        _c.doubles(sup_array, "sup_array", total),
    )


@_c.guarded
def elina_abstract0_from_zonotope(
    man: Any, intdim: int, realdim: int, num_error_terms: int, zonotope: Any
) -> Any:
    total = _c.count(intdim) + _c.count(realdim)
    addresses = _c.rows(zonotope, "zonotope", total, num_error_terms)
    call = _c.bind(_c.ZONOML, "elina_abstract0_from_zonotope", ElinaAbstract0Ptr, "mnnna")
    return call(man, intdim, realdim, num_error_terms, addresses)


@_c.guarded
def ffn_matmult_zono(
    man: Any,
    destructive: bool,
    element: Any,
    start_offset: int,
    weights: Any,
    bias: Any,
    num_var: int,
    expr_offset: int,
    expr_size: int,
) -> Any:
    arrays = _c.rows(weights, "weights", num_var, expr_size), _c.doubles(bias, "bias", num_var)
    call = _c.bind(_c.ZONOML, "ffn_matmult_zono", ElinaAbstract0Ptr, "mbeuaannn")
    return call(man, destructive, element, start_offset, *arrays, num_var, expr_offset, expr_size)


@_c.guarded
def ffn_matmult_without_bias_zono(
    man: Any,
    destructive: bool,
    element: Any,
    start_offset: int,
    weights: Any,
    num_var: int,
    expr_offset: int,
    expr_size: int,
) -> Any:
    addresses = _c.rows(weights, "weights", num_var, expr_size)
    call = _c.bind(_c.ZONOML, "ffn_matmult_without_bias_zono", ElinaAbstract0Ptr, "mbeuannn")
    return call(man, destructive, element, start_offset, addresses, num_var, expr_offset, expr_size)


@_c.guarded
def ffn_add_bias_zono(
    man: Any, destructive: bool, element: Any, start_offset: int, bias: Any, num_var: int
) -> Any:
    values = _c.doubles(bias, "bias", num_var)
    call = _c.bind(_c.ZONOML, "ffn_add_bias_zono", ElinaAbstract0Ptr, "mbeuan")
    return call(man, destructive, element, start_offset, values, num_var)


@_c.guarded
def ffn_mul_bias_zono(
    man: Any, destructive: bool, element: Any, start_offset: int, bias: Any, num_var: int
) -> Any:
    values = _c.doubles(bias, "bias", num_var)
    call = _c.bind(_c.ZONOML, "ffn_mul_bias_zono", ElinaAbstract0Ptr, "mbeuan")
    return call(man, destructive, element, start_offset, values, num_var)


@_c.guarded
def ffn_sub_bias_zono(
    man: Any,
    destructive: bool,
    element: Any,
    start_offset: int,
    bias: Any,
    is_minuend: bool,
    num_var: int,
) -> Any:
    values = _c.doubles(bias, "bias", num_var)
    call = _c.bind(_c.ZONOML, "ffn_sub_bias_zono", ElinaAbstract0Ptr, "mbeuabn")
    return call(man, destructive, element, start_offset, values, is_minuend, num_var)


@_c.guarded
def conv_matmult_zono(
    man: Any,
    destructive: bool,
    element: Any,
    start_offset: int,
    filter_weights: Any,
    filter_bias: Any,
    input_size: Any,
    expr_offset: int,
    filter_size: Any,
    num_filters: int,
    strides: Any,
    output_size: Any,
    pad_top: int,
    pad_left: int,
    has_bias: bool,
) -> Any:
    image, window = _c.sizes(input_size, "input_size", 3), _c.sizes(filter_size, "filter_size", 2)
    filters = _c.doubles(filter_weights, "filter_weights", *window, image[2], num_filters)
    bias = _c.doubles(filter_bias, "filter_bias", num_filters) if has_bias else None
    steps = _c.sizes(strides, "strides", 2), _c.sizes(output_size, "output_size", 3)
    rest = window, num_filters, *steps, pad_top, pad_left, has_bias
    call = _c.bind(_c.ZONOML, "conv_matmult_zono", ElinaAbstract0Ptr, "mbeuaaananaannb")
    return call(man, destructive, element, start_offset, filters, bias, image, expr_offset, *rest)


@_c.guarded
def pool_zono(
    man: Any,
    destructive: bool,
    elem: Any,
    pool_size: Any,
    input_size: Any,
    src_offset: int,
    strides: Any,
    dimensionality: int,
    dst_offset: int,
    pad_top: int,
    pad_left: int,
    pad_bottom: int,
    pad_right: int,
    output_shape: Any,
    is_maxpool: bool,
) -> Any:
    shapes = _c.sizes(pool_size, "pool_size", 3), _c.sizes(input_size, "input_size", 3)
    steps, output = _c.sizes(strides, "strides", 2), _c.sizes(output_shape, "output_shape", 3)
    rest = dimensionality, dst_offset, pad_top, pad_left, output, is_maxpool
    call = _c.bind(_c.ZONOML, "pool_zono", ElinaAbstract0Ptr, "mbeaanannnnab")
    return call(man, destructive, elem, *shapes, src_offset, steps, *rest)


@_c.guarded
def zono_add(man: Any, element: Any, dst_offset: int, src_offset: int, num_var: int) -> None:
    call = _c.bind(_c.ZONOML, "zono_add", None, "mennn")
    call(man, element, dst_offset, src_offset, num_var)


@_c.guarded
def zono_copy_section(
    man: Any, element: Any, dst_offset: int, src_offset: int, num_var: int
) -> None:
    call = _c.bind(_c.ZONOML, "zono_copy_section", None, "mennn")
    call(man, element, dst_offset, src_offset, num_var)


@_c.guarded
def handle_gather_layer(man: Any, destructive: bool, element: Any, indexes: Any) -> Any:
    dimension = _c.bind(_c.AUX, "elina_abstract0_dimension", ElinaDimension, "me")(man, element)
    call = _c.bind(_c.ZONOML, "handle_gather_layer", ElinaAbstract0Ptr, "mbea")
    return call(man, destructive, element, _c.sizes(indexes, "indexes", dimension.realdim))


@_c.guarded
def relu_zono_layerwise(
    man: Any,
    destructive: bool,
    elem: Any,
    start_offset: int,
    num_dim: int,
    create_new_noise_symbol: bool,
) -> Any:
    call = _c.bind(_c.ZONOML, "relu_zono_layerwise", ElinaAbstract0Ptr, "mbeuub")
    return call(man, destructive, elem, start_offset, num_dim, create_new_noise_symbol)


@_c.guarded
def sigmoid_zono_layerwise(
    man: Any, destructive: bool, elem: Any, start_offset: int, num_dim: int
) -> Any:
    call = _c.bind(_c.ZONOML, "sigmoid_zono_layerwise", ElinaAbstract0Ptr, "mbeuu")
    return call(man, destructive, elem, start_offset, num_dim)


@_c.guarded
def tanh_zono_layerwise(
    man: Any, destructive: bool, elem: Any, start_offset: int, num_dim: int
) -> Any:
    call = _c.bind(_c.ZONOML, "tanh_zono_layerwise", ElinaAbstract0Ptr, "mbeuu")
    return call(man, destructive, elem, start_offset, num_dim)


@_c.guarded
def elu_zono_layerwise(
    man: Any, destructive: bool, elem: Any, start_offset: int, num_dim: int, alpha: float = 1.0
) -> Any:
    call = _c.bind(_c.ZONOML, "elu_zono_layerwise", ElinaAbstract0Ptr, "mbeuud")
    return call(man, destructive, elem, start_offset, num_dim, alpha)


@_c.guarded
def activation_zono_layerwise(
    man: Any,
    destructive: bool,
    elem: Any,
    start_offset: int,
    num_dim: int,
    name: str,
    parameters: Any = (),
) -> Any:
    values = _c.parameters(parameters)
    call = _c.bind(_c.ZONOML, "activation_zono_layerwise", ElinaAbstract0Ptr, "mbeuusan")
    return call(man, destructive, elem, start_offset, num_dim, name.encode(), *values)


@_c.guarded
def relu_zono(man: Any, destructive: bool, elem: Any, x: int) -> Any:
    call = _c.bind(_c.ZONOML, "relu_zono", ElinaAbstract0Ptr, "mbeu")
    return call(man, destructive, elem, x)


@_c.guarded
def sigmoid_zono(man: Any, destructive: bool, elem: Any, x: int) -> Any:
    call = _c.bind(_c.ZONOML, "sigmoid_zono", ElinaAbstract0Ptr, "mbeu")
    return call(man, destructive, elem, x)


@_c.guarded
def tanh_zono(man: Any, destructive: bool, elem: Any, x: int) -> Any:
    call = _c.bind(_c.ZONOML, "tanh_zono", ElinaAbstract0Ptr, "mbeu")
    return call(man, destructive, elem, x)


@_c.guarded
def relu_zono_refined(
    man: Any, destructive: bool, elem: Any, x: int, new_inf: float, new_sup: float
) -> Any:
    call = _c.bind(_c.ZONOML, "relu_zono_refined", ElinaAbstract0Ptr, "mbeudd")
    return call(man, destructive, elem, x, new_inf, new_sup)


@_c.guarded
def maxpool_zono_refined(
    man: Any, destructive: bool, elem: Any, x: int, new_inf: float, new_sup: float
) -> Any:
    call = _c.bind(_c.ZONOML, "maxpool_zono_refined", ElinaAbstract0Ptr, "mbeudd")
    return call(man, destructive, elem, x, new_inf, new_sup)


@_c.guarded
def is_greater_zono(man: Any, element: Any, y: int, x: int) -> bool:
    call = _c.bind(_c.ZONOML, "is_greater", c_bool, "meuu")
    return bool(call(man, element, y, x))


@_c.guarded
def affine_form_is_box(man: Any, element: Any, x: int) -> bool:
    call = _c.bind(_c.ZONOML, "affine_form_is_box", c_bool, "meu")
    return bool(call(man, element, x))


@_c.guarded
def get_interval_width_var_zono(man: Any, element: Any, i: int) -> float:
    call = _c.bind(_c.ZONOML, "get_interval_width_var_zono", c_double, "men")
    return float(call(man, element, i))


@_c.guarded
def get_affine_form_for_dim(man: Any, element: Any, dim: int) -> Any:
    call = _c.bind(_c.ZONOML, "get_affine_form_for_dim", POINTER(c_double), "men")
    return call(man, element, dim)
