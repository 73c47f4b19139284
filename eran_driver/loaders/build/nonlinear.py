"""Activations, and the greater or lesser of two values."""

from math import inf
from typing import Any

import numpy as np

from elina_ext import graph
from elina_ext.activations import Function
from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.elementwise import blurred, concat, multiply, negate
from eran_driver.loaders.build.layers import reduce_max
from eran_driver.loaders.build.rounding import Constant, Rounded, rounded
from eran_driver.loaders.build.tensor import Order, Tensor, packed
from eran_driver.loaders.cells import TINY, UNIT
from eran_driver.loaders.limits import Unsupported

NO_BOUND = graph.Spelling(0, 0, inf, 0)


def activation(
    x: Tensor, name: str, *parameters: Any, spelling: graph.Spelling | None = None
) -> Tensor:
    """The engine's activation of that name. A parameter may be an array that broadcasts to x."""
    x = packed(x)
    columns = [Order(x.index, x.grid).flat(np.asarray(value, np.float64)) for value in parameters]
    # Each parameter's range is an interval, so the engine need only see the extremes.
    for extreme in (np.min, np.max):
        values = [float(extreme(column)) for column in columns]
        try:
            Function(name, values).estimate(0.0)
        except ValueError:
            raise Unsupported(f"{name} cannot be analysed with the parameters {values}") from None
    if spelling is None and name != "Clip" and any(map(_flushable, parameters)):
        spelling = NO_BOUND
    if all((column == column[0]).all() for column in columns):
        shared = tuple(float(column[0]) for column in columns)
        node = graph.Activation(x.source, name, shared, spelling)
    else:
        node = graph.Activation(x.source, name, np.stack(columns, axis=1), spelling)
    return Tensor(x.draft, x.draft.append(node, x.grid), x.index)


def _flushable(values: Any) -> bool:
    sizes = np.abs(np.asarray(values, np.float64))
    return bool(((sizes > 0) & (sizes < TINY)).any())


def clip(x: Tensor, low: Constant, high: Constant) -> Tensor:
    """min(max(x, low), high). An end that is off moves the result by no more than that."""
    ends = rounding.selected(np.minimum, low, high), high
    values = [end.values if isinstance(end, Rounded) else end for end in ends]
    if np.all(values[1] == inf) and not np.any(values[0]):
        x = activation(x, "Relu")
    elif not (np.all(values[0] == -inf) and np.all(values[1] == inf)):
        x = activation(x, "Clip", *values)
    inexact = [end for end in ends if isinstance(end, Rounded)]
    if not inexact:
        return x
    slack = np.maximum(inexact[0].distances(), inexact[-1].distances())
    return blurred(x, slack, inexact[0].drift)


def leaky_relu(x: Tensor, slopes: Constant) -> Tensor:
    """Where a slope acts at all it is a factor, so its error is a relative one of the result."""
    values = slopes.values if isinstance(slopes, Rounded) else np.asarray(slopes)
    drift = slopes.drift if isinstance(slopes, Rounded) else None
    spelling = None
    if drift is not None or _flushable(values):
        stray = TINY + (0.0 if drift is None else float(drift.max(initial=0.0)))
        relative = stray + 4 * UNIT * (float(np.abs(values).max(initial=0.0)) + stray)
        spelling = graph.Spelling(-inf, inf, 0, relative) if relative < inf else NO_BOUND
    x = activation(x, "LeakyRelu", values, spelling=spelling)
    error = rounded(slopes).error
    return multiply(x, Rounded(np.ones(()), error)) if error else x


def maximum(a: Tensor, b: Tensor) -> Tensor:
    shape = np.broadcast_shapes(a.shape, b.shape)
    pair = concat([part.broadcast_to(shape)[..., None] for part in (a, b)], -1)
    return reduce_max(pair, [-1])


def minimum(a: Tensor, b: Tensor) -> Tensor:
    return negate(maximum(negate(a), negate(b)))
