"""Elementwise operators and activations."""

import functools
from math import inf, prod

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.build import indices
from eran_driver.loaders.formulas import Formula
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import folding
from eran_driver.loaders.onnx.node import Fixed, Item, Node, Table

TABLE = Table()

ONLY_CONSTANTS = "it is supported only on constants"

_ARITY = {"Add": 2, "Sub": 2, "Mul": 2, "Div": 2, "Pow": 2, "Where": 3}
_DEFAULTS: dict[str, dict[str, float]] = {
    "LeakyRelu": {"alpha": 0.01},
    "Elu": {"alpha": 1.0},
    "Celu": {"alpha": 1.0},
    "Selu": {"alpha": 1.6732632423543772, "gamma": 1.0507009873554805},
    "HardSigmoid": {"alpha": 0.2, "beta": 0.5},
    "HardSwish": {},
    "Mish": {},
    "Sign": {},
}
FIRST_SELU = {"alpha": 1.6732, "gamma": 1.0507}
"""The defaults before opset 6."""


@TABLE.add("Mod", "fmod")
def _constants_only(node: Node) -> Item:
    raise Unsupported(ONLY_CONSTANTS)


TABLE.add("Range", "stash_type")(folding.steps)


@TABLE.add("Add Sub Mul Div Pow Where Not Neg Exp Expm1 Log Log1p Erf Erfc Tanh Sigmoid Softplus")
def _formula(node: Node) -> Item:
    return node.apply(node.operator, *map(node.operand, range(_ARITY.get(node.operator, 1))))


TABLE.add("Sqrt Abs")(_formula)


@TABLE.add("Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh Softsign Floor Ceil Round")
def _function(node: Node) -> Item:
    return build.activation(node.tensor(), node.operator)


@TABLE.add("Reciprocal")
def _reciprocal(node: Node) -> Item:
    return node.apply("Div", 1.0, node.operand())


@TABLE.add("Greater GreaterOrEqual Less LessOrEqual")
def _comparison(node: Node) -> Item:
    operands = [node.operand(0), node.operand(1)]
    if node.operator.startswith("Less"):
        operands.reverse()
    if node.type().kind != "f":  # A threshold between two whole numbers is safe from rounding.
        half = -0.5 if node.operator.endswith("Equal") else 0.5
        return _truth(node, node.apply("Greater", node.apply("Sub", *operands), half))
    return _truth(node, node.apply(node.operator.replace("Less", "Greater"), *operands))


def _truth(node: Node, found: Item) -> Item:
    node.context.types[found] = np.dtype(bool)
    return found


@TABLE.add("Equal")
def _equal(node: Node) -> Item:
    a, b = node.value(0), node.value(1)
    real = node.type().kind == "f"
    return _truth(node, build.equal(a, b) if real else indices.is_zero(build.subtract(a, b)))


@TABLE.add("And Or Xor")
def _logic(node: Node) -> Item:
    a, b = node.value(0), node.value(1)
    if node.operator == "Xor":
        return _truth(node, build.activation(build.subtract(a, b), "Abs"))
    # One step on the count of truths is tighter than a product, and immune to rounding.
    return _truth(node, build.greater(build.add(a, b), 1.5 if node.operator == "And" else 0.5))


@TABLE.add("IsNaN")
def _is_nan(node: Node) -> Item:
    """Nothing is claimed where a value may be undefined, so elsewhere the answer is known."""
    if node.constant:
        return Fixed(np.isnan(node.fixed(0).array))
    return Fixed(np.zeros(node.shape(), bool))


@TABLE.add("Sum Mean Max Min")
def _several(node: Node) -> Item:
    operator = "Add" if node.operator in ("Sum", "Mean") else node.operator
    operands = [node.operand(place) for place in range(max(len(node.inputs), 1))]
    operands.sort(key=lambda part: not isinstance(part, build.Tensor | Formula))
    found = functools.reduce(functools.partial(node.apply, operator), operands)
    assert isinstance(found, build.Tensor | Formula)
    return node.apply("Div", found, float(len(operands))) if node.operator == "Mean" else found


@TABLE.add("Relu")
def _relu(node: Node) -> Item:
    return node.apply("Clip", node.operand(), 0.0, inf)


@TABLE.add("Clip", "min max")
def _clip(node: Node) -> Item:
    ends = [_end(node, 1, "min", -1.0), _end(node, 2, "max", 1.0)]
    if not node.constant:
        low = -inf if ends[0] is None else ends[0].for_layer()
        high = inf if ends[1] is None else ends[1].for_layer()
        return node.apply("Clip", node.operand(), low, high)
    found = node.fixed(0)
    for end, operator in zip(ends, ("Max", "Min"), strict=True):
        if end is not None:
            found = folding.apply(node, operator, found, folding.cast(node, end, node.type()))
    return found


def _end(node: Node, place: int, name: str, sign: float) -> Fixed | None:
    """One end of a Clip, if it has that end."""
    if node.has(place):
        return node.fixed(place).moved(lambda array: array.reshape(()))
    if name in node.attributes:
        return Fixed(np.array(node.get(name), np.float32))
    # These opsets end at the greatest float32 by default, which a float64 can pass.
    capped = 6 <= node.context.opset < 11 and node.type() == np.float64
    return Fixed(np.array(sign * np.finfo(np.float32).max)) if capped else None


def _activation(node: Node) -> Item:
    name = node.operator
    defaults = FIRST_SELU if name == "Selu" and node.context.opset < 6 else _DEFAULTS[name]
    parameters = [float(node.get(*entry)) for entry in defaults.items()]
    if name == "LeakyRelu":
        return build.leaky_relu(node.tensor(), *parameters)
    if name in ("Elu", "HardSigmoid"):
        return node.apply(name, node.operand(), *parameters)
    return build.activation(node.tensor(), name, *parameters)


for _name, _parameters in _DEFAULTS.items():
    TABLE.add(_name, " ".join(_parameters))(_activation)


@TABLE.add("Gelu", "approximate")
def _gelu(node: Node) -> Item:
    exact = node.choice("approximate", "none", "tanh") == "none"
    return build.activation(node.tensor(), "Gelu" if exact else "GeluTanh")


@TABLE.add("Swish", "alpha")
def _swish(node: Node) -> Item:
    x, alpha = node.tensor(), node.get("alpha", 1.0)
    gate = node.apply("Sigmoid", x if alpha == 1 else node.apply("Mul", x, alpha))
    return node.context.formulas.resolve(node.apply("Mul", x, gate))


@TABLE.add("PRelu")
def _prelu(node: Node) -> Item:
    slopes = node.fixed(1)
    if node.context.opset < 7 and not _by_channel(node.shape(), slopes.shape):
        raise Unsupported(
            f"before opset 7 its slopes of shape {list(slopes.shape)} belong to the channels, "
            "and runtimes broadcast them otherwise; export the model with opset 7 or higher"
        )
    if node.constant and node.type().kind != "f":
        x = node.fixed(0).array
        return Fixed(np.where(x < 0, x * slopes.array, x))
    return build.leaky_relu(node.tensor(), slopes.for_layer())


def _by_channel(shape: tuple[int, ...], slopes: tuple[int, ...]) -> bool:
    """Whether numpy's broadcasting gives the slopes the places that they had before opset 7."""
    first = len(shape) - len(slopes)
    axes = [first + axis for axis, length in enumerate(slopes) if length > 1]
    return axes in ([], [1]) or slopes in (shape, shape[1:], (1, *shape[1:]))


@TABLE.add("Softmax LogSoftmax", "axis")
def _softmax(node: Node) -> Item:
    log, rank = node.operator == "LogSoftmax", len(node.shape())
    if node.context.opset >= 13 or node.axis(1) == rank - 1:
        scores = node.operand()
        assert isinstance(scores, build.Tensor | Formula)
        return node.context.formulas.softmax(
            scores, node.axis(-1 if node.context.opset >= 13 else 1), log=log
        )
    # Before opset 13, all the axes from `axis` on are normalised together.
    x = node.tensor()
    rows = x.reshape(prod(x.shape[: node.axis(1)]), -1)
    return build.softmax(rows, log=log).moved(lambda index: np.reshape(index, x.shape))
