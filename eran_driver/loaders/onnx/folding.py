"""Arithmetic on constants alone.

A result has the value that a runtime gives it, and an error that reaches the exact one. Integers
and truth values, from which shapes are computed, are taken from the runtime's values as they are.
"""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx.node import Fixed, Node

_ALLOWANCE = 2.0**-46
"""For the float64 arithmetic, and the elementary functions, that measure an error."""


def _divide(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _chain(step: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *arrays: functools.reduce(step, arrays)


_MONOTONE: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Pow": lambda base, power: np.power(base, power).astype(base.dtype),
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Exp": np.exp,
    "Log": np.log,
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Erf": lambda x: np.vectorize(math.erf, otypes=[x.dtype])(x),
    "Tanh": np.tanh,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}
"""Monotone in each operand while none changes sign, so the corners of a box give their range."""
_SELECTING: dict[str, Callable[..., Any]] = {
    "Neg": np.negative,
    "Abs": np.abs,
    "Relu": lambda x: np.maximum(x, 0),
    "Max": _chain(np.maximum),
    "Min": _chain(np.minimum),
    "Where": np.where,
}
"""These round nothing."""
_DISCRETE: dict[str, Callable[..., Any]] = {
    "Equal": np.equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Not": np.logical_not,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "Sign": np.sign,
}
ELEMENTWISE = frozenset({*_MONOTONE, *_SELECTING, *_DISCRETE, "Mod"})


def elementwise(node: Node) -> Fixed:
    parts = [node.fixed(place) for place in range(len(node.inputs))]
    arrays = [part.array for part in parts]
    node.reserve(np.broadcast_shapes(*(part.shape for part in parts)))
    name = node.operator
    function = (_MONOTONE | _SELECTING | _DISCRETE).get(name)
    function = function or (np.fmod if node.get("fmod", 0) else np.mod)
    if len(arrays) != getattr(function, "nin", len(arrays)):
        raise Unsupported(f"it has {len(arrays)} inputs")
    with np.errstate(all="ignore"):
        found = np.asarray(function(*arrays))
    if found.dtype.kind != "f":
        return Fixed(found)
    if name in _MONOTONE:
        return Fixed(found, _error(found, function, parts))
    worst = max(part.error for part in parts)
    return Fixed(found, worst if name in _SELECTING else 0.0)


def cast(x: Fixed, kind: np.dtype[Any]) -> Fixed:
    with np.errstate(all="ignore"):
        found = x.array.astype(kind)
        unchanged = np.array_equal(found.astype(x.array.dtype), x.array)
    if kind.kind != "f":
        return Fixed(found)
    return Fixed(found, x.error if unchanged else _error(found, np.positive, [x]))


def _error(found: Any, function: Callable[..., Any], parts: Sequence[Fixed]) -> float:
    if not all(part.error < 0.5 for part in parts):
        return math.inf
    try:
        with np.errstate(all="raise"):
            ends = []
            for part in parts:
                wide, reach = part.array.astype(np.float64), part.error + _ALLOWANCE
                ends.append([wide * (1 - reach), wide * (1 + reach)] if part.error else [wide])
            corners = [function(*corner) for corner in itertools.product(*ends)]
    except FloatingPointError:
        return math.inf
    return max(_relative(found, exact, np.abs(exact) * _ALLOWANCE) for exact in corners)


def _relative(found: Any, exact: Any, doubt: Any) -> float:
    """Bounds |truth - found| / |found|, where the truth is within `doubt` of `exact`."""
    with np.errstate(all="ignore"):
        distance = np.abs(exact - found) + doubt
        ratios = np.where(distance == 0, 0.0, distance / np.abs(found))
    worst = float(ratios.max(initial=0.0)) * (1 + _ALLOWANCE)
    return math.inf if math.isnan(worst) else worst


def summing(function: Callable[..., Any], *parts: Fixed) -> Fixed:
    """A sum, a mean, a norm or a matrix product, whose error follows the magnitudes summed."""
    kind = parts[0].array.dtype
    if kind.kind != "f":
        return Fixed(np.asarray(function(*(part.array for part in parts))).astype(kind))
    wide = [part.array.astype(np.float64) for part in parts]
    with np.errstate(all="raise"):
        exact, magnitudes = function(*wide), function(*map(np.abs, wide))
    inherited = math.prod(1 + part.error + _ALLOWANCE for part in parts) - 1
    terms = parts[0].shape[-1] if len(parts) > 1 else parts[0].array.size
    found = np.asarray(exact).astype(kind)
    doubt = magnitudes * (inherited + terms * 2.0**-51)
    return Fixed(found, _relative(found, exact, doubt))


def steps(node: Node) -> Fixed:
    """Range."""
    start, limit, delta = (node.fixed(place).array.reshape(()) for place in range(3))
    count = max(math.ceil((limit.item() - start.item()) / delta.item()), 0)
    node.reserve([count])
    found = start + np.arange(count, dtype=start.dtype) * delta
    whole = start % 1 == 0 and delta % 1 == 0 and np.abs(found).max(initial=0) < 2**24
    if start.dtype.kind == "f" and not whole:
        raise Unsupported("it counts in steps that are rounded")
    return Fixed(found)
