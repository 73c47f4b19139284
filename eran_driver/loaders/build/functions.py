"""Powers, comparisons and choices. Truth is 1 or 0."""

from collections.abc import Sequence

import numpy as np

from eran_driver.loaders.build import rounding
from eran_driver.loaders.build.elementwise import add, multiply, shape_of, softmax, subtract
from eran_driver.loaders.build.layers import reduction
from eran_driver.loaders.build.nonlinear import activation
from eran_driver.loaders.build.rounding import Constant, Rounded
from eran_driver.loaders.build.tensor import ABSENT, Tensor, Value, order_like, sparse
from eran_driver.loaders.limits import Unsupported

_NAMED_POWERS = {2.0: "Square", 0.5: "Sqrt", -1.0: "Reciprocal"}
_LOG_ERROR = 2.0**-46
"""Relative, of numpy's logarithm: 64 times what its makers state."""


def power(base: Value, exponent: Value) -> Tensor:
    """Where the exponent depends on the input, the base must be positive."""
    if isinstance(exponent, Tensor):
        logarithm = activation(base, "Log") if isinstance(base, Tensor) else _logarithm(base)
        return activation(multiply(exponent, logarithm), "Exp")
    assert isinstance(base, Tensor)
    values = _stored(exponent, "exponent")
    x = base.broadcast_to(np.broadcast_shapes(base.shape, values.shape))
    name = _NAMED_POWERS.get(values.flat[0]) if (values == values.flat[0]).all() else None
    return activation(x, name) if name else activation(x, "Pow", values)


def _stored(constant: Constant, role: str) -> np.ndarray:
    found = rounding.rounded(constant)
    if found.error or found.drift is not None:
        raise Unsupported(f"its {role} is computed with rounding; store it in the model")
    return found.values


def _logarithm(base: Constant) -> Rounded:
    values = _stored(base, "base")
    if (values <= 0).any():
        raise Unsupported("it raises a constant that is not positive to a power that varies")
    return Rounded(np.asarray(np.log(values)), _LOG_ERROR)


def log_sum_exp(x: Tensor, axes: Sequence[int], keep: bool = False) -> Tensor:
    """Any member, less its LogSoftmax."""
    reads = reduction(x, axes, keep)[1]
    rows = Tensor(x.draft, x.source, reads)
    return subtract(rows[..., 0], softmax(rows, log=True)[..., 0])


def _difference(a: Value, b: Value) -> Tensor:
    """a - b, with no node for a plain zero."""
    if isinstance(a, Tensor) and not isinstance(b, Tensor | Rounded) and not np.any(b):
        return a.broadcast_to(np.broadcast_shapes(a.shape, np.shape(b)))
    return subtract(a, b)


def greater(a: Value, b: Value, *, or_equal: bool = False) -> Tensor:
    return activation(_difference(a, b), "Step", float(or_equal))


def equal(a: Value, b: Value) -> Tensor:
    return activation(_difference(a, b), "IsZero")


def where(condition: Value, a: Value, b: Value) -> Tensor:
    """a where the condition holds, and b elsewhere. Both must be defined throughout."""
    shape = np.broadcast_shapes(*map(shape_of, (condition, a, b)))
    if not isinstance(condition, Tensor):
        return _chosen(np.broadcast_to(rounding.rounded(condition).values != 0, shape), a, b)
    if isinstance(a, Tensor) or isinstance(b, Tensor):
        return add(b, multiply(condition, _difference(a, b)))
    return add(multiply(condition, a), multiply(subtract(1.0, condition), b))


def _chosen(mask: np.ndarray, a: Value, b: Value) -> Tensor:
    if not isinstance(a, Tensor):
        assert isinstance(b, Tensor)
        return _chosen(~mask, b, a)
    x = a.broadcast_to(mask.shape)
    reads = np.where(mask, x.index, ABSENT)[..., None]
    if isinstance(b, Tensor):
        return add(sparse(x, order_like(x, mask.shape), reads), _chosen(~mask, b, 0.0))
    fill = rounding.rounded(b).moved(lambda values: np.where(mask, 0.0, values))
    return sparse(x, order_like(x, mask.shape), reads, bias=fill)
