"""How far a folded constant is from its exact value, and from any runtime's.

Call these with numpy's warnings off.
"""

import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from elina_ext.graph import Floats
from eran_driver.loaders import cells
from eran_driver.loaders.cells import HUGE, SAFETY, TINY, Cells
from eran_driver.loaders.onnx.node import Fixed

ALLOWANCE = 2.0**-46
"""For the float64 arithmetic, and the elementary functions, that measure an error."""
_OPERATIONS: dict[str, Callable[..., Cells]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "Pow": cells.power,
    "Cast": lambda x: cells.rounded(x.low, x.high, x.error),
}


def error(found: Any, function: Callable[..., Any], parts: Sequence[Fixed]) -> float:
    """A `Fixed.error`, for a function that takes its extremes at the corners of a box."""
    if not all(part.error < 0.5 for part in parts):
        return math.inf
    try:
        with np.errstate(all="raise"):
            corners = [function(*ends) for ends in itertools.product(*map(_exact_ends, parts))]
    except FloatingPointError:
        return math.inf
    return max(relative(found, exact, np.abs(exact) * ALLOWANCE) for exact in corners)


def _exact_ends(part: Fixed) -> list[Floats]:
    wide, reach = part.array.astype(np.float64), part.error + ALLOWANCE
    return [wide * (1 - reach), wide * (1 + reach)] if part.error else [wide]


def relative(found: Any, exact: Any, doubt: Any) -> float:
    """Bounds |truth - found| / |found|, where the truth is within `doubt` of `exact`."""
    distance = np.abs(exact - found) + doubt
    ratios = np.where(distance == 0, 0.0, distance / np.abs(found))
    worst = float(ratios.max(initial=0.0)) * (1 + ALLOWANCE)
    return math.inf if math.isnan(worst) else worst


def drift(found: Any, name: str, parts: Sequence[Fixed]) -> Floats:
    """A `Fixed.drift`, for the result of one operator."""
    operands = [cells.around(part.array.astype(np.float64), radius(part)) for part in parts]
    result = (
        _OPERATIONS[name](*operands) if name in _OPERATIONS else cells.function(name, *operands)
    )
    assert result is not None
    reach = np.maximum(result.high - found, found - result.low)
    if found.dtype == np.float16:
        half = np.finfo(np.float16)
        reach = reach + float(half.eps) * result.size + float(half.smallest_subnormal)
    bounded = (result.error < np.inf) & (result.size < ceiling(found.dtype)) & (reach < np.inf)
    return np.where(bounded, reach * SAFETY, np.inf)


def ceiling(kind: np.dtype[Any]) -> float:
    """Below this no runtime overflows, in this type or in float32."""
    return min(HUGE, float(np.finfo(kind).max) / 2)


def radius(part: Fixed) -> Floats:
    """How far from ours a runtime's operand may be, once it has flushed subnormals."""
    sizes = np.abs(part.array.astype(np.float64))
    if part.drift is None:
        return np.where(sizes < TINY, sizes, 0.0)
    return np.asarray(part.drift + TINY)


def is_sure(part: Fixed) -> bool:
    """Whether every runtime that keeps to the file's types reads just these values."""
    if part.array.dtype.kind != "f":
        return True
    return part.settled and not _subnormal(part.array).any()


def _subnormal(array: Any) -> Any:
    least = np.finfo(np.result_type(array, np.float32)).tiny
    return (array != 0) & (np.abs(array) < least)


def is_steady(step: Callable[..., Any], parts: Sequence[Fixed], *, runtime: bool) -> bool:
    """Whether a monotone step function has one value at the exact, or at any runtime's, operands.

    A settled operand counts as the value that its type gives it.
    """
    centres, boxes = [part.array.astype(np.float64) for part in parts], []
    for part, wide in zip(parts, centres, strict=True):
        if part.settled:
            flushed = np.where(_subnormal(part.array), 0.0, wide)
            boxes.append([wide, flushed] if runtime else [wide])
        else:
            boxes.append(
                [wide - radius(part), wide + radius(part)] if runtime else _exact_ends(part)
            )
    ours = step(*centres)
    return all(np.array_equal(step(*corner), ours) for corner in itertools.product(*boxes))
