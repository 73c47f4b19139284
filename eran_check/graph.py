"""A network as the checker holds it: linear nodes, and functions of one neuron."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from eran_check.errors import Unsupported
from eran_check.fixed import Floats, Ints
from eran_check.query import Condition, Number

ROUNDING = 2.0**-50
"""The relative error of a weight or bias that is `rounded`: that of a few float64 operations."""
MOST_WEIGHTS = 1 << 26
"""In one node, with a convolution's counted at each position."""
STEEPEST = 4
"""No function, and no line that bounds one, has a steeper slope."""


@dataclass(frozen=True)
class Function:
    name: str
    parameters: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if not all(0 <= value <= STEEPEST**0.5 for value in self.parameters):
            raise Unsupported(f"{self.name} has a parameter outside 0 to {STEEPEST**0.5:g}")


@dataclass(eq=False)
class Input:
    size: int
    sources = ()


class Term(NamedTuple):
    """Adds the sum over k of weights[i, k] * source[columns[i, k]] to neuron i."""

    source: "Node"
    columns: Ints
    """It may have one line for all the neurons."""
    weights: Floats


@dataclass(eq=False)
class Linear:
    terms: list[Term]
    bias: Floats
    rounded: bool
    origin: Any = None
    """What its maker knows of its structure. The checker does not read it."""
    cache: dict[str, Any] = field(default_factory=dict, init=False)

    @property
    def size(self) -> int:
        return len(self.bias)

    @property
    def sources(self) -> list["Node"]:
        return [term.source for term in self.terms]


@dataclass(eq=False)
class Unary:
    source: "Node"
    function: Function
    numbers: Ints
    """What a certificate calls each neuron."""

    @property
    def size(self) -> int:
        return len(self.numbers)

    @property
    def sources(self) -> list["Node"]:
        return [self.source]


@dataclass(eq=False)
class Distance:
    """How far each input is from an anchor. No file has it; `anchors.py` adds it for a proof."""

    source: "Node"

    @property
    def size(self) -> int:
        return self.source.size

    @property
    def sources(self) -> list["Node"]:
        return [self.source]


Node = Input | Linear | Unary | Distance


class Tensor(NamedTuple):
    """Each neuron of a node, once, in the shape and order that the file gives them."""

    node: Node
    places: Ints

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape


def in_order(shape: Sequence[int]) -> Ints:
    if np.prod(shape, dtype=float) > MOST_WEIGHTS:
        raise Unsupported(f"a tensor of shape {tuple(shape)} is too large")
    return np.arange(np.prod(shape, dtype=int)).reshape(shape)


def ordinary(numbers: Any) -> Floats:
    """As float64. A product or quotient of two of these can neither overflow nor underflow."""
    values = np.asarray(numbers, dtype=np.float64)
    sizes = np.abs(values[np.asarray(numbers) != 0])
    if not ((sizes >= 2.0**-200) & (sizes <= 2.0**200)).all():
        raise Unsupported("a constant is not finite, or of extreme size")
    return values


def linear(
    places: Ints, terms: Sequence[Term], bias: Any = 0.0, *, rounded: bool = False
) -> Tensor:
    """The terms' arrays broadcast to [*places.shape, k], and the bias to places.shape."""
    order = np.argsort(places, axis=None)

    def by_neuron(array: Any, width: int) -> Any:
        if places.size * width > MOST_WEIGHTS:
            raise Unsupported(f"a layer has more than {MOST_WEIGHTS} weights")
        return np.broadcast_to(array, (*places.shape, width)).reshape(-1, width)[order]

    arranged = []
    for source, columns, weights in terms:
        width = columns.shape[-1]
        columns = columns.reshape(1, -1) if columns.size == width else by_neuron(columns, width)
        arranged.append(Term(source, columns, by_neuron(ordinary(weights), width)))
    shift = by_neuron(ordinary(bias)[..., None], 1)[:, 0]
    return Tensor(Linear(arranged, shift, rounded), places)


def combined(parts: Sequence[tuple[Tensor, Any]], bias: Any = 0.0, rounded: bool = False) -> Tensor:
    """The sum of tensor * factor over the parts, plus the bias, with broadcasting."""
    first = parts[0][0]
    shapes = [np.shape(array) for tensor, factor in parts for array in (tensor.places, factor)]
    shape = np.broadcast_shapes(np.shape(bias), *shapes)
    alike = np.prod(shape) == first.places.size
    places = first.places.reshape(shape) if alike else in_order(shape)
    terms = [Term(x.node, x.places[..., None], np.asarray(by)[..., None]) for x, by in parts]
    made = linear(places, terms, bias, rounded=rounded)
    node, only_shifts = first.node, len(parts) == 1 and np.all(parts[0][1] == 1) and not rounded
    if alike and only_shifts and isinstance(node, Linear) and not node.bias.any():
        assert isinstance(made.node, Linear)
        return Tensor(replace(node, bias=made.node.bias), places)
    return made


def normalised(x: Tensor, mean: Sequence[Number], std: Sequence[Number]) -> Tensor:
    """(x - mean) / std, with one of each for each input."""
    shifts = ordinary([-Fraction(value) for value in mean]).reshape(x.shape)
    scales = ordinary([1 / Fraction(value) for value in std]).reshape(x.shape)
    return combined([(combined([(x, 1.0)], shifts, rounded=True), scales)], rounded=True)


@dataclass(frozen=True, eq=False)
class Network:
    nodes: list[Node]
    """Each comes after its sources. The first is the input, and the last holds the outputs."""
    outputs: Ints
    """The neuron of the last node that each output is."""
    neurons: int
    """The numbers that a certificate may use."""
    softmax: bool
    """The file's outputs are the Softmax or LogSoftmax of these."""

    def conditions(self, conditions: Sequence[Condition]) -> Linear:
        """A node with a neuron for each condition, whose sign decides it."""
        width = max([1, *(len(one.weights) for one in conditions)])
        columns = np.zeros((len(conditions), width), np.int64)
        weights = np.zeros(columns.shape, object)
        for row, one in enumerate(conditions):
            if not all(0 <= output < len(self.outputs) for output in one.weights):
                raise Unsupported("the property reads an output that the network does not have")
            used = [Fraction(weight) for weight in one.weights.values() if weight]
            if self.softmax and used and (len(used) != 2 or sum(used) or one.offset):
                raise Unsupported("after a Softmax, a condition may only compare two outputs")
            columns[row, : len(one.weights)] = self.outputs[list(one.weights)]
            weights[row, : len(one.weights)] = list(one.weights.values())
        offsets = np.array([one.offset for one in conditions], object)
        rounded = any((ordinary(part).astype(object) != part).any() for part in (weights, offsets))
        term = Term(self.nodes[-1], columns, ordinary(weights))
        return Linear([term], ordinary(offsets), rounded)


def needed_for(output: Node) -> list[Node]:
    """The nodes that one depends on, each after its sources, and then itself."""
    done: dict[Node, None] = {}
    stack = [output]
    while stack:
        if waiting := [node for node in stack[-1].sources if node not in done]:
            stack.append(waiting[0])
        else:
            done[stack.pop()] = None
    return list(done)
