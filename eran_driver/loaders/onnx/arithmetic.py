"""Elementwise operators and activations."""

import functools
from math import inf, prod

import numpy as np

from eran_driver.loaders import build
from eran_driver.loaders.formulas import Formula
from eran_driver.loaders.limits import Unsupported
from eran_driver.loaders.onnx import folding
from eran_driver.loaders.onnx.node import Item, Node, Table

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


@TABLE.add("Sqrt Equal And Or Floor Ceil Round")
@TABLE.add("Mod", "fmod")
def _constants_only(node: Node) -> Item:
    raise Unsupported(ONLY_CONSTANTS)


TABLE.add("Range", "stash_type")(folding.steps)


@TABLE.add("Add Sub Mul Div Pow Where Not Neg Exp Expm1 Log Log1p Erf Erfc Tanh Sigmoid Softplus")
def _formula(node: Node) -> Item:
    return node.apply(node.operator, *map(node.operand, range(_ARITY.get(node.operator, 1))))


@TABLE.add("Reciprocal")
def _reciprocal(node: Node) -> Item:
    return node.apply("Div", 1.0, node.operand())


@TABLE.add("Greater GreaterOrEqual Less LessOrEqual")
def _comparison(node: Node) -> Item:
    operands = [node.operand(0), node.operand(1)]
    if node.operator.startswith("Less"):
        operands.reverse()
    return node.apply(node.operator.replace("Less", "Greater"), *operands)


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
    low = node.fixed(1).array.reshape(()) if node.has(1) else node.get("min", -inf)
    high = node.fixed(2).array.reshape(()) if node.has(2) else node.get("max", inf)
    return node.apply("Clip", node.operand(), low, high)


def _activation(node: Node) -> Item:
    name = node.operator
    parameters = [float(node.get(*entry)) for entry in _DEFAULTS[name].items()]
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
    return node.apply("Mul", x, gate)


@TABLE.add("PRelu")
def _prelu(node: Node) -> Item:
    return build.activation(node.tensor(), "LeakyRelu", node.fixed(1).array)


@TABLE.add("Abs")
def _abs(node: Node) -> Item:
    return build.activation(node.tensor(), "LeakyRelu", -1.0)


@TABLE.add("Softmax LogSoftmax", "axis")
def _softmax(node: Node) -> Item:
    x, log = node.tensor(), node.operator == "LogSoftmax"
    if node.context.opset >= 13:
        return build.softmax(x, node.axis(-1), log=log)
    # Before opset 13, all the axes from `axis` on are normalised together.
    rows = x.reshape(prod(x.shape[: node.axis(1)]), -1)
    return build.softmax(rows, log=log).moved(lambda index: np.reshape(index, x.shape))
