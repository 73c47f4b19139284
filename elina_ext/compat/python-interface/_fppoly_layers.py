"""The part of `fppoly` that appends affine layers and pools."""

from typing import Any

import _elina_calls as _c
from _elina_types import *


@_c.guarded
def handle_fully_connected_layer(
    man: Any,
    element: Any,
    weights: Any,
    bias: Any,
    size: int,
    num_pixels: int,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    addresses = _c.rows(weights, "weights", size, num_pixels)
    shifts = _c.doubles(bias, "bias", size)
    call = _c.bind(_c.FPPOLY, "handle_fully_connected_layer", None, "meaannan")
    call(
        man,
        element,
        addresses,
        shifts,
        size,
        num_pixels,
        *_c.sources(predecessors, num_predecessors),
    )


@_c.guarded
def handle_fully_connected_layer_no_alloc(
    man: Any,
    element: Any,
    weights: Any,
    bias: Any,
    size: int,
    num_pixels: int,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    addresses = _c.rows(weights, "weights", size, num_pixels)
    shifts = _c.doubles(bias, "bias", size)
    call = _c.bind(_c.FPPOLY, "handle_fully_connected_layer_no_alloc", None, "meaannan")
    call(
        man,
        element,
        addresses,
        shifts,
        size,
        num_pixels,
        *_c.sources(predecessors, num_predecessors),
    )


@_c.guarded
def handle_right_multiply_with_matrix(
    man: Any,
    element: Any,
    weights: Any,
    num_weight_rows: int,
    num_weight_cols: int,
    num_out_cols: int,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    addresses = _c.rows(weights, "weights", num_weight_rows, num_weight_cols)
    shape = num_weight_rows, num_weight_cols, num_out_cols
    call = _c.bind(_c.FPPOLY, "handle_right_multiply_with_matrix", None, "meannnan")
    call(man, element, addresses, *shape, *_c.sources(predecessors, num_predecessors))


@_c.guarded
def handle_multiply_row_with_bias(
    man: Any,
    element: Any,
    bias: Any,
    num_rows: int,
    num_cols: int,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    factors = _c.doubles(bias, "bias", num_rows)
    call = _c.bind(_c.FPPOLY, "handle_multiply_row_with_bias", None, "meannan")
    call(man, element, factors, num_rows, num_cols, *_c.sources(predecessors, num_predecessors))


@_c.guarded
def handle_batch_normalization_layer(
    man: Any,
    element: Any,
    weights: Any,
    bias: Any,
    size: int,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    scale, shift = _c.doubles(weights, "weights", size), _c.doubles(bias, "bias", size)
    call = _c.bind(_c.FPPOLY, "handle_batch_normalization_layer", None, "meaanan")
    call(man, element, scale, shift, size, *_c.sources(predecessors, num_predecessors))


@_c.guarded
def handle_sub_layer(
    man: Any,
    element: Any,
    cst: Any,
    is_minuend: bool,
    size: int,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    values = _c.doubles(cst, "cst", size)
    call = _c.bind(_c.FPPOLY, "handle_sub_layer", None, "meabnan")
    call(man, element, values, is_minuend, size, *_c.sources(predecessors, num_predecessors))


@_c.guarded
def handle_mul_layer(
    man: Any, element: Any, cst: Any, size: int, predecessors: Any, num_predecessors: int
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_mul_layer", None, "meanan")
    call(
        man,
        element,
        _c.doubles(cst, "cst", size),
        size,
        *_c.sources(predecessors, num_predecessors),
    )


@_c.guarded
def handle_convolutional_layer(
    man: Any,
    element: Any,
    filter_weights: Any,
    filter_bias: Any,
    input_size: Any,
    filter_size: Any,
    num_filters: int,
    strides: Any,
    output_size: Any,
    pad_top: int,
    pad_left: int,
    pad_bottom: int,
    pad_right: int,
    has_bias: bool,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    image, window = _c.sizes(input_size, "input_size", 3), _c.sizes(filter_size, "filter_size", 2)
    filters = _c.doubles(filter_weights, "filter_weights", *window, image[2], num_filters)
    bias = _c.doubles(filter_bias, "filter_bias", num_filters) if has_bias else None
    steps = _c.sizes(strides, "strides", 2), _c.sizes(output_size, "output_size", 3)
    pads, sources = (
        (pad_top, pad_left, pad_bottom, pad_right),
        _c.sources(predecessors, num_predecessors),
    )
    call = _c.bind(_c.FPPOLY, "handle_convolutional_layer", None, "meaaaanaannnnban")
    call(man, element, filters, bias, image, window, num_filters, *steps, *pads, has_bias, *sources)


@_c.guarded
def handle_padding_layer(
    man: Any,
    element: Any,
    input_size: Any,
    output_size: Any,
    pad_top: int,
    pad_left: int,
    pad_bottom: int,
    pad_right: int,
    predecessors: Any,
    num_predecessors: int,
) -> None:
    shapes = _c.sizes(input_size, "input_size", 3), _c.sizes(output_size, "output_size", 3)
    pads = pad_top, pad_left, pad_bottom, pad_right
    call = _c.bind(_c.FPPOLY, "handle_padding_layer", None, "meaannnnan")
    call(man, element, *shapes, *pads, *_c.sources(predecessors, num_predecessors))


@_c.guarded
def handle_pool_layer(
    man: Any,
    element: Any,
    pool_size: Any,
    input_size: Any,
    strides: Any,
    pad_top: int,
    pad_left: int,
    pad_bottom: int,
    pad_right: int,
    output_size: Any,
    predecessors: Any,
    num_predecessors: int,
    is_maxpool: bool,
) -> int:
    shapes = _c.sizes(pool_size, "pool_size", 3), _c.sizes(input_size, "input_size", 3)
    steps, output = _c.sizes(strides, "strides", 2), _c.sizes(output_size, "output_size", 3)
    pads, sources = (
        (pad_top, pad_left, pad_bottom, pad_right),
        _c.sources(predecessors, num_predecessors),
    )
    call = _c.bind(_c.FPPOLY, "handle_pool_layer", c_size_t, "meaaannnnaanb")
    return int(call(man, element, *shapes, steps, *pads, output, *sources, is_maxpool))


@_c.guarded
def handle_concatenation_layer(
    man: Any, element: Any, predecessors: Any, num_predecessors: int, C: Any
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_concatenation_layer", None, "meana")
    call(
        man,
        element,
        *_c.sources(predecessors, num_predecessors),
        _c.sizes(C, "C", num_predecessors),
    )


@_c.guarded
def handle_tiling_layer(
    man: Any, element: Any, predecessors: Any, num_predecessors: int, repeat: int
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_tiling_layer", None, "meann")
    call(man, element, *_c.sources(predecessors, num_predecessors), repeat)


@_c.guarded
def handle_residual_layer(
    man: Any, element: Any, num_neurons: int, predecessors: Any, num_predecessors: int
) -> None:
    call = _c.bind(_c.FPPOLY, "handle_residual_layer", None, "menan")
    call(man, element, num_neurons, *_c.sources(predecessors, num_predecessors))
