"""Arithmetic on constants alone, in their own types.

A real result has an error that reaches the exact value, and a drift that reaches any runtime's.
Integers and truth values, from which shapes are computed, have neither: they are what the file's
types make them, and a node is refused where that is in doubt.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from eran_driver.loaders import cells
from eran_driver.loaders.cells import SAFETY, TINY, UNIT
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import inexact
from eran_driver.loaders.onnx.node import Fixed, Node


def _divide(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _chain(step: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *arrays: functools.reduce(step, arrays)


_CORRECTLY_ROUNDED: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Div": _divide,
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
}
_MONOTONE: dict[str, Callable[..., Any]] = _CORRECTLY_ROUNDED | {
    "Pow": np.power,
    "Exp": np.exp,
    "Log": np.log,
    "Expm1": np.expm1,
    "Log1p": np.log1p,
    "Erf": cells.erf,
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
    "Xor": np.logical_xor,
    "Floor": np.floor,
    "Ceil": np.ceil,
    "Round": np.rint,
    "Sign": np.sign,
}
ELEMENTWISE = frozenset({*_MONOTONE, *_SELECTING, *_DISCRETE, "Mod", "Sum", "Mean"})
_WHOLE_LIMIT = 2.0**24
"""Whole numbers below this are added and multiplied exactly, in any order."""
_BLOCK = 2**13
"""A large constant is folded in pieces whose many temporary arrays stay in the cache."""


def elementwise(node: Node) -> Fixed:
    parts = [node.fixed(place) for place in range(len(node.inputs))]
    node.reserve(np.broadcast_shapes(*(part.shape for part in parts)))
    return apply(node, node.operator, *parts)


@np.errstate(all="ignore")
def apply(node: Node, name: str, *parts: Fixed) -> Fixed:
    """One of `ELEMENTWISE`, as a step of this node."""
    if name in ("Sum", "Mean"):
        return _several(node, name, parts)
    function = (_MONOTONE | _SELECTING | _DISCRETE).get(name)
    function = function or (np.fmod if node.get("fmod", 0) else np.mod)
    if len(parts) != getattr(function, "nin", len(parts)):
        raise Unsupported(f"it has {len(parts)} inputs")
    arrays = [part.array for part in parts]
    kind = arrays[0].dtype
    if name in ("Div", "Mod", "Reciprocal") and kind.kind != "f" and not arrays[-1].all():
        raise Unsupported("it divides an integer by zero")
    if name in _SELECTING:
        return _selected(function(*arrays), parts)
    if name not in _MONOTONE:
        _require_clear(node, (lambda a, b: np.sign(a - b)) if name == "Equal" else function, parts)
        return Fixed(np.asarray(function(*arrays)))
    if kind.kind == "f":
        return Fixed(np.asarray(function(*arrays))) if _on_mask(name, parts) else _real(name, parts)
    found = np.asarray(function(*arrays))
    if found.dtype.kind != "f":
        return Fixed(found.astype(kind))
    real = _real(name, [cast(node, part, np.dtype(np.float64)) for part in parts])
    return cast(node, real, kind)


def _on_mask(name: str, parts: Sequence[Fixed]) -> bool:
    """Whether it scales a mask with minus infinity by 1, or adds masks. Neither rounds."""
    if name not in ("Add", "Mul") or not any(np.isneginf(part.array).any() for part in parts):
        return False
    a, b = (part.array for part in parts)
    neutral = float(name == "Mul")
    exact = (a == neutral) | (b == neutral)
    if name == "Add":
        exact = exact | (np.isneginf(a) & np.isneginf(b))
    return bool(exact.all()) and all(part.exact and inexact.is_sure(part) for part in parts)


def _selected(found: Any, parts: Sequence[Fixed]) -> Fixed:
    """A result that moves no further than its operands do."""
    drifts = [part.drift for part in parts if part.drift is not None]
    drift = np.broadcast_to(_chain(np.maximum)(*drifts), np.shape(found)) if drifts else None
    error, settled = max(part.error for part in parts), all(part.settled for part in parts)
    return Fixed(np.asarray(found), error, drift, settled)


def _real(name: str, parts: Sequence[Fixed]) -> Fixed:
    shape = np.broadcast_shapes(*(part.shape for part in parts))
    if math.prod(shape) <= _BLOCK:
        return _real_block(name, parts)
    flat = [part.moved(lambda array: np.broadcast_to(array, shape).ravel()) for part in parts]
    blocks = [
        _real_block(name, [part.moved(itemgetter(slice(at, at + _BLOCK))) for part in flat])
        for at in range(0, math.prod(shape), _BLOCK)
    ]
    return joined(blocks, 0).moved(lambda array: array.reshape(shape))


def _real_block(name: str, parts: Sequence[Fixed]) -> Fixed:
    function, kind = _MONOTONE[name], parts[0].array.dtype
    # For the basic operations, rounding float64's result again gives the type's own.
    wide = [part.array.astype(np.float64) for part in parts]
    nearest = np.asarray(function(*wide))
    found = nearest.astype(kind)
    correct = name in _CORRECTLY_ROUNDED or (
        name == "Pow" and _is_exact_power(wide[0], wide[1], nearest)
    )
    settled = correct and all(map(inexact.is_sure, [*parts, Fixed(found)])) and kind != np.float16
    error = inexact.error(found, function, parts)
    return Fixed(found, error, inexact.drift(found, name, parts), settled)


def _is_exact_power(base: Any, exponent: Any, found: Any) -> bool:
    """A whole power or square root of a whole number, which a runtime's `pow` hits exactly."""
    plain = (exponent % 1 == 0) | ((exponent == 0.5) & (found * found == base))
    return _is_whole(base) and _is_whole(found) and bool(plain.all())


def _is_whole(array: Any) -> bool:
    return bool(((array % 1 == 0) & (np.abs(array) < _WHOLE_LIMIT)).all())


def _several(node: Node, name: str, parts: Sequence[Fixed]) -> Fixed:
    found = functools.reduce(functools.partial(apply, node, "Add"), parts)
    if len(parts) > 2 and found.array.dtype.kind == "f":  # A runtime may add them in any order.
        shape = found.shape
        node.reserve([len(parts), *shape])
        rows = [part.moved(lambda array: np.broadcast_to(array, shape)[None]) for part in parts]
        free = reduce(joined(rows, 0), "Sum", axis=0)
        drift = free.drift + np.abs(free.array.astype(np.float64) - found.array)
        found = dataclasses.replace(found, drift=drift, settled=free.settled)
    count = Fixed(np.array(len(parts), found.array.dtype))
    return apply(node, "Div", found, count) if name == "Mean" else found


def _require_clear(node: Node, step: Callable[..., Any], parts: Sequence[Fixed]) -> None:
    """For a function with jumps: refuses operands that may lie on either side of one."""
    if all(map(inexact.is_sure, parts)):
        return
    if not inexact.is_steady(step, parts, runtime=False):
        raise Unsupported(
            "it compares or rounds a computed constant that lies at a step, which runtimes may "
            "put on either side; store the result in the model"
        )
    if not inexact.is_steady(step, parts, runtime=True):
        node.context.input.draft.erratic = True


@np.errstate(all="ignore")
def cast(node: Node, x: Fixed, kind: np.dtype[Any]) -> Fixed:
    found, source = x.array.astype(kind), x.array.dtype
    if kind.kind != "f":
        if source.kind == "f":
            _require_clear(node, np.sign if kind.kind == "b" else np.trunc, [x])
            if kind.kind != "b" and not np.array_equal(found, np.trunc(x.array)):
                raise Unsupported(f"it casts a value that the type {kind} cannot hold")
        return Fixed(found)
    unchanged = source == kind or np.array_equal(found.astype(source), x.array)
    if unchanged and (x.drift is None or kind.itemsize >= source.itemsize):
        return dataclasses.replace(x, array=found)
    error = x.error if unchanged else inexact.error(found, np.positive, [x])
    settled = x.settled and kind != np.float16
    return Fixed(found, error, inexact.drift(found, "Cast", [x]), settled)


def joined(parts: Sequence[Fixed], axis: int) -> Fixed:
    drift = None
    if any(part.drift is not None for part in parts):
        each = [np.zeros(part.shape) if part.drift is None else part.drift for part in parts]
        drift = np.concatenate(each, axis)
    found = np.concatenate([part.array for part in parts], axis)
    return Fixed(found, max(p.error for p in parts), drift, all(p.settled for p in parts))


def reduce(x: Fixed, kind: str, **how: Any) -> Fixed:
    """`kind` is Max, Min, Sum, Mean, Prod or L2, and `how` has numpy's `axis` and `keepdims`."""
    if kind in ("Max", "Min"):
        drift = None if x.drift is None else np.asarray(x.drift.max(**how))
        found = np.asarray(getattr(x.array, kind.lower())(**how))
        return dataclasses.replace(x, array=found, drift=drift)
    real = x.array.dtype.kind == "f"
    if kind == "Prod" and real:
        raise Unsupported("it is supported only on integers")

    def function(array: Any) -> Any:
        if kind == "L2":
            return np.sqrt(np.square(array, dtype=np.float64).sum(**how))
        found = np.asarray(array.prod(**how) if kind == "Prod" else array.sum(**how))
        count = array.size // max(found.size, 1)
        return _divide(found, found.dtype.type(count)) if kind == "Mean" else found

    return _summed(function, kind, x)


def matmul(a: Fixed, b: Fixed) -> Fixed:
    return _summed(np.matmul, "MatMul", a, b)


def _summed(function: Callable[..., Any], name: str, *parts: Fixed) -> Fixed:
    """A sum, a mean, a norm or a matrix product, whose error follows the magnitudes summed."""
    kind = parts[0].array.dtype
    if kind.kind != "f":
        with np.errstate(all="raise"):
            return Fixed(np.asarray(function(*(part.array for part in parts))).astype(kind))
    wide = [part.array.astype(np.float64) for part in parts]
    # A result that is not finite gets an infinite error below, but an underflow leaves no trace.
    with np.errstate(all="ignore", under="raise"):
        exact, magnitudes = np.asarray(function(*wide)), function(*map(np.abs, wide))
    terms = parts[0].shape[-1] if name == "MatMul" else parts[0].array.size // max(exact.size, 1)
    with np.errstate(all="ignore"):
        found = exact.astype(kind)
        whole = name in ("Sum", "MatMul") and kind != np.float16
        whole = whole and all(part.settled for part in parts)
        whole = whole and all(map(_is_whole, [*wide, magnitudes]))
        inherited = math.prod(1 + part.error + inexact.ALLOWANCE for part in parts) - 1
        error = inexact.relative(found, exact, magnitudes * (inherited + terms * 2.0**-51))

        most = function(*(np.abs(a) + inexact.radius(p) for a, p in zip(wide, parts, strict=True)))
        share = (terms + 4) * max(UNIT, float(np.finfo(kind).eps) / 2)
        flushed = 2 * (terms + 1) * max(TINY, float(np.finfo(kind).smallest_subnormal))
        # A mean divides, and a norm takes its root, only after the sum.
        before = most * most if name == "L2" else most * terms if name == "Mean" else most
        lost = math.sqrt(flushed) if name == "L2" else flushed
        drift = (most - magnitudes + most * share / (1 - share) + lost) * SAFETY
        bounded = (before < inexact.ceiling(kind)) & (share < 0.5)
        drift = np.where(bounded, drift + np.abs(exact - found), np.inf)
    return Fixed(found, error, drift, whole)


def steps(node: Node) -> Fixed:
    """Range."""
    parts = [node.fixed(place) for place in range(3)]
    start, limit, delta = (part.array.reshape(()) for part in parts)
    count = max(math.ceil((limit.item() - start.item()) / delta.item()), 0)
    node.reserve([count])
    found = start + np.arange(count, dtype=start.dtype) * delta
    if start.dtype.kind == "f":
        if not (all(map(_is_whole, (start, delta, found))) and parts[0].settled & parts[2].settled):
            raise Unsupported("it counts in steps that are rounded")
        _require_clear(node, lambda end: np.ceil((end - start) / delta), parts[1:2])
    return Fixed(found)
