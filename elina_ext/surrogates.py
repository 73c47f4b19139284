"""Gradients that see past flat parts. `include/elina_ext.h` states the contract of each call."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from elina_ext._call import check, floats, pointer
from elina_ext._engine import ffi, lib
from elina_ext.core import DEFAULTS, Network, Options
from elina_ext.graph import Floats


class Spreads:
    """How far the argument of each activation moves, over points[count, inputs]."""

    def __init__(self, network: Network, points: ArrayLike, options: Options = DEFAULTS) -> None:
        points, made = floats(points, -1, network.inputs), ffi.new("el_spreads **")
        given = len(points), pointer(points)
        check(lib.el_spreads_new(network.handle, options.for_engine(), *given, made))
        self.handle = ffi.gc(made[0], lib.el_spreads_free)
        self._network = network


def surrogate_gradient(
    network: Network,
    points: ArrayLike,
    rows: ArrayLike,
    spreads: Sequence[Spreads],
    softness: ArrayLike,
    options: Options = DEFAULTS,
) -> tuple[Floats, Floats]:
    """As `Network.gradient`, with slopes taken over softness[i] times spreads[i] at points[i]."""
    count = len(spreads)
    points, rows = floats(points, count, network.inputs), floats(rows, count, network.outputs)
    outputs, gradients = np.empty_like(rows), np.empty_like(points)
    handles = ffi.new("el_spreads const *[]", [one.handle for one in spreads])
    arrays = map(pointer, (floats(softness, count), outputs, rows, gradients))
    given = count, pointer(points), handles, *arrays
    check(lib.el_surrogate_gradient(network.handle, options.for_engine(), *given))
    return outputs, gradients
